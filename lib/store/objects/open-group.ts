import { invalidArgument, ShardsmithError, throwIfAborted } from '../../base/errors.js';
import type { UnitCoder } from '../../coder/index.js';
import type { SealedGroup } from '../../format/footer.js';
import { allShards } from '../../format/layout.js';
import { coderOf, describeGroup, survivesOneMoreLoss } from '../../stripe/group.js';
import { GroupWriter } from '../../stripe/group-writer.js';
import type { ShardFailure } from '../../stripe/shard-upload.js';
import type { ShardPlace } from '../../targets/target.js';
import type { Transaction } from '../catalog/database.js';
import {
  findGroup,
  type Group,
  insertGroup,
  isReadable,
  markShard,
  raiseGeneration,
  type Shard,
  sealGroup,
} from '../catalog/groups.js';
import { queueJobs } from '../catalog/jobs.js';
import { updateLease } from '../catalog/leases.js';
import type { Context } from '../context.js';
import type { Spread } from '../decisions/placement.js';
import { spareShards } from '../decisions/tolerance.js';
import { encodeLabel, type GroupLabel } from '../labels.js';
import type { Policy } from '../options.js';
import { Topology } from '../targets/topology.js';
import { copiesOn, rebuildOnto } from '../upkeep/rebuild.js';
import type { Lease } from './lease.js';

/** A group that is being written under a lease. */
export class OpenGroup {
  readonly writer: GroupWriter;
  private readonly drops: Promise<unknown>[] = [];

  private constructor(
    private readonly context: Context,
    private readonly lease: Lease,
    private readonly group: Group,
    private readonly topology: Topology,
    places: (ShardPlace | ShardsmithError)[],
    expectedLength: number | undefined,
  ) {
    this.writer = new GroupWriter(group.description, places, {
      ...context.io,
      mode: 'live',
      acceptNoSpare: true,
      expectedLength,
      signal: lease.signal,
      onFailure: (failure) => this.drop(failure),
    });
  }

  /** Chooses targets, and commits the group's row before its first byte. */
  static async start(context: Context, lease: Lease, offset: number, expectedLength?: number): Promise<OpenGroup> {
    const { key, version, epoch, kind } = lease.row;
    const { groupBytes, storageType, ...coding }: Policy = JSON.parse(lease.row.policy);
    const isPut = kind === 'put' || undefined;
    const place = { store: context.id, key: Buffer.from(key).toString(), version, epoch, offset };
    const label: GroupLabel = { ...place, groupBytes, isPut, storageType };
    const description = { ...describeGroup({ ...coding, label: encodeLabel(label) }), length: 0, digests: [] };
    const { id, dataShards, cellBytes } = description;
    const coder = coderOf(description, context.io);

    const topology = await Topology.load(context, lease.signal);
    const isFirst = version === epoch && offset === 0;
    if (isFirst && storageType && ![...topology.rows.values()].some(({ type }) => type === storageType)) {
      throw invalidArgument('storageType', 'the type of some target of the store', storageType);
    }
    const request = topology.request(id, expectedLength === undefined ? cellBytes : expectedLength / dataShards);
    const choose = () => topology.settle(() => topology.placement(coder, storageType).fill([], request));
    const placedIn = (spread: Spread) => allShards(description).filter((shard) => spread[shard]);
    let spread = await choose();
    if (!survivesOneMoreLoss(coder, placedIn(spread))) spread = await topology.waitForStalled().then(choose);
    const placed = placedIn(spread);
    if (!survivesOneMoreLoss(coder, placed)) throw noQuorum(coder, placed, topology.errors);

    const shards = copiesOn(spread, placed, id, 1, 'current');
    const group: Group = { id, state: 'open', generation: 1, description, label, isDead: false, shards };
    await lease.commit(async ({ db }) => {
      await insertGroup(db, group, shards);
      if (kind === 'writer') await updateLease(db, lease.row.holder, { open_group: id });
    });
    const nowhere = new ShardsmithError('ERR_UNAVAILABLE', 'no target can take this shard');
    const places = (await context.targets.sourcesOf(group)).map((place) => place ?? nowhere);
    return new OpenGroup(context, lease, group, topology, places, expectedLength);
  }

  get copies(): Shard[] {
    return this.group.shards;
  }

  /** Makes the group durable, with a shard to spare. Returns what records that in the catalog. */
  async seal(): Promise<(transaction: Transaction) => Promise<void>> {
    const { group: sealed, failures } = await this.writer.seal();
    await Promise.all(this.drops);
    const coder = coderOf(sealed, this.context.io);
    await this.makeSafe(
      coder,
      sealed,
      failures.map(({ error }) => error),
    );
    return async ({ db }) => {
      for (const copy of this.group.shards) if (copy.state === 'dropped') await markShard(db, copy, 'dropped');
      await sealGroup(db, sealed.id, sealed);
      // Targets may have been drained or removed since they were chosen, and surveys pass over open groups.
      const copies = (await findGroup(db, sealed.id))!.shards.filter(isReadable);
      const left = copies.map(({ shard }) => shard);
      if (!survivesOneMoreLoss(coder, left)) throw noQuorum(coder, left, []);
      const isSettled = copies.filter(({ target_state }) => target_state === 'active').length === sealed.totalShards;
      if (!isSettled) await queueJobs(db, [{ id: sealed.id, priority: spareShards(coder, left) }]);
    };
  }

  private currentShards(): number[] {
    return this.group.shards.filter(({ state }) => state === 'current').map(({ shard }) => shard);
  }

  /** The writer goes on under a new generation. The seal records the drop again, in case this fails. */
  private drop({ shard }: ShardFailure): void {
    const copy = this.group.shards.find((other) => other.shard === shard);
    if (!copy) return;
    copy.state = 'dropped';
    this.context.targets.noteFailure(copy.target_id);
    this.topology.excluded.add(copy.target_id);
    const recorded = this.lease.commit(async ({ db }) => {
      await raiseGeneration(db, this.group.id);
      await markShard(db, copy, 'dropped');
    });
    this.drops.push(recorded.catch(() => {}));
  }

  /** Rebuilds dropped shards on other targets, until the group could lose one more. */
  private async makeSafe(coder: UnitCoder, description: SealedGroup, errors: ShardsmithError[]): Promise<void> {
    const { context, topology, group, lease } = this;
    const request = topology.request(group.id, description.length / description.dataShards);
    while (!survivesOneMoreLoss(coder, this.currentShards())) {
      throwIfAborted(lease.signal);
      const kept = topology.spreadOf(description, group.shards.filter(isReadable));
      const spread = await topology.settle(() =>
        topology.placement(coder, group.label.storageType).fill(kept, request),
      );
      const shards = allShards(description).filter((shard) => spread[shard] && !kept[shard]);
      if (shards.length === 0) throw noQuorum(coder, this.currentShards(), errors);
      const { rebuilt, failures } = await rebuildOnto(
        context,
        lease,
        topology,
        { ...group, description },
        spread,
        shards,
      );
      const isReplaced = (copy: Shard) => rebuilt.some(({ shard }) => shard === copy.shard);
      group.shards = [...group.shards.filter((copy) => !isReplaced(copy)), ...rebuilt];
      errors.push(...failures.map(({ error }) => error));
    }
  }
}

function noQuorum({ code }: UnitCoder, shards: readonly number[], errors: readonly ShardsmithError[]): ShardsmithError {
  const missing = allShards(code).filter((shard) => !shards.includes(shard));
  const [cause] = errors;
  const what = `too few targets are left to write ${code.name} safely: ${missing.length} of ${code.totalShards} shards`;
  const why = cause?.message ?? 'the targets are full, draining or removed';
  const message = `${what} have nowhere to go (${why}): add a target, or replace or remove those that are gone`;
  return new ShardsmithError('ERR_WRITE_QUORUM', message, { missing, errors }, { cause });
}
