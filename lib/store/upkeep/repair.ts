import { ShardsmithError } from '../../base/errors.js';
import { findGroup, type Group, needsUpkeep } from '../catalog/groups.js';
import type { Context } from '../context.js';
import type { Hold } from '../hold.js';
import { selectTargets, Topology } from '../targets/topology.js';
import { Assessment } from './assess.js';
import { examineShards } from './examine.js';
import { type Rebuild, rebuildOnto } from './rebuild.js';

/** A group that could not be brought to full health. */
export interface GroupProblem {
  key: string;
  /** The object's bytes that the group holds. */
  offset: number;
  length: number;
  error: ShardsmithError;
}

export interface RepairOptions {
  /** Wait out the grace period of targets that do not answer. */
  isPatient: boolean;
  /** Limits each rebuild. */
  bytesPerSecond?: number;
  onRebuild?(rebuild: Rebuild): void;
}

export function problemOf({ label, description }: Group, error: ShardsmithError): GroupProblem {
  return { key: label.key, offset: label.offset, length: description.length, error };
}

/** Why a group with faults is left as it is. */
export function explainFaults(
  { faulty, mayBeReadable, coder }: Assessment,
  isReadable = mayBeReadable,
): ShardsmithError {
  const shards = `shards ${faulty.join(', ')} of ${coder.code.name} are missing, damaged or out of reach`;
  return isReadable
    ? new ShardsmithError('ERR_UNAVAILABLE', `${shards}, and no target can take them`, { shards: faulty })
    : new ShardsmithError('ERR_UNRECOVERABLE', `${shards}, which is more than it can repair`, { shards: faulty });
}

/** Rebuilds and moves the shards of a group until nothing more can be done. Returns what is still wrong. */
export async function repairGroup(
  context: Context,
  hold: Hold,
  id: string,
  options: RepairOptions,
): Promise<GroupProblem | undefined> {
  const { signal } = hold;
  const load = () =>
    context.catalog.read(async (db) => [await findGroup(db, id), await selectTargets(db)] as const, signal);
  let [group, targets] = await load();
  const topology = new Topology(context, targets, signal);
  // Each round either ends the work or rules out a target.
  for (let round = 0; group && needsUpkeep(group); round++) {
    const findings = await examineShards(context, topology, group, signal);
    const assessment = new Assessment(context, topology, group, findings);
    await topology.settle(() => assessment.plan(options.isPatient).spread);
    const { spread, shards } = assessment.plan(options.isPatient);
    if (shards.length === 0 || !assessment.mayBeReadable || round > targets.length) {
      return assessment.faulty.length > 0 ? problemOf(group, explainFaults(assessment)) : undefined;
    }
    const sources = assessment.atHand;
    try {
      const rebuild = await rebuildOnto(context, hold, topology, group, spread, shards, { ...options, sources });
      options.onRebuild?.(rebuild);
      if (assessment.faulty.every((shard) => shards.includes(shard)) && rebuild.rebuilt.length === shards.length) break;
    } catch (error) {
      if (signal.aborted || !(error instanceof ShardsmithError)) throw error;
      const [now] = await load();
      return now && needsUpkeep(now) ? problemOf(group, error) : undefined;
    }
    [group] = await load();
  }
  return undefined;
}
