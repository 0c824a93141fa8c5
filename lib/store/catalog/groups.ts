import type { SelectQueryBuilder } from 'kysely';
import { ShardsmithError } from '../../base/errors.js';
import type { Seal, SealedGroup } from '../../format/footer.js';
import { encodeHeader, parseHeader } from '../../format/header.js';
import { decodeLabel, type GroupLabel, shardName } from '../labels.js';
import type { Transaction } from './database.js';
import type { Db, GroupRow, ShardRow, Tables, TargetRow } from './schema.js';

/** One copy of a shard, and where its target is. */
export interface Shard extends ShardRow {
  location: string;
  target_state: TargetRow['state'];
}

/** A group as the catalog knows it. One that is still open has no digests, and a length of 0. */
export interface Group extends Pick<GroupRow, 'id' | 'state' | 'generation'> {
  description: SealedGroup;
  label: GroupLabel;
  isDead: boolean;
  shards: Shard[];
}

type GroupQuery = SelectQueryBuilder<Tables, 'groups', GroupRow>;

export async function selectGroups(db: Db, narrow: (query: GroupQuery) => GroupQuery): Promise<Group[]> {
  const rows = await narrow(db.selectFrom('groups').selectAll()).execute();
  if (rows.length === 0) return [];
  const groups = new Map(rows.map((row) => [row.id, toGroup(row)]));
  const shards = await db
    .selectFrom('shards')
    .innerJoin('targets', 'targets.id', 'target_id')
    .selectAll('shards')
    .select(['location', 'targets.state as target_state'])
    .where('group_id', 'in', [...groups.keys()])
    .execute();
  for (const shard of shards) groups.get(shard.group_id)!.shards.push(shard);
  return [...groups.values()];
}

function toGroup({ id, state, generation, header, length, digests, dead_at }: GroupRow): Group {
  const parsed = parseHeader(Buffer.from(header));
  const label = parsed.kind === 'header' && decodeLabel(parsed.group.label);
  if (!label) throw new ShardsmithError('ERR_CORRUPT', `the catalog's row of group ${id} is damaged`, { group: id });
  const description = { ...parsed.group, length, digests: JSON.parse(digests) };
  return { id, state, generation, description, label, isDead: dead_at !== null, shards: [] };
}

export async function findGroup(db: Db, id: string): Promise<Group | undefined> {
  return (await selectGroups(db, (groups) => groups.where('id', '=', id)))[0];
}

/** A page of all groups, in the order of their ids. */
export function groupsAfter(db: Db, id: string, limit: number): Promise<Group[]> {
  return selectGroups(db, (groups) => groups.where('id', '>', id).orderBy('id').limit(limit));
}

/** Whether the group's shards must be kept whole. An open group is its writer's business. */
export function needsUpkeep(group: Group): boolean {
  return !group.isDead && group.state !== 'open';
}

export function isReadable(shard: Shard): boolean {
  return (shard.state === 'current' || shard.state === 'damaged') && shard.target_state !== 'removed';
}

export async function insertGroup(
  db: Db,
  { id, state, generation, description, label }: Omit<Group, 'isDead' | 'shards'>,
  shards: readonly ShardRow[],
): Promise<void> {
  const { version, offset } = label;
  const header = encodeHeader({ group: description, index: 0 });
  const seal = { length: description.length, digests: JSON.stringify(description.digests) };
  await db
    .insertInto('groups')
    .values({ id, version, offset, state, generation, header, dead_at: null, ...seal })
    .execute();
  await insertShards(db, shards);
}

export async function insertShards(db: Db, copies: readonly ShardRow[]): Promise<void> {
  if (copies.length === 0) return;
  const rows = copies.map(({ group_id, shard, generation, target_id, state }) => ({
    group_id,
    shard,
    generation,
    target_id,
    state,
  }));
  await db.insertInto('shards').values(rows).execute();
}

export async function sealGroup(db: Db, id: string, { length, digests }: Seal): Promise<void> {
  const seal = { state: 'sealed', length, digests: JSON.stringify(digests) } as const;
  await db.updateTable('groups').set(seal).where('id', '=', id).execute();
}

/** Returns the new generation, or undefined if the group is dead. */
export async function raiseGeneration(db: Db, id: string): Promise<number | undefined> {
  const row = await db
    .updateTable('groups')
    .set((column) => ({ generation: column('generation', '+', 1) }))
    .where('id', '=', id)
    .where('dead_at', 'is', null)
    .returning('generation')
    .executeTakeFirst();
  return row?.generation;
}

/** Gives up what an earlier recovery has made of an open group: nothing else starts at its offset or later. */
export async function voidCopiesOf({ db, now }: Transaction, version: number, id: string): Promise<void> {
  await db
    .updateTable('groups')
    .set({ state: 'void', dead_at: now })
    .where('version', '=', version)
    .where('state', 'in', ['open', 'sealed'])
    .where('offset', '>=', db.selectFrom('groups').select('offset').where('id', '=', id))
    .where('id', '!=', id)
    .execute();
}

/** Damage never brings a dropped shard back. Returns whether the catalog still has this copy in use. */
export async function markShard(db: Db, copy: ShardRow, state: 'damaged' | 'dropped'): Promise<boolean> {
  const { numUpdatedRows } = await db
    .updateTable('shards')
    .set({ state })
    .where((row) => row.and({ group_id: copy.group_id, shard: copy.shard, generation: copy.generation }))
    .where('state', 'in', ['current', 'damaged'])
    .executeTakeFirst();
  return numUpdatedRows > 0;
}

/** Turns copies into garbage, which is deleted once the grace period has passed since `deadAt`. */
export async function retireShards(db: Db, copies: readonly ShardRow[], deadAt: number): Promise<void> {
  for (const { group_id, shard, generation } of copies) {
    await db
      .deleteFrom('shards')
      .where((row) => row.and({ group_id, shard, generation }))
      .execute();
  }
  await addGarbage(db, copies, deadAt);
}

export async function addGarbage(db: Db, copies: readonly ShardRow[], deadAt: number): Promise<void> {
  if (copies.length === 0) return;
  await db
    .insertInto('garbage')
    .values(copies.map((copy) => ({ target_id: copy.target_id, name: shardName(copy), dead_at: deadAt })))
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** A process that was paused may have written copies after the catalog gave them up and deleted their names. */
export async function retireStrays({ db, now }: Transaction, copies: readonly ShardRow[]): Promise<void> {
  const known = new Set(copies[0] && (await findGroup(db, copies[0].group_id))?.shards.map(shardName));
  const strays = copies.filter((copy) => !known.has(shardName(copy)));
  await addGarbage(db, strays, now);
}
