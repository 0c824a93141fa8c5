import { newToken } from '../catalog/catalog.js';
import type { Transaction } from '../catalog/database.js';
import { deadlines, findExclusiveLease, leaseHeld } from '../catalog/leases.js';
import type { LeaseRow } from '../catalog/schema.js';
import { nextSerial } from '../catalog/settings.js';
import type { Context } from '../context.js';
import { Lease } from './lease.js';
import { isRecoveryUnderWay, pauseForRecovery, recover, takeOver, unlessOvertaken } from './recovery.js';

export interface KeyOptions {
  signal?: AbortSignal;
  /** Give up a dead writer's open group if it cannot be judged. */
  force?: boolean;
}

/**
 * Runs `work` in a transaction in which nobody holds the key's lease. One past its soft limit is recovered first,
 * and a recovery that is under way is waited for.
 */
export async function withFreeKey<T>(
  context: Context,
  key: Uint8Array,
  { signal, force = false }: KeyOptions,
  work: (transaction: Transaction) => Promise<T>,
): Promise<T> {
  for (;;) {
    const outcome = await context.catalog.write(async (transaction) => {
      const lease = await findExclusiveLease(transaction.db, key);
      if (!lease) return { done: { result: await work(transaction) } };
      if (isRecoveryUnderWay(lease, transaction.now)) return {};
      if (transaction.now < lease.soft_at) throw leaseHeld(lease, transaction.now);
      return { taken: await takeOver(context, transaction, lease) };
    }, signal);
    if (outcome.done) return outcome.done.result;
    if (outcome.taken) await recover(context, outcome.taken, force, signal).catch(unlessOvertaken);
    else await pauseForRecovery(context, signal);
  }
}

/** Without a version, the lease is for a new one. */
export type LeaseRequest = Pick<LeaseRow, 'policy'> & Partial<Pick<LeaseRow, 'version'>>;

export async function acquireLease(
  context: Context,
  key: Uint8Array,
  kind: 'put' | 'writer',
  describe: (transaction: Transaction) => Promise<LeaseRequest>,
  signal?: AbortSignal,
): Promise<Lease> {
  const limits = { softMs: context.limits.leaseSoftMs, hardMs: context.limits.leaseHardMs };
  const row = await withFreeKey(context, key, { signal }, async (transaction) => {
    const epoch = await nextSerial(transaction);
    const { policy, version = epoch } = await describe(transaction);
    const terms = { holder: newToken(), open_group: null, ...deadlines(transaction.now, limits) };
    const lease = { key, kind, version, epoch, policy, ...terms };
    await transaction.db.insertInto('leases').values(lease).execute();
    return lease;
  });
  return new Lease(context, row, limits, signal);
}
