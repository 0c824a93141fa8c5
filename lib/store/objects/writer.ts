import { Writable } from 'node:stream';
import { checkBytes } from '../../base/arguments.js';
import { onAbort } from '../../base/clock.js';
import { ShardsmithError, throwIfAborted, toShardsmithError } from '../../base/errors.js';
import type { Transaction } from '../catalog/database.js';
import { publish } from '../catalog/objects.js';
import type { Context } from '../context.js';
import type { GroupChain } from './group-chain.js';

/**
 * The one writer of an object. Calls run in the order in which they were made. After any failure it takes no more,
 * and the object stays as of the last `sync()`.
 */
export class ObjectWriter {
  private queue: Promise<unknown> = Promise.resolve();
  private failure: ShardsmithError | undefined;
  private closed: Promise<{ length: number }> | undefined;
  private abandoned: Promise<void> | undefined;
  private readonly stopListening: () => void;

  /** Use `store.create` or `store.append`. */
  constructor(
    private readonly context: Context,
    private readonly chain: GroupChain,
    private readonly onEnd: () => void,
  ) {
    this.stopListening = onAbort(chain.lease.signal, (error) => context.defer(this.fail(error)));
  }

  /** The object's length, with the bytes that are not synced yet. */
  get length(): number {
    return this.chain.length;
  }

  /** Appends. The buffer can be reused once this resolves, but the bytes are safe only after `sync` or `close`. */
  async write(bytes: Uint8Array): Promise<void> {
    checkBytes('bytes', bytes);
    await this.enqueue(() => this.chain.write(bytes));
  }

  /** Makes all bytes so far durable, and visible to readers. The next write starts a new group. */
  sync(): Promise<{ length: number }> {
    return this.enqueue(async () => this.chain.lease.commit(await this.publication()));
  }

  /** Syncs, and gives the lease up. Calling it again gives the same result. */
  close(): Promise<{ length: number }> {
    this.closed ??= this.enqueue(async () => {
      const publication = await this.publication();
      this.stopListening();
      const result = await this.chain.lease.finish(publication);
      this.onEnd();
      return result;
    });
    this.context.defer(this.closed.catch(() => {}));
    return this.closed;
  }

  /** Gives the lease up, and with it the bytes since the last `sync`. After `close` it does nothing. */
  async abort(): Promise<void> {
    if (this.closed) await this.closed.catch(() => {});
    else await this.fail(new ShardsmithError('ERR_CLOSED', 'the writer was aborted'));
  }

  /** A stream into this writer. Ending it closes the writer, and destroying it aborts the writer. */
  createWriteStream(): Writable {
    return new Writable({
      write: (chunk, _encoding, done) => void this.write(chunk).then(() => done(), done),
      final: (done) => void this.close().then(() => done(), done),
      destroy: (error, done) => void this.abort().then(() => done(error)),
    });
  }

  private async publication() {
    const record = await this.chain.seal();
    return async (transaction: Transaction) => {
      await record(transaction);
      return { length: (await publish(transaction, this.chain.lease.row)).length };
    };
  }

  private enqueue<T>(step: () => Promise<T>): Promise<T> {
    if (this.closed) return Promise.reject(this.failure ?? new ShardsmithError('ERR_CLOSED', 'the writer is closed'));
    const result = this.queue.then(() => {
      if (this.failure) throw this.failure;
      throwIfAborted(this.chain.lease.signal);
      return step();
    });
    this.queue = result.catch((error) => void this.fail(toShardsmithError(error, 'cannot write')));
    // The lease is free by the time that the caller hears of the failure.
    return result.catch(async (error) => {
      await this.fail(error);
      throw this.failure;
    });
  }

  private fail(error: ShardsmithError): Promise<void> {
    this.failure ??= error;
    this.abandoned ??= this.queue.then(() => this.chain.abandon()).then(this.onEnd);
    this.chain.lease.end();
    return this.abandoned;
  }
}
