import { ShardsmithError } from '../../base/errors.js';
import { quote } from '../keys.js';
import type { Transaction } from './database.js';
import type { Db, LeaseRow } from './schema.js';

export interface LeaseLimits {
  softMs: number;
  hardMs: number;
}

export function deadlines(now: number, { softMs, hardMs }: LeaseLimits): Pick<LeaseRow, 'soft_at' | 'hard_at'> {
  return { soft_at: now + softMs, hard_at: now + hardMs };
}

/** The one lease that excludes other writers from this key, if there is one. */
export function findExclusiveLease(db: Db, key: Uint8Array): Promise<LeaseRow | undefined> {
  return db.selectFrom('leases').selectAll().where('key', '=', key).where('kind', '!=', 'put').executeTakeFirst();
}

export function findOverdueLease({ db, now }: Transaction): Promise<LeaseRow | undefined> {
  return db.selectFrom('leases').selectAll().where('hard_at', '<=', now).orderBy('hard_at').limit(1).executeTakeFirst();
}

/** Returns false if the holder has been fenced. */
export async function updateLease(db: Db, holder: string, changes: Partial<LeaseRow>): Promise<boolean> {
  const result = await db.updateTable('leases').set(changes).where('holder', '=', holder).executeTakeFirst();
  return result.numUpdatedRows > 0;
}

/** Ends a lease that is still held. Whatever it has not published dies with it. */
export async function releaseLease({ db, now }: Transaction, { holder, version }: LeaseRow): Promise<void> {
  const { numDeletedRows } = await db.deleteFrom('leases').where('holder', '=', holder).executeTakeFirst();
  if (numDeletedRows === 0n) return;
  await db
    .updateTable('groups')
    .set({ state: 'void', dead_at: now })
    .where('version', '=', version)
    .where('state', 'in', ['open', 'sealed'])
    .execute();
}

export function leaseHeld(lease: LeaseRow, now: number): ShardsmithError {
  const expiresInMs = lease.soft_at - now;
  const message = `${quote(lease.key)} has a writer, whose lease is good for another ${expiresInMs} ms`;
  return new ShardsmithError('ERR_LEASE_HELD', message, { key: Buffer.from(lease.key).toString(), expiresInMs });
}

export function leaseLost({ key }: LeaseRow): ShardsmithError {
  const message = `the lease on ${quote(key)} has been taken over, so nothing more can be written under it`;
  return new ShardsmithError('ERR_LEASE_LOST', message, { key: Buffer.from(key).toString() });
}
