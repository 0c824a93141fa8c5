import { throwIfAborted } from '../../base/errors.js';
import { deleteName } from '../../stripe/target-calls.js';
import { dropOldReceipts } from '../catalog/catalog.js';
import type { Transaction } from '../catalog/database.js';
import { addGarbage } from '../catalog/groups.js';
import type { TargetRow } from '../catalog/schema.js';
import { type Context, inLanes } from '../context.js';
import { selectTargets } from '../targets/topology.js';

const GROUPS_AT_ONCE = 32;
const NAMES_AT_ONCE = 128;
const DELETES_AT_ONCE = 4;

/** Deletes what has been dead for longer than the grace period. Returns how many shards that was. */
export async function collectGarbage(context: Context, graceMs: number, signal?: AbortSignal): Promise<number> {
  const { catalog } = context;
  const { diedBy, targets } = await catalog.write(async (transaction) => {
    await dropOldReceipts(transaction);
    return { diedBy: transaction.now - graceMs, targets: await selectTargets(transaction.db) };
  }, signal);
  while (await catalog.write((transaction) => buryGroups(transaction, diedBy), signal));
  const sweep = (target: TargetRow) => sweepTarget(context, target, diedBy, signal);
  const outcomes = await Promise.allSettled(targets.map(sweep));
  throwIfAborted(signal);
  for (const outcome of outcomes) if (outcome.status === 'rejected') context.report(outcome.reason);
  return outcomes.reduce((sum, outcome) => sum + (outcome.status === 'fulfilled' ? outcome.value : 0), 0);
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

/** A target that is away, or is not itself, keeps its garbage until it is back. */
async function sweepTarget(context: Context, row: TargetRow, diedBy: number, signal?: AbortSignal): Promise<number> {
  const { catalog, targets } = context;
  const isUp = async () => !(await targets.inspect(row, signal)).error;
  for (let total = 0; ; ) {
    const due = await catalog.read(
      (db) =>
        db
          .selectFrom('garbage')
          .select('name')
          .where('target_id', '=', row.id)
          .where('dead_at', '<=', diedBy)
          .limit(NAMES_AT_ONCE)
          .execute(),
      signal,
    );
    if (due.length === 0 || !(await isUp())) return total;
    const names = due.map(({ name }) => name);
    const waiting = names.values();
    const target = await targets.open(row.location);
    await inLanes(DELETES_AT_ONCE, async () => {
      for (const name of waiting) await deleteName(target, name, { ...context.io, signal });
    });
    // Deleting a missing name succeeds, also on a disk that was swapped meanwhile.
    if (!(await isUp())) return total;
    await catalog.write(
      ({ db }) => db.deleteFrom('garbage').where('target_id', '=', row.id).where('name', 'in', names).execute(),
      signal,
    );
    total += names.length;
  }
}
