import { checkSameLength } from '../../base/arguments.js';
import { throwIfAborted } from '../../base/errors.js';
import type { Transaction } from '../catalog/database.js';
import { retireStrays } from '../catalog/groups.js';
import { releaseLease, updateLease } from '../catalog/leases.js';
import type { Context } from '../context.js';
import type { Policy } from '../options.js';
import type { Lease } from './lease.js';
import { OpenGroup } from './open-group.js';

/** The catalog's half of a step. */
export type Entry = (transaction: Transaction) => Promise<void>;

/** Writes an object's bytes into one group after another. Calls come one at a time. */
export class GroupChain {
  private readonly groupBytes: number;
  private open: OpenGroup | undefined;
  private latest: OpenGroup | undefined;
  /** Whether the last group is a short one, as salvage expects of every length that was acknowledged. */
  private hasEnd: boolean;

  constructor(
    private readonly context: Context,
    readonly lease: Lease,
    /** Where the open group starts. */
    private offset: number,
    private readonly expectedEnd?: number,
  ) {
    this.groupBytes = (JSON.parse(lease.row.policy) as Policy).groupBytes;
    // A version is named after its first epoch, so any later holder finds it begun.
    this.hasEnd = lease.row.version !== lease.row.epoch;
  }

  /** The object's length, with the bytes that are not sealed yet. */
  get length(): number {
    return this.offset + (this.open?.writer.length ?? 0);
  }

  async write(bytes: Uint8Array): Promise<void> {
    const { length } = bytes;
    throwIfAborted(this.lease.signal);
    for (let at = 0; at < length; ) {
      const { writer } = await this.current();
      checkSameLength('the input', bytes, length);
      const piece = bytes.subarray(at, at + this.groupBytes - writer.length);
      at += piece.length;
      await writer.write(piece);
    }
  }

  /** Has `read` fill the stripes directly, until it returns 0. */
  async readFrom(read: (into: Buffer) => Promise<number>): Promise<void> {
    do {
      const { writer } = await this.current();
      await writer.readFrom(async (into) => (writer.length < this.groupBytes ? read(into) : 0));
    } while (this.isFull());
  }

  /** Makes all bytes durable. The caller commits the result, together with whatever it makes of them. */
  async seal(): Promise<Entry> {
    if (this.hasEnd) return async () => {};
    const record = await this.sealOpen(await this.current(0));
    this.hasEnd = true;
    return record;
  }

  /** Stops the uploads of the open group. */
  async abortGroup(): Promise<void> {
    await this.open?.writer.abort();
  }

  /** Gives up the lease and all that is not published. If the catalog is away, the lease is left to run out. */
  async abandon(release: Entry = (transaction) => releaseLease(transaction, this.lease.row)): Promise<void> {
    const { latest, context } = this;
    this.lease.end();
    await this.abortGroup();
    const cleanUp = async (transaction: Transaction) => {
      await release(transaction);
      if (latest) await retireStrays(transaction, latest.copies);
    };
    await context.catalog.write(cleanUp).catch(context.report);
  }

  private isFull(): boolean {
    return this.open?.writer.length === this.groupBytes;
  }

  private async current(expectedLength?: number): Promise<OpenGroup> {
    if (this.open && this.isFull()) await this.lease.commit(await this.sealOpen(this.open));
    const rest = this.expectedEnd && Math.max(0, Math.min(this.groupBytes, this.expectedEnd - this.offset));
    this.open ??= await OpenGroup.start(this.context, this.lease, this.offset, expectedLength ?? rest);
    this.latest = this.open;
    this.hasEnd = false;
    return this.open;
  }

  private async sealOpen(open: OpenGroup): Promise<Entry> {
    const record = await open.seal();
    const { holder, kind } = this.lease.row;
    this.offset += open.writer.length;
    this.open = undefined;
    return async (transaction) => {
      await record(transaction);
      if (kind === 'writer') await updateLease(transaction.db, holder, { open_group: null });
    };
  }
}
