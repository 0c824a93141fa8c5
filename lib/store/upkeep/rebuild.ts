import { ShardsmithError } from '../../base/errors.js';
import { type RebuildResult, rebuildShards } from '../../repair/rebuild.js';
import type { Transaction } from '../catalog/database.js';
import {
  findGroup,
  type Group,
  insertShards,
  isReadable,
  raiseGeneration,
  retireShards,
  retireStrays,
  type Shard,
} from '../catalog/groups.js';
import type { Context } from '../context.js';
import type { Spread } from '../decisions/placement.js';
import type { Hold } from '../hold.js';
import type { Topology } from '../targets/topology.js';
import { damageListeners } from './damage.js';

export interface Rebuild extends Pick<RebuildResult, 'failures' | 'bytesRead' | 'bytesWritten'> {
  /** The copies that are now current. */
  rebuilt: Shard[];
}

export interface RebuildOptions {
  /** The copies to read. Default: all that may be read. */
  sources?: Shard[];
  bytesPerSecond?: number;
}

/** New copies of these shards, on the targets that `spread` gives them. */
export function copiesOn(
  spread: Spread,
  shards: readonly number[],
  group_id: string,
  generation: number,
  state: Shard['state'],
): Shard[] {
  return shards.map((shard) => {
    const { id, location, state: target_state } = spread[shard]!;
    return { group_id, shard, generation, target_id: id, state, location, target_state };
  });
}

/**
 * Writes new copies of some shards, under a new generation and so under new names. They are in the catalog before
 * their first byte, and take the place of the old copies only once they are durable.
 */
export async function rebuildOnto(
  context: Context,
  hold: Hold,
  topology: Topology,
  group: Group,
  spread: Spread,
  shards: readonly number[],
  { sources = group.shards.filter(isReadable), bytesPerSecond }: RebuildOptions = {},
): Promise<Rebuild> {
  const planned = await hold.commit(async (transaction) => {
    const { db, now } = transaction;
    const generation = await raiseGeneration(db, group.id);
    if (generation === undefined) throw new ShardsmithError('ERR_NOT_FOUND', `group ${group.id} has been deleted`);
    const leftOver = (await findGroup(db, group.id))!.shards.filter(({ state }) => state === 'planned');
    await retireShards(db, leftOver, now);
    const copies = copiesOn(spread, shards, group.id, generation, 'planned');
    await insertShards(db, copies);
    return copies;
  });
  try {
    const destinations = await Promise.all(
      planned.map(async (copy) => ({
        ...(await context.targets.placeOf(copy)),
        shard: copy.shard,
        mode: 'live' as const,
      })),
    );
    const options = { ...context.io, ...damageListeners(context, group), bytesPerSecond, signal: hold.signal };
    const places = await context.targets.sourcesOf(group, sources);
    const result = await rebuildShards(group.description, places, destinations, options);
    const written = planned.filter(({ shard }) => result.rebuilt.includes(shard));
    for (const { target_id } of planned.filter((copy) => !written.includes(copy))) {
      topology.excluded.add(target_id);
      context.targets.noteFailure(target_id);
    }
    return { ...result, rebuilt: await hold.commit((transaction) => adopt(transaction, planned, written)) };
  } catch (error) {
    await context.catalog.write((transaction) => adopt(transaction, planned, [])).catch(context.report);
    throw error;
  }
}

/** Makes the copies that were written current, and the rest of the plan garbage. A late plan changes nothing. */
async function adopt(transaction: Transaction, plan: readonly Shard[], written: readonly Shard[]): Promise<Shard[]> {
  const { db, now } = transaction;
  const { group_id, generation } = plan[0]!;
  const group = await findGroup(db, group_id);
  const copies = group?.shards ?? [];
  const adopted =
    group?.generation === generation ? written.map((copy) => ({ ...copy, state: 'current' as const })) : [];
  const isAdopted = ({ shard }: Shard) => adopted.some((copy) => copy.shard === shard);
  const isSpent = (copy: Shard) =>
    copy.generation === generation ? copy.state === 'planned' && !isAdopted(copy) : isAdopted(copy);
  await retireShards(db, copies.filter(isSpent), now);
  await db
    .updateTable('shards')
    .set({ state: 'current' })
    .where((row) => row.and({ group_id, generation, state: 'planned' }))
    .execute();
  await retireStrays(transaction, plan);
  return adopted;
}
