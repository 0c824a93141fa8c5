import { randomBytes } from 'node:crypto';
import { type Clock, sleep, systemClock, unlessAborted, type WaitOptions, withDeadline } from '../../base/clock.js';
import { hasCode, ShardsmithError, throwIfAborted } from '../../base/errors.js';
import type { Database, Transaction } from './database.js';
import type { Db } from './schema.js';

const CATALOG_TIMEOUT_MS = 20_000;
/** Far longer than any transaction is retried for. */
const RECEIPTS_KEPT_MS = 10 * 60_000;

export function newToken(): string {
  return randomBytes(12).toString('hex');
}

export function catalogTimeoutMs({ timeoutMs = Infinity }: WaitOptions): number {
  return Math.min(timeoutMs, CATALOG_TIMEOUT_MS);
}

/** Runs transactions under a deadline, and again while the database is busy or away. */
export class Catalog {
  private readonly clock: Clock;
  private readonly timeoutMs: number;

  constructor(
    readonly database: Database,
    options: WaitOptions,
  ) {
    this.clock = options.clock ?? systemClock;
    this.timeoutMs = catalogTimeoutMs(options);
  }

  read<T>(work: (db: Db) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return unlessAborted(
      this.retry(() => this.database.read(work), signal),
      signal,
    );
  }

  /**
   * Takes effect once at most, even if the reply to a commit is lost: the next try finds the receipt of the last.
   * An abort stops it only between tries, so that the caller learns of whatever was committed.
   */
  write<T>(work: (transaction: Transaction) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const id = this.database.losesReplies ? newToken() : undefined;
    let inDoubt: { result: T } | undefined;
    let isOver = false;
    const attempt = async (transaction: Transaction) => {
      const { db, now } = transaction;
      if (id && inDoubt && (await db.selectFrom('receipts').select('id').where('id', '=', id).executeTakeFirst())) {
        return inDoubt.result;
      }
      const result = await work(transaction);
      if (id) await db.insertInto('receipts').values({ id, written_at: now }).execute();
      if (isOver) throw new ShardsmithError('ERR_TIMEOUT', 'the transaction was given up');
      inDoubt = { result };
      return result;
    };
    return this.retry(() => this.database.write(attempt), signal).finally(() => {
      isOver = true;
    });
  }

  private async retry<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const { clock } = this;
    const endMs = clock.now() + this.timeoutMs;
    for (
      let pauseMs = 1, timeoutMs = this.timeoutMs;
      ;
      pauseMs = Math.min(1.3 * pauseMs, this.database.longestPauseMs)
    ) {
      throwIfAborted(signal);
      try {
        return await withDeadline(attempt(), `the catalog at ${this.database.location}`, { timeoutMs, clock });
      } catch (error) {
        if (!hasCode(error, 'ERR_UNAVAILABLE')) throw error;
        await sleep(Math.ceil(pauseMs), { clock, signal });
        timeoutMs = Math.floor(endMs - clock.now());
        if (timeoutMs < pauseMs) throw error;
      }
    }
  }
}

export async function dropOldReceipts({ db, now }: Transaction): Promise<void> {
  await db
    .deleteFrom('receipts')
    .where('written_at', '<', now - RECEIPTS_KEPT_MS)
    .execute();
}
