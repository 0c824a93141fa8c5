import { type ShardsmithError, throwIfAborted } from '../../base/errors.js';
import { listNames } from '../../stripe/target-calls.js';
import { type Group, groupsAfter, isReadable, needsUpkeep, type Shard } from '../catalog/groups.js';
import { type Job, queueJobs } from '../catalog/jobs.js';
import type { Context } from '../context.js';
import { generationOf, shardName } from '../labels.js';
import { exists } from '../targets/identity.js';
import type { Topology } from '../targets/topology.js';
import { Assessment } from './assess.js';
import type { Finding } from './examine.js';

const GROUPS_AT_ONCE = 256;

/** Compares the catalog with what the targets list. It reads no shard. */
export class Survey {
  /** For each target that is up, the listed names that the catalog has not accounted for yet. */
  private readonly unclaimed = new Map<string, Set<string>>();

  /** Every target of `topology` has been inspected. */
  constructor(
    private readonly context: Context,
    private readonly topology: Topology,
    private readonly signal?: AbortSignal,
  ) {}

  /** Every live and sealed group, a page at a time. */
  async *pages(): AsyncGenerator<Assessment[]> {
    const { context, topology, signal } = this;
    await Promise.all([...topology.rows.keys()].filter((id) => topology.isUp(id)).map((id) => this.list(id)));
    for (let after = ''; ; ) {
      const groups = await context.catalog.read((db) => groupsAfter(db, after, GROUPS_AT_ONCE), signal);
      if (groups.length === 0) return;
      after = groups.at(-1)!.id;
      const page: Assessment[] = [];
      for (const group of groups) {
        const findings = await this.account(group);
        if (needsUpkeep(group)) page.push(new Assessment(context, topology, group, findings));
      }
      yield page;
    }
  }

  /** After `pages`: the shards on a target that the catalog knows nothing of. They are never deleted. */
  async unknownShards(id: string): Promise<string[]> {
    const { context, signal } = this;
    const names = this.unclaimed.get(id) ?? new Set();
    const garbage = await context.catalog.read(
      (db) => db.selectFrom('garbage').select('name').where('target_id', '=', id).execute(),
      signal,
    );
    for (const { name } of garbage) names.delete(name);
    const unknown: string[] = [];
    // It may have been deleted, and its row with it, since the listing.
    for (const name of names) if (await this.isStored(id, name)) unknown.push(name);
    return unknown;
  }

  private async list(id: string): Promise<void> {
    const { context, topology, signal } = this;
    try {
      const target = await context.targets.open(topology.rows.get(id)!.location);
      const names = await listNames(target, undefined, { ...context.io, signal });
      this.unclaimed.set(id, new Set(names.filter((name) => generationOf(name) !== undefined)));
    } catch (error) {
      this.markAway(id, error);
    }
  }

  private async account(group: Group): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (const copy of group.shards) {
      const isListed = this.unclaimed.get(copy.target_id)?.delete(shardName(copy));
      if (!needsUpkeep(group) || !isReadable(copy)) continue;
      // It may have been written since the listing.
      const isStored = isListed || (await this.isStored(copy.target_id, shardName(copy)));
      findings.push({ copy, verdict: this.verdictOn(copy, isStored) });
    }
    return findings;
  }

  private verdictOn({ target_id, state }: Shard, isStored: boolean): Finding['verdict'] {
    if (!this.topology.isUp(target_id)) return 'away';
    if (!isStored) return 'missing';
    return state === 'damaged' ? 'damaged' : 'sound';
  }

  private async isStored(id: string, name: string): Promise<boolean> {
    const { context, topology, signal } = this;
    if (!topology.isUp(id)) return false;
    const target = await context.targets.open(topology.rows.get(id)!.location);
    return exists({ target, name }, { ...context.io, signal }).catch((error) => this.markAway(id, error));
  }

  private markAway(id: string, error: unknown): false {
    throwIfAborted(this.signal);
    this.topology.inspections.set(id, { condition: 'unreachable', error: error as ShardsmithError });
    return false;
  }
}

export interface SurveyOptions {
  isPatient: boolean;
  signal?: AbortSignal;
  onQueued?(id: string): void;
  /** Gets the groups that have faults and nowhere to go. */
  onStuck?(group: Assessment): void;
}

/** Queues every group that a repair would improve. */
export async function queueRepairs(context: Context, topology: Topology, options: SurveyOptions): Promise<void> {
  const { isPatient, signal, onQueued, onStuck } = options;
  for await (const page of new Survey(context, topology, signal).pages()) {
    const jobs: Job[] = [];
    for (const assessment of page) {
      const canImprove = assessment.plan(isPatient).shards.length > 0;
      if (canImprove) jobs.push({ id: assessment.group.id, priority: assessment.spare });
      else if (assessment.faulty.length > 0) onStuck?.(assessment);
    }
    if (jobs.length > 0) await context.catalog.write(({ db }) => queueJobs(db, jobs), signal);
    for (const { id } of jobs) onQueued?.(id);
  }
}
