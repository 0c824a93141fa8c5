import { BoundedMap } from '../../coder/bounded-map.js';
import type { UnitCoder } from '../../coder/index.js';
import { checkShards } from '../../repair/check.js';
import { coderOf, describeGroup } from '../../stripe/group.js';
import type { Db } from '../catalog/schema.js';
import type { Context } from '../context.js';
import { domainOf, type Site, type Spread } from '../decisions/placement.js';
import { binsOf, lossesSurvived } from '../decisions/tolerance.js';
import { resolvePolicy } from '../options.js';
import type { Condition } from '../targets/identity.js';
import { describeTarget, type TargetInfo } from '../targets/membership.js';
import { Topology } from '../targets/topology.js';
import type { Assessment } from './assess.js';
import { explainFaults, type GroupProblem, problemOf } from './repair.js';
import { Survey } from './survey.js';

const PATTERNS_KEPT = 4096;

/** How many of each can still be lost, whichever they are, with every group readable. */
export interface Tolerance {
  shards: number;
  targets: number;
  domains: number;
}

/** A target, as it answered just now. */
export interface TargetStatus extends TargetInfo {
  condition: Condition;
  /** Why it is not up. */
  problem?: string;
  freeBytes?: number;
  /** The sound shards of live groups on it. */
  shards: number;
  /** Shards that the catalog knows nothing of. They are never deleted. */
  unknownShards: string[];
}

/** How a store stands. Corruption that no read or scrub has met is not known to it. */
export interface StoreStatus {
  id: string;
  location: string;
  code: string;
  /** `damaged` if any target is not up, or any group lacks a shard. */
  status: 'healthy' | 'damaged' | 'unrecoverable';
  /** That of the weakest group; in an empty store, that of a new one. */
  tolerance: Tolerance;
  objects: number;
  bytes: number;
  /** Of replaced and deleted data that has not been freed yet. */
  deadBytes: number;
  groups: number;
  /** Groups that lack shards, but can be read. */
  degradedGroups: number;
  unrecoverable: GroupProblem[];
  /** Keys that have a writer, or are being recovered. */
  leases: string[];
  /** Groups that wait for repair. */
  jobs: number;
  targets: TargetStatus[];
}

/** Lowers a tolerance to that of each spread it is shown. */
class WeakestSpread {
  readonly tolerance: Tolerance = { shards: Infinity, targets: Infinity, domains: Infinity };
  private readonly known = new BoundedMap<string, number>(PATTERNS_KEPT);

  add(coder: UnitCoder, spread: Spread): void {
    this.lower('shards', coder, spread, (_, shard) => shard);
    this.lower('targets', coder, spread, (site) => site.id);
    this.lower('domains', coder, spread, domainOf);
  }

  private lower(
    kind: keyof Tolerance,
    coder: UnitCoder,
    spread: Spread,
    binOf: (site: Site, shard: number) => unknown,
  ) {
    const bins = binsOf(spread.map((site, shard) => site && binOf(site, shard)));
    const pattern = `${coder.code.name} ${bins.join(' ')}`;
    const losses = this.known.get(pattern) ?? this.known.remember(pattern, lossesSurvived(coder, bins));
    this.tolerance[kind] = Math.max(0, Math.min(this.tolerance[kind], losses));
  }
}

/** Asks every target, and goes through every group in the catalog. It reads only groups that rest on damaged shards. */
export async function status(context: Context, signal?: AbortSignal): Promise<StoreStatus> {
  const topology = await Topology.inspectAll(context, signal);
  const survey = new Survey(context, topology, signal);
  const weakest = new WeakestSpread();
  const shardCounts = new Map<string, number>();
  const counts = { groups: 0, degradedGroups: 0 };
  const unrecoverable: GroupProblem[] = [];
  for await (const page of survey.pages()) {
    for (const assessment of page) {
      const { coder, sound, faulty, group } = assessment;
      counts.groups++;
      weakest.add(coder, sound);
      for (const site of sound) if (site) shardCounts.set(site.id, (shardCounts.get(site.id) ?? 0) + 1);
      if (faulty.length === 0) continue;
      if (await canBeRead(context, assessment, signal)) counts.degradedGroups++;
      else unrecoverable.push(problemOf(group, explainFaults(assessment, false)));
    }
  }
  const policy = resolvePolicy(context.policy);
  if (counts.groups === 0) {
    const coder = coderOf(describeGroup(policy), context.io);
    weakest.add(coder, topology.placement(coder, policy.storageType).fill([], topology.request('', 0)));
  }

  const targets: TargetStatus[] = [];
  for (const row of topology.rows.values()) {
    const { condition, error, freeBytes } = topology.inspections.get(row.id)!;
    const contents = { shards: shardCounts.get(row.id) ?? 0, unknownShards: await survey.unknownShards(row.id) };
    targets.push({
      ...(await describeTarget(context, row)),
      condition,
      problem: error?.message,
      freeBytes,
      ...contents,
    });
  }
  const isDamaged =
    counts.degradedGroups > 0 || targets.some(({ condition, state }) => condition !== 'up' && state === 'active');
  return {
    id: context.id,
    location: context.catalog.database.location,
    code: policy.code,
    status: unrecoverable.length > 0 ? 'unrecoverable' : isDamaged ? 'damaged' : 'healthy',
    tolerance: weakest.tolerance,
    ...(await context.catalog.read(readTotals, signal)),
    ...counts,
    unrecoverable,
    targets,
  };
}

/** Damaged shards help only where their good spans line up, which nothing but reading them shows. */
async function canBeRead(context: Context, assessment: Assessment, signal?: AbortSignal): Promise<boolean> {
  if (assessment.isSurelyReadable) return true;
  if (!assessment.mayBeReadable) return false;
  const { group, atHand } = assessment;
  const places = await context.targets.sourcesOf(group, atHand);
  return (await checkShards(group.description, places, { ...context.io, signal })).isRecoverable;
}

async function readTotals(db: Db): Promise<Pick<StoreStatus, 'objects' | 'bytes' | 'deadBytes' | 'leases' | 'jobs'>> {
  const count = db.fn.countAll<number>().as('count');
  const bytes = db.fn.sum<number | null>('length').as('bytes');
  const objects = await db.selectFrom('objects').select([count, bytes]).executeTakeFirstOrThrow();
  const dead = await db.selectFrom('groups').select(bytes).where('dead_at', 'is not', null).executeTakeFirstOrThrow();
  const liveJobs = db.selectFrom('jobs').innerJoin('groups', 'groups.id', 'jobs.id').where('dead_at', 'is', null);
  const jobs = await liveJobs.select(count).executeTakeFirstOrThrow();
  const leases = await db.selectFrom('leases').select('key').where('kind', '!=', 'put').orderBy('key').execute();
  const keys = leases.map(({ key }) => Buffer.from(key).toString());
  return {
    objects: objects.count,
    bytes: objects.bytes ?? 0,
    deadBytes: dead.bytes ?? 0,
    leases: keys,
    jobs: jobs.count,
  };
}
