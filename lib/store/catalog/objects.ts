import { ShardsmithError } from '../../base/errors.js';
import { keyAfterPrefix, quote } from '../keys.js';
import type { Transaction } from './database.js';
import { type Group, selectGroups } from './groups.js';
import type { Db, LeaseRow, ObjectRow } from './schema.js';

const GROUPS_AT_ONCE = 64;

export function findObject(db: Db, key: Uint8Array): Promise<ObjectRow | undefined> {
  return db.selectFrom('objects').selectAll().where('key', '=', key).executeTakeFirst();
}

export function noSuchObject(key: Uint8Array): ShardsmithError {
  return new ShardsmithError('ERR_NOT_FOUND', `there is no object ${quote(key)}`, { key: Buffer.from(key).toString() });
}

export async function getObject(db: Db, key: Uint8Array): Promise<ObjectRow> {
  const object = await findObject(db, key);
  if (!object) throw noSuchObject(key);
  return object;
}

export function listObjects(db: Db, prefix: Buffer, after: Buffer, limit: number): Promise<ObjectRow[]> {
  let query = db.selectFrom('objects').selectAll().orderBy('key').limit(limit);
  if (prefix.length > 0) query = query.where('key', '<', keyAfterPrefix(prefix));
  // One lower bound only: given two, SQLite may start its scan at the wrong one.
  if (prefix.compare(after) > 0) query = query.where('key', '>=', prefix);
  else if (after.length > 0) query = query.where('key', '>', after);
  return query.execute();
}

/** Some of a version's groups, in order, from the one that holds byte `position`. */
export function groupsFrom(db: Db, version: number, position: number, end: number): Promise<Group[]> {
  const isPublished = { version, state: 'published' } as const;
  const start = db
    .selectFrom('groups')
    .select('offset')
    .where((row) => row.and(isPublished))
    .where('offset', '<=', position)
    .orderBy('offset', 'desc')
    .limit(1);
  return selectGroups(db, (groups) =>
    groups
      .where((row) => row.and(isPublished))
      .where('offset', '>=', start)
      .where('offset', '<', end)
      .where('length', '>', 0)
      .orderBy('offset')
      .limit(GROUPS_AT_ONCE),
  );
}

/** Shows readers all that is sealed of the lease's version, in place of any other version. */
export async function publish(transaction: Transaction, lease: LeaseRow): Promise<ObjectRow> {
  const { db, now } = transaction;
  const { key, version, policy } = lease;
  const old = await findObject(db, key);
  if (old && old.version !== version) await deleteObject(transaction, old);
  const added = await db
    .updateTable('groups')
    .set({ state: 'published' })
    .where((row) => row.and({ version, state: 'sealed' }))
    .returning('length')
    .execute();
  if (old?.version === version && added.length === 0) return old;
  const length = added.reduce((sum, group) => sum + group.length, old?.version === version ? old.length : 0);
  const object = { key, version, length, modified_at: now, policy };
  await db
    .insertInto('objects')
    .values(object)
    .onConflict((conflict) => conflict.column('key').doUpdateSet({ length, modified_at: now }))
    .execute();
  return object;
}

/** Its groups stay readable until the grace period is over. */
export async function deleteObject({ db, now }: Transaction, { key, version }: ObjectRow): Promise<void> {
  await db.deleteFrom('objects').where('key', '=', key).execute();
  await db
    .updateTable('groups')
    .set({ dead_at: now })
    .where((row) => row.and({ version, state: 'published' }))
    .execute();
}
