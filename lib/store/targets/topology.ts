import type { ShardsmithError } from '../../base/errors.js';
import type { UnitCoder } from '../../coder/index.js';
import { allShards, type Layout } from '../../format/layout.js';
import type { Transaction } from '../catalog/database.js';
import { queueJobs, SURVEY_JOB } from '../catalog/jobs.js';
import type { Db, ShardRow, StorageType, TargetRow } from '../catalog/schema.js';
import type { Context } from '../context.js';
import { eligibleSites, Placement, type PlacementRequest, type Site, type Spread } from '../decisions/placement.js';
import type { Inspection } from './identity.js';
import type { Effort } from './pool.js';

/** Left free on every target, for headers, checksums and whatever else writes there. */
const RESERVED_BYTES = 1024 * 1024;

export function selectTargets(db: Db): Promise<TargetRow[]> {
  return db.selectFrom('targets').selectAll().where('state', '!=', 'removed').orderBy('location').execute();
}

/** The store's targets at one moment. Each is inspected when it is first needed, and then no more. */
export class Topology {
  readonly rows: Map<string, TargetRow>;
  readonly inspections = new Map<string, Inspection>();
  /** Targets that have failed the work in hand. */
  readonly excluded = new Set<string>();
  private readonly placements = new Map<string, Placement>();

  constructor(
    private readonly context: Context,
    rows: readonly TargetRow[],
    private readonly signal?: AbortSignal,
  ) {
    this.rows = new Map(rows.map((row) => [row.id, row]));
  }

  static async load(context: Context, signal?: AbortSignal): Promise<Topology> {
    return new Topology(context, await context.catalog.read(selectTargets, signal), signal);
  }

  /** Inspects every target, and tells the catalog what it found. One that is silent for `graceMs` is lost. */
  static async inspectAll(context: Context, signal?: AbortSignal, graceMs?: number): Promise<Topology> {
    const topology = await Topology.load(context, signal);
    await topology.refresh(graceMs);
    return topology;
  }

  /** Inspects all of these targets, and tells the catalog. */
  async refresh(graceMs = this.context.limits.targetGraceMs): Promise<void> {
    await this.inspect([...this.rows.keys()], 'again');
    await this.context.catalog.write(
      (transaction) => recordInspections(transaction, this.inspections, graceMs),
      this.signal,
    );
  }

  async inspect(ids: readonly string[], effort?: Effort): Promise<void> {
    const unseen = [...new Set(ids)].filter((id) => this.rows.has(id) && !this.inspections.has(id));
    const inspectOne = async (id: string) =>
      this.inspections.set(id, await this.context.targets.inspect(this.rows.get(id)!, this.signal, effort));
    await Promise.all(unseen.map(inspectOne));
  }

  /** Gives the targets that were too slow the whole time of a request. They may only be busy, or spinning up. */
  async waitForStalled(): Promise<void> {
    const stalled = [...this.inspections].filter(([, { error }]) => error?.code === 'ERR_TIMEOUT').map(([id]) => id);
    for (const id of stalled) this.inspections.delete(id);
    await this.inspect(stalled, 'patient');
  }

  isUp(id: string): boolean {
    return this.inspections.get(id)?.condition === 'up';
  }

  /** Why targets were passed over. */
  get errors(): ShardsmithError[] {
    return [...this.inspections.values()].flatMap(({ error }) => error ?? []);
  }

  spreadOf(layout: Layout, copies: readonly ShardRow[]): Spread {
    const spread: Spread = allShards(layout).map(() => undefined);
    for (const { shard, target_id } of copies) spread[shard] = this.rows.get(target_id);
    return spread;
  }

  placement(coder: UnitCoder, type: StorageType | undefined): Placement {
    const key = `${coder.code.name} ${type}`;
    const placement = this.placements.get(key) ?? new Placement(coder, eligibleSites([...this.rows.values()], type));
    this.placements.set(key, placement);
    return placement;
  }

  /** A target that has not been inspected counts as usable. */
  request(seed: string, shardBytes: number): PlacementRequest {
    const isUsable = ({ id }: Site) => {
      const { condition = 'up', freeBytes = Infinity } = this.inspections.get(id) ?? {};
      return condition === 'up' && freeBytes >= shardBytes + RESERVED_BYTES && !this.excluded.has(id);
    };
    const isAvoided = ({ id }: Site) =>
      this.context.targets.hasFailedLately(id) || (this.rows.get(id)!.silent_since !== null && !this.isUp(id));
    return { seed, isUsable, isAvoided };
  }

  /** Decides again until every target that is chosen has been inspected. */
  async settle(decide: () => Spread): Promise<Spread> {
    for (;;) {
      const spread = decide();
      const chosen = spread.flatMap((site) => site?.id ?? []);
      if (chosen.every((id) => this.inspections.has(id))) return spread;
      await this.inspect(chosen);
    }
  }
}

/** When a target is lost or comes back, every group is to be looked at again. */
async function recordInspections(
  { db, now }: Transaction,
  inspections: ReadonlyMap<string, Inspection>,
  graceMs: number,
): Promise<void> {
  for (const row of await selectTargets(db)) {
    const inspection = inspections.get(row.id);
    if (!inspection) continue;
    const silentSince = row.silent_since ?? now;
    const next = inspection.error
      ? { silent_since: silentSince, is_lost: row.is_lost || Number(now - silentSince >= graceMs) }
      : { silent_since: null, is_lost: 0, seen_at: now, free_bytes: inspection.freeBytes ?? null };
    await db.updateTable('targets').set(next).where('id', '=', row.id).execute();
    const hasReturned = row.silent_since !== null && !inspection.error;
    if (hasReturned || next.is_lost > row.is_lost) await queueJobs(db, [SURVEY_JOB]);
  }
}
