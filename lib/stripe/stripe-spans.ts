import { shardOf } from '../codes/code.js';
import { type Layout, type Stripe, unitBytes, unitOffset } from '../format/layout.js';
import { recycleBuffer, takeBuffer } from './buffer-pool.js';

/** Consecutive spans of one unit in one pooled buffer: the outcome of one read, or of decoding. */
export interface Piece {
  buffer: Buffer;
  firstSpan: number;
  checksums: Uint32Array;
}

/** One span of a stripe. */
export interface SpanAddress {
  unit: number;
  span: number;
}

/** A span that could not be had from its shard. */
export interface DamagedSpan {
  shard: number;
  stripe: number;
  /** In the shard's content: its cells end to end, with no header or checksums. */
  offset: number;
  length: number;
}

/** The spans of one stripe that are in hand. Its views are good until `release`. */
export class StripeSpans {
  readonly spansPerUnit: number;
  /** Spans whose shard is present, but gave wrong bytes or none. */
  readonly damaged: DamagedSpan[] = [];
  /** Wanted spans that could be neither read nor decoded. They are shown as zeros. */
  readonly lost: SpanAddress[] = [];
  private readonly pieces: (Piece | undefined)[] = [];
  private readonly buffers: Buffer[] = [];

  constructor(
    private readonly layout: Layout,
    readonly stripe: Stripe,
  ) {
    this.spansPerUnit = Math.ceil(stripe.partBytes / layout.spanBytes);
  }

  /** Where a span starts in its unit. The one after the last gives the unit's full length. */
  spanStart(span: number): number {
    return Math.min(span * this.layout.spanBytes, this.stripe.partBytes);
  }

  /** How many bytes of these spans are stored. The rest count as zeros. */
  storedBytes(unit: number, firstSpan: number, endSpan: number): number {
    const end = Math.min(this.spanStart(endSpan), unitBytes(this.layout, this.stripe, unit));
    return Math.max(0, end - this.spanStart(firstSpan));
  }

  describe({ unit, span }: SpanAddress): DamagedSpan {
    return {
      shard: shardOf(this.layout, unit),
      stripe: this.stripe.index,
      offset: unitOffset(this.layout, this.stripe, unit) + this.spanStart(span),
      length: this.storedBytes(unit, span, span + 1),
    };
  }

  /** Keeps a pooled buffer until `release`. */
  own(buffer: Buffer): Buffer {
    this.buffers.push(buffer);
    return buffer;
  }

  put(unit: number, span: number, piece: Piece): void {
    this.pieces[unit * this.spansPerUnit + span] = piece;
  }

  pieceAt(unit: number, span: number): Piece | undefined {
    return this.pieces[unit * this.spansPerUnit + span];
  }

  /** Bytes `from` up to `to` of a unit, in as few views as the pieces allow. */
  views(unit: number, from: number, to: number): Buffer[] {
    const { spanBytes } = this.layout;
    const views: Buffer[] = [];
    for (let at = from; at < to; ) {
      let span = Math.floor(at / spanBytes);
      const piece = this.pieceAt(unit, span);
      while (++span * spanBytes < to && this.pieceAt(unit, span) === piece);
      const end = Math.min(to, span * spanBytes);
      const pieceStart = (piece?.firstSpan ?? 0) * spanBytes;
      views.push(piece ? piece.buffer.subarray(at - pieceStart, end - pieceStart) : this.zeros(end - at));
      at = end;
    }
    return views;
  }

  /** The plain CRC of each stored span of a unit that is wholly in hand. */
  checksums(unit: number): Uint32Array {
    const count = Math.ceil(unitBytes(this.layout, this.stripe, unit) / this.layout.spanBytes);
    return new Uint32Array(count).map((_, span) => {
      const piece = this.pieceAt(unit, span);
      return piece?.checksums[span - piece.firstSpan] ?? 0;
    });
  }

  /** Cuts spans `first` up to `end` into runs in which each of these units lies in one piece. */
  *contiguousRuns(units: readonly number[], first: number, end: number): Generator<[number, number]> {
    for (let start = first, span = first + 1; start < end; span++) {
      if (span < end && units.every((unit) => this.pieceAt(unit, span) === this.pieceAt(unit, start))) continue;
      yield [start, span];
      start = span;
    }
  }

  release(): void {
    for (const buffer of this.buffers.splice(0)) recycleBuffer(buffer);
  }

  /** Leaves the buffers to the garbage collector, because something may still be using them. */
  forgetBuffers(): void {
    this.buffers.length = 0;
  }

  private zeros(bytes: number): Buffer {
    return this.own(takeBuffer(bytes)).subarray(0, bytes).fill(0);
  }
}
