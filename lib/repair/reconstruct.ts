import { checkInteger, checkOptions } from '../base/arguments.js';
import { invalidArgument } from '../base/errors.js';
import { type Finding, findGroup, placesOf, sealedGroupOf } from '../stripe/find-group.js';
import { formatShardName } from '../stripe/shard-names.js';
import { checkTarget, checkTargets } from '../stripe/target-calls.js';
import type { Target } from '../targets/target.js';
import type { PassOptions } from './pacer.js';
import { type RebuildResult, rebuildShards } from './rebuild.js';

/** Options of `reconstruct`. */
export interface ReconstructOptions extends PassOptions {
  /** The name that the set was written under. Without it, the sources must hold just one group. */
  name?: string;
}

/**
 * Rebuilds shards of the group at `sources` onto new targets: `destinations` maps a shard's index to its target.
 * A shard that is not lost is copied, and mended on the way. Nothing is replaced. A target that fails is dropped
 * while the others go on, so look at `failures` in the result.
 */
export async function reconstruct(
  sources: readonly Target[],
  destinations: Readonly<Record<number, Target>> | ReadonlyMap<number, Target>,
  options: ReconstructOptions = {},
): Promise<RebuildResult> {
  const entries = destinations instanceof Map ? [...destinations] : Object.entries(checkOptions(destinations));
  if (entries.length === 0) throw invalidArgument('destinations', 'a map from shard indexes to targets', destinations);
  const areas = checkTargets(sources).map((target) => ({ target }));
  const finding = await findGroup(areas, options);
  const group = sealedGroupOf(finding);
  const places = entries.map(([key, target]) => {
    const shard = checkInteger('a shard index in destinations', Number(key), 0, group.totalShards - 1);
    return { shard, target: checkTarget(`destinations[${shard}]`, target), name: properName(finding, shard) };
  });
  const result = await rebuildShards(group, placesOf(finding), places, options);
  return { ...result, bytesRead: result.bytesRead + bytesProbed(finding) };
}

/** What a shard of this group should be called, going by the others. */
export function properName({ set, stage, group }: Finding, index: number): string {
  return formatShardName({ set: set ?? group.id, index, stage }, group.totalShards);
}

export function bytesProbed({ survey }: Finding): number {
  return survey.places.reduce((sum, { probe }) => sum + (probe?.bytesRead ?? 0), 0);
}
