import { checkSameLength } from '../base/arguments.js';
import { copyBytes } from '../base/buffers.js';
import { checkWaitOptions, onAbort, type WaitOptions } from '../base/clock.js';
import { ShardsmithError, toShardsmithError } from '../base/errors.js';
import type { CoderOptions, UnitCoder } from '../coder/index.js';
import type { SealedGroup } from '../format/footer.js';
import type { GroupDescription } from '../format/header.js';
import { allShards, type Stripe, shardRanges, stripeAt, stripeCapacity } from '../format/layout.js';
import { extendDigest, FramedRun } from '../format/spans.js';
import { crc32cSpans } from '../native/index.js';
import type { ShardPlace } from '../targets/target.js';
import { recycleBuffer, takeBuffer } from './buffer-pool.js';
import { coderOf, survivesOneMoreLoss } from './group.js';
import { type ShardFailure, ShardUpload, type ShardUploadOptions } from './shard-upload.js';

/** Parity included: some codes have far more of it than data. */
const WRITE_BEHIND_BYTES = 36 * 1024 * 1024;
const MOST_STRIPES_BEHIND = 16;
const FIRST_BUFFER_BYTES = 64 * 1024;

export interface GroupWriterOptions extends WaitOptions, CoderOptions, Partial<ShardUploadOptions> {
  /** Go on while the shards left can be decoded at all. The caller must then rebuild the rest itself. */
  acceptNoSpare?: boolean;
}

export interface WrittenGroup {
  group: SealedGroup;
  /** The shards that were dropped, in index order. */
  failures: ShardFailure[];
}

/**
 * Cuts bytes into stripes, codes them and sends each shard to its place. While one stripe fills, earlier ones are
 * coded and written. Calls come one at a time, except `abort`, which the caller owes after any error.
 */
export class GroupWriter {
  /** The bytes taken so far. */
  length = 0;
  private readonly coder: UnitCoder;
  private readonly uploads = new Map<number, ShardUpload>();
  private readonly failures: ShardFailure[] = [];
  private readonly digests: number[];
  private readonly stopListening: () => void;
  private readonly inFlight: Promise<void>[] = [];
  private lastQueued: Promise<unknown> = Promise.resolve();
  private filling: Buffer | undefined;
  private filledBytes = 0;
  private fatal: ShardsmithError | undefined;
  private isSealed = false;

  /** `places` has one entry a shard. An error there stands for a shard that has nowhere to go. */
  constructor(
    readonly group: GroupDescription,
    places: readonly (ShardPlace | ShardsmithError)[],
    private readonly options: GroupWriterOptions = {},
  ) {
    checkWaitOptions(options);
    this.coder = coderOf(group, options);
    this.digests = places.map(() => 0);
    const uploadOptions = { ...options, mode: options.mode ?? 'new', onFailure: this.dropShard };
    places.forEach((place, index) => {
      if (place instanceof ShardsmithError) this.dropShard({ shard: index, error: place });
      else this.uploads.set(index, new ShardUpload({ group, index }, place, uploadOptions));
    });
    this.stopListening = onAbort(options.signal, (error) => this.halt(error));
  }

  /** Resolves once the bytes are copied. */
  async write(bytes: Uint8Array): Promise<void> {
    const { length } = bytes;
    this.throwIfHalted();
    for (let at = 0; at < length; ) {
      const space = this.space(length - at);
      checkSameLength('the input', bytes, length);
      const piece = bytes.subarray(at, at + space.length);
      copyBytes(piece, space);
      at += piece.length;
      await this.advance(piece.length);
    }
  }

  /** Has `read` fill the stripes directly, until it returns 0. */
  async readFrom(read: (into: Buffer) => Promise<number>): Promise<void> {
    for (;;) {
      this.throwIfHalted();
      const bytes = await read(this.space((this.options.expectedLength ?? 0) - this.length));
      if (bytes === 0) return;
      await this.advance(bytes);
    }
  }

  /** Ends the group. Resolves once enough shards are durable. */
  async seal(): Promise<WrittenGroup> {
    this.throwIfHalted();
    if (this.filledBytes > 0) this.dispatch();
    await Promise.all(this.inFlight);
    this.throwIfHalted();
    const seal = { length: this.length, digests: this.digests };
    await Promise.all([...this.uploads.values()].map((upload) => upload.seal(seal)));
    this.throwIfHalted();
    this.isSealed = true;
    this.release();
    await Promise.all(this.failures.map(({ shard }) => this.uploads.get(shard)?.abort()));
    return { group: { ...this.group, ...seal }, failures: this.failures.toSorted((a, b) => a.shard - b.shard) };
  }

  /** Gives the group up, unless it is sealed. It never rejects. */
  async abort(): Promise<void> {
    if (this.isSealed) return;
    this.halt(new ShardsmithError('ERR_ABORTED', 'the write was aborted'));
    this.stopListening();
    await Promise.all([...this.uploads.values()].map((upload) => upload.discard()));
  }

  /** The free end of the stripe being filled. The buffer grows by need, so that small groups stay cheap. */
  private space(wantedBytes: number): Buffer {
    const capacity = stripeCapacity(this.group);
    if (!this.filling || this.filledBytes === this.filling.length) {
      const needed = Math.max(FIRST_BUFFER_BYTES, 4 * this.length, this.filledBytes + wantedBytes + 1);
      this.growTo(Math.min(capacity, needed));
    }
    return this.filling!.subarray(this.filledBytes, capacity);
  }

  private growTo(bytes: number): void {
    const old = this.filling;
    if (old && old.length >= bytes) return;
    this.filling = takeBuffer(bytes);
    if (!old) return;
    copyBytes(old.subarray(0, this.filledBytes), this.filling);
    recycleBuffer(old);
  }

  private async advance(bytes: number): Promise<void> {
    this.throwIfHalted();
    this.filledBytes += bytes;
    this.length += bytes;
    if (this.filledBytes < stripeCapacity(this.group)) return;
    this.dispatch();
    const { totalShards, cellBytes } = this.group;
    const allowed = Math.min(MOST_STRIPES_BEHIND, Math.floor(WRITE_BEHIND_BYTES / (totalShards * cellBytes)));
    if (this.inFlight.length > allowed) await this.inFlight.shift();
    this.throwIfHalted();
  }

  private dispatch(): void {
    const stripe = stripeAt(this.group, this.length, (this.length - this.filledBytes) / stripeCapacity(this.group));
    const paddedBytes = stripe.cellBytes * this.group.dataShards;
    this.growTo(paddedBytes);
    const data = this.filling!.fill(0, stripe.bytes, paddedBytes);
    this.filling = undefined;
    this.filledBytes = 0;
    this.inFlight.push(this.store(stripe, data).catch((error) => this.halt(toShardsmithError(error, 'cannot encode'))));
  }

  private async store(stripe: Stripe, data: Buffer): Promise<void> {
    const { dataShards, totalShards, parts, spanBytes } = this.group;
    const parity = takeBuffer((totalShards - dataShards) * stripe.cellBytes);
    const cut = (buffer: Buffer, shards: number) =>
      Array.from({ length: shards * parts }, (_, i) =>
        buffer.subarray(i * stripe.partBytes, (i + 1) * stripe.partBytes),
      );
    const [dataUnits, parityUnits] = [cut(data, dataShards), cut(parity, totalShards - dataShards)];
    const checksums = new Uint32Array(totalShards * parts * Math.ceil(stripe.partBytes / spanBytes));
    const coded = this.coder.encode(dataUnits, parityUnits, { checksums, spanBytes });
    const units = dataUnits.concat(parityUnits);
    // Stripes may finish coding in any order, but they must be queued in theirs.
    const queued = Promise.all([coded, this.lastQueued]).then(() =>
      allShards(this.group).map((shard) => this.send(stripe, shard, units, checksums)),
    );
    this.lastQueued = queued;
    const sent = await Promise.all(await queued);
    if (sent.includes('buffers held')) return;
    recycleBuffer(data);
    recycleBuffer(parity);
  }

  private async send(stripe: Stripe, shard: number, units: Buffer[], paddedChecksums: Uint32Array) {
    const spansPerUnit = paddedChecksums.length / units.length;
    const buffers = shardRanges(this.group, stripe, [shard]).flatMap(({ unit, to: bytes }) => {
      const checksums =
        bytes === stripe.partBytes
          ? paddedChecksums.subarray(unit * spansPerUnit, (unit + 1) * spansPerUnit)
          : crc32cSpans(units[unit]!.subarray(0, bytes), this.group.spanBytes);
      this.digests[shard] = extendDigest(this.digests[shard]!, checksums);
      return new FramedRun(this.group, { stripe, unit, firstSpan: 0, bytes }, units[unit]!).stamp(checksums);
    });
    const upload = this.uploads.get(shard);
    if (!upload || upload.error || buffers.length === 0) return 'done';
    await upload.write(buffers);
    return upload.error && upload.holdsBuffers ? 'buffers held' : 'done';
  }

  private readonly dropShard = (failure: ShardFailure): void => {
    if (this.fatal) return;
    this.failures.push(failure);
    this.options.onFailure?.(failure);
    const missing = this.failures.map(({ shard }) => shard).sort((a, b) => a - b);
    const left = allShards(this.group).filter((shard) => !missing.includes(shard));
    if (this.options.acceptNoSpare ? this.coder.canDecode(left) : survivesOneMoreLoss(this.coder, left)) return;
    const cause = this.failures[0]!.error;
    const message = `too few targets are left to write ${this.group.code} safely, without shards ${missing.join(', ')}`;
    const details = { missing, failures: this.failures };
    this.halt(new ShardsmithError('ERR_WRITE_QUORUM', `${message}: ${cause.message}`, details, { cause }));
  };

  private halt(error: ShardsmithError): void {
    this.fatal ??= error;
    for (const upload of this.uploads.values()) void upload.abort();
  }

  private throwIfHalted(): void {
    if (this.fatal) throw this.fatal;
    if (this.isSealed) throw new ShardsmithError('ERR_CLOSED', 'the group is already sealed');
  }

  private release(): void {
    this.stopListening();
    if (this.filling) recycleBuffer(this.filling);
    this.filling = undefined;
  }
}
