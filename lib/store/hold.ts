import { hasCode } from '../base/errors.js';
import type { Transaction } from './catalog/database.js';
import { type Context, linkedController, repeat } from './context.js';

const RENEWALS_PER_LIMIT = 4;

/** A right that the catalog can take away: a lease, or the claim on a job. It is renewed until it ends. */
export class Hold {
  private readonly controller: AbortController;

  constructor(
    private readonly context: Context,
    /** Extends the hold, or throws `ERR_LEASE_LOST`. */
    readonly renew: (transaction: Transaction) => Promise<void>,
    limitMs: number,
    signal?: AbortSignal,
  ) {
    this.controller = linkedController(signal);
    void repeat(context, Math.ceil(limitMs / RENEWALS_PER_LIMIT), this.signal, () => this.commit(async () => {}));
  }

  /** Aborts when the hold is lost or ended. */
  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** A transaction that runs only if the hold still stands. */
  commit<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const fenced = async (transaction: Transaction) => {
      await this.renew(transaction);
      return work(transaction);
    };
    return this.context.catalog.write(fenced, this.signal).catch((error) => {
      if (hasCode(error, 'ERR_LEASE_LOST')) this.controller.abort(error);
      throw error;
    });
  }

  /** Stops the renewals. */
  end(): void {
    this.controller.abort();
  }
}
