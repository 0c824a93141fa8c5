import type { ExpressionBuilder } from 'kysely';
import { checkInteger } from '../../base/arguments.js';
import type { CallOptions } from '../../base/clock.js';
import { type ShardsmithError, throwIfAborted, toShardsmithError } from '../../base/errors.js';
import { inLanes } from '../../base/lanes.js';
import { deleteName } from '../../stripe/target-calls.js';
import { dropOldReceipts } from '../catalog/catalog.js';
import type { Transaction } from '../catalog/database.js';
import { addGarbage } from '../catalog/groups.js';
import type { Db, Tables, TargetRow } from '../catalog/schema.js';
import type { Context } from '../context.js';

const GROUPS_AT_ONCE = 32;
const NAMES_AT_ONCE = 128;
const DELETES_AT_ONCE = 4;

/** Settings of one run of `cleanUp`. */
export interface CleanUpOptions extends CallOptions {
  /** Free what has been dead for this long. Default: the store's limit. */
  deleteGraceMs?: number;
}

/** Deletes what has been dead for longer than the grace period. Returns how many shards that was. */
export async function collectGarbage(
  context: Context,
  { signal, deleteGraceMs = context.limits.deleteGraceMs }: CleanUpOptions,
  onError: (error: ShardsmithError) => void,
): Promise<number> {
  const { catalog } = context;
  const graceMs = checkInteger('deleteGraceMs', deleteGraceMs);
  const diedBy = await catalog.write(async (transaction) => {
    await dropOldReceipts(transaction);
    return transaction.now - graceMs;
  }, signal);
  while (await catalog.write((transaction) => buryGroups(transaction, diedBy), signal));
  let deleted = 0;
  const sweep = async (target: TargetRow) => {
    try {
      for await (const count of sweepTarget(context, target, diedBy, signal)) deleted += count;
    } catch (error) {
      if (!signal?.aborted) onError(toShardsmithError(error, `cannot clean ${target.location}`));
    }
  };
  await Promise.all((await catalog.read((db) => targetsWithGarbage(db, diedBy), signal)).map(sweep));
  throwIfAborted(signal);
  return deleted;
}

function garbageDue(db: Db, diedBy: number) {
  return db.selectFrom('garbage').select('name').where('dead_at', '<=', diedBy);
}

function targetsWithGarbage(db: Db, diedBy: number): Promise<TargetRow[]> {
  return db
    .selectFrom('targets')
    .selectAll()
    .where('state', '!=', 'removed')
    .where((row) => row.exists(garbageDue(db, diedBy).where('target_id', '=', row.ref('targets.id'))))
    .orderBy('location')
    .execute();
}

/** Forgets some dead groups but for the names of their shards. Returns whether there may be more. */
async function buryGroups({ db }: Transaction, diedBy: number): Promise<boolean> {
  const dead = await db
    .selectFrom('groups')
    .select('id')
    .where('dead_at', '<=', diedBy)
    .limit(GROUPS_AT_ONCE)
    .execute();
  const ids = dead.map(({ id }) => id);
  if (ids.length === 0) return false;
  await addGarbage(db, await db.deleteFrom('shards').where('group_id', 'in', ids).returningAll().execute(), diedBy);
  await db.deleteFrom('groups').where('id', 'in', ids).execute();
  await db.deleteFrom('jobs').where('id', 'in', ids).execute();
  return ids.length === GROUPS_AT_ONCE;
}

/** Yields how many shards each batch deleted. A target that is away, or is not itself, keeps its garbage. */
async function* sweepTarget(context: Context, row: TargetRow, diedBy: number, signal?: AbortSignal) {
  const { catalog, targets } = context;
  const isUp = async () => !(await targets.inspect(row, signal)).error;
  const target = await targets.open(row.location);
  let firstError: unknown;
  for (;;) {
    const due = await catalog.read(
      (db) => garbageDue(db, diedBy).where('target_id', '=', row.id).limit(NAMES_AT_ONCE).execute(),
      signal,
    );
    if (due.length === 0 || !(await isUp())) break;
    const deleted: string[] = [];
    const failed: string[] = [];
    const waiting = due.values();
    await inLanes(DELETES_AT_ONCE, async () => {
      for (const { name } of waiting) {
        try {
          await deleteName(target, name, { ...context.io, signal });
          deleted.push(name);
        } catch (error) {
          firstError ??= error;
          failed.push(name);
          return;
        }
      }
    });
    // Deleting a missing name succeeds, also on a disk that was swapped meanwhile.
    if (!(await isUp())) break;
    await catalog.write(async ({ db, now }) => {
      const among = (names: string[]) => (garbage: ExpressionBuilder<Tables, 'garbage'>) =>
        garbage('target_id', '=', row.id).and('name', 'in', names);
      if (deleted.length > 0) await db.deleteFrom('garbage').where(among(deleted)).execute();
      // They wait out another grace period, so that they do not hold up the rest for good.
      if (failed.length > 0)
        await db
          .updateTable('garbage')
          .set({ dead_at: now + 1 })
          .where(among(failed))
          .execute();
    }, signal);
    yield deleted.length;
    if (deleted.length === 0) break;
  }
  if (firstError) throw firstError;
}
