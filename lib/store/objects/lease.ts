import type { Transaction } from '../catalog/database.js';
import { deadlines, type LeaseLimits, leaseLost, releaseLease, updateLease } from '../catalog/leases.js';
import type { LeaseRow } from '../catalog/schema.js';
import type { Context } from '../context.js';
import { Hold } from '../hold.js';

/** A lease that this process holds. */
export class Lease extends Hold {
  constructor(
    context: Context,
    readonly row: LeaseRow,
    limits: LeaseLimits,
    signal?: AbortSignal,
  ) {
    const renew = async ({ db, now }: Transaction) => {
      if (!(await updateLease(db, row.holder, deadlines(now, limits)))) throw leaseLost(row);
    };
    super(context, renew, limits.softMs, signal);
  }

  /** Runs `work` and gives the lease up, in one commit. */
  async finish<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const result = await this.commit(async (transaction) => {
      const done = await work(transaction);
      await releaseLease(transaction, this.row);
      return done;
    });
    this.end();
    return result;
  }
}
