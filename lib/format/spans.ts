import { shardOf, unitsOf } from '../codes/code.js';
import { crc32c, crc32cSpans } from '../native/index.js';
import { CHECKSUM_BYTES, GROUP_ID_BYTES, type GroupDescription, type Header, headerBytes } from './header.js';
import { type Layout, type Stripe, stripeAt, stripeCapacity, unitBytes, unitOffset } from './layout.js';

/** Consecutive spans of one unit. */
export interface SpanRun {
  stripe: Stripe;
  unit: number;
  firstSpan: number;
  /** The stored bytes of the run, without checksums. */
  bytes: number;
}

export interface SpanCheck {
  /** The plain CRC32C of each span of the run. */
  checksums: Uint32Array;
  /** The spans that are corrupt or cut off, counted from the start of the run. */
  damaged: number[];
}

/** The stored size of one unit's bytes, checksums included. */
function framedBytes(layout: Layout, bytes: number): number {
  return bytes + CHECKSUM_BYTES * Math.ceil(bytes / layout.spanBytes);
}

/** Where a stripe starts in any shard of the group. */
export function stripePosition(group: GroupDescription, stripeIndex: number): number {
  return headerBytes(group) + stripeIndex * group.parts * framedBytes(group, group.cellBytes / group.parts);
}

/** How many whole stripes a shard of this stored size could hold. */
export function wholeStripesIn(group: GroupDescription, storedBytes: number): number {
  const first = stripePosition(group, 0);
  return Math.max(0, Math.floor((storedBytes - first) / (stripePosition(group, 1) - first)));
}

/** Where a run starts in its stored shard. */
export function runPosition(group: GroupDescription, { stripe, unit, firstSpan }: SpanRun): number {
  const earlierParts = (unit % group.parts) * framedBytes(group, stripe.partBytes);
  return stripePosition(group, stripe.index) + earlierParts + firstSpan * (group.spanBytes + CHECKSUM_BYTES);
}

/** Where a shard's spans end and its footer starts. */
export function footerPosition({ group, index }: Header, groupBytes: number): number {
  const last = stripeAt(group, groupBytes, Math.floor(groupBytes / stripeCapacity(group)));
  return unitsOf(group, [index]).reduce(
    (position, unit) => position + framedBytes(group, unitBytes(group, last, unit)),
    stripePosition(group, last.index),
  );
}

/** What each span's plain CRC is XORed with. It binds the span to its group, shard, place and stripe length. */
function spanMasks(group: GroupDescription, { stripe, unit, firstSpan, bytes }: SpanRun): Uint32Array {
  const recordBytes = GROUP_ID_BYTES + 16;
  const records = Buffer.allocUnsafe(recordBytes * Math.ceil(bytes / group.spanBytes)).fill(group.id, 'hex');
  let offset = unitOffset(group, stripe, unit) + firstSpan * group.spanBytes;
  for (let at = GROUP_ID_BYTES; at < records.length; at += recordBytes, offset += group.spanBytes) {
    records.writeUInt32LE(shardOf(group, unit), at);
    records.writeUInt32LE(stripe.bytes, at + 4);
    records.writeUInt32LE(offset % 2 ** 32, at + 8);
    records.writeUInt32LE(Math.floor(offset / 2 ** 32), at + 12);
  }
  return crc32cSpans(records, recordBytes);
}

/** A run as it is stored: views of `content`, each followed by the place of its checksum. Nothing is copied. */
export class FramedRun {
  readonly buffers: Uint8Array[] = [];
  private readonly stored: Buffer;

  constructor(
    private readonly group: GroupDescription,
    private readonly run: SpanRun,
    private readonly content: Uint8Array,
  ) {
    const spanCount = Math.ceil(run.bytes / group.spanBytes);
    this.stored = Buffer.allocUnsafe(spanCount * CHECKSUM_BYTES).fill(0);
    for (let span = 0; span < spanCount; span++) {
      this.buffers.push(
        content.subarray(span * group.spanBytes, Math.min(run.bytes, (span + 1) * group.spanBytes)),
        this.stored.subarray(span * CHECKSUM_BYTES, (span + 1) * CHECKSUM_BYTES),
      );
    }
  }

  /** Fills in the stored checksums from the spans' plain CRCs, and returns the buffers to write. */
  stamp(checksums: Uint32Array): Uint8Array[] {
    spanMasks(this.group, this.run).forEach((mask, span) => {
      this.stored.writeInt32LE(mask ^ checksums[span]!, span * CHECKSUM_BYTES);
    });
    return this.buffers;
  }

  /** Checks the spans, once the first `bytesRead` bytes of the buffers have been filled. */
  check(bytesRead: number): SpanCheck {
    const { group, run } = this;
    const checksums = crc32cSpans(this.content.subarray(0, run.bytes), group.spanBytes);
    const isWhole = bytesRead === framedBytes(group, run.bytes);
    const spansRead = isWhole ? checksums.length : Math.floor(bytesRead / (group.spanBytes + CHECKSUM_BYTES));
    const damaged: number[] = [];
    spanMasks(group, run).forEach((mask, span) => {
      const matches = (mask ^ checksums[span]!) === this.stored.readInt32LE(span * CHECKSUM_BYTES);
      if (span >= spansRead || !matches) damaged.push(span);
    });
    return { checksums, damaged };
  }
}

/** Adds spans to a shard's digest: the CRC32C of its spans' plain CRCs, little-endian. It starts at 0. */
export function extendDigest(digest: number, checksums: Uint32Array): number {
  const bytes = Buffer.allocUnsafe(checksums.length * CHECKSUM_BYTES);
  checksums.forEach((checksum, span) => void bytes.writeUInt32LE(checksum, span * CHECKSUM_BYTES));
  return crc32c(bytes, digest);
}
