import { channel } from 'node:diagnostics_channel';
import { EventEmitter } from 'node:events';
import type { Readable } from 'node:stream';
import type { ReadableStream } from 'node:stream/web';
import { checkBytes, checkInteger, checkSameLength } from '../base/arguments.js';
import { gather, totalBytes } from '../base/buffers.js';
import { type CallOptions, checkWaitOptions } from '../base/clock.js';
import { invalidArgument } from '../base/errors.js';
import { copyingStream, webStreamOf } from '../base/streams.js';
import { allShards, dataRanges, stripesOf } from '../format/layout.js';
import { ShardDigests } from './shard-digests.js';
import type { ShardFailure } from './shard-upload.js';
import type { ReadStatistics } from './stripe-fetch.js';
import { type ReadableGroup, type ReadOptions, StripeFetcher } from './stripe-fetcher.js';
import type { DamagedSpan, StripeSpans } from './stripe-spans.js';

const damageChannel = channel('shardsmith:damage');
const failureChannel = channel('shardsmith:failure');
const statisticsChannel = channel('shardsmith:statistics');

/** `length` bytes, from `offset` on. */
export interface ByteRange {
  offset: number;
  length: number;
}

/** Which bytes to read. A range that runs past the end stops there. */
export interface RangeOptions extends Partial<ByteRange>, CallOptions {}

/** Options of `StripedReader.chunks`. */
export interface ChunkOptions extends RangeOptions {
  /** Go on past bytes that are beyond repair: they come as zeros, and are reported here, in order. */
  onLost?: (range: ByteRange) => void;
}

/** The bounds of a range within `size` bytes. */
export function resolveRange(options: RangeOptions, size: number): { from: number; to: number } {
  checkWaitOptions(options);
  const from = Math.min(size, checkInteger('offset', options.offset ?? 0));
  return { from, to: Math.min(size, from + checkInteger('length', options.length ?? size)) };
}

/** Copies a reader's bytes from `position` into `buffer`. Returns how many. */
export async function readInto(
  reader: { chunks(options: RangeOptions): AsyncIterable<Buffer[]> },
  buffer: Uint8Array,
  position: number,
  options: CallOptions,
): Promise<number> {
  const { length } = checkBytes('buffer', buffer);
  let filled = 0;
  for await (const views of reader.chunks({ ...options, offset: checkInteger('position', position), length })) {
    checkSameLength('buffer', buffer, length);
    filled = gather(views, buffer, filled);
  }
  return filled;
}

/** Reads one group: the right bytes, or an error. Any number of reads and streams may run at once. */
export class StripedReader extends EventEmitter<{ damage: [DamagedSpan]; failure: [ShardFailure] }> {
  /** The group's length in bytes. */
  readonly length: number;
  readonly code: string;
  readonly backend: string;
  private readonly fetcher: StripeFetcher;
  private closed: Promise<void> | undefined;

  /** Use `openStripedReader`. */
  constructor(
    private readonly group: ReadableGroup,
    options: ReadOptions = {},
    /** The label that the writer gave. */
    readonly label: Uint8Array = new Uint8Array(),
  ) {
    super();
    this.length = group.length;
    this.code = group.coder.code.name;
    this.backend = group.coder.backend;
    this.fetcher = new StripeFetcher(group, {
      ...options,
      onDamage: (damage) => {
        damageChannel.publish({ reader: this, ...damage });
        this.emit('damage', damage);
      },
      onFailure: (failure) => {
        failureChannel.publish({ reader: this, ...failure });
        this.emit('failure', failure);
      },
    });
  }

  /** The shards that were not found. */
  get missingShards(): number[] {
    return allShards(this.group.layout).filter((shard) => !this.group.sources[shard]);
  }

  /** Totals over all reads so far. */
  get statistics(): ReadStatistics {
    const { statistics } = this.fetcher;
    return { ...statistics, bytesPerShard: [...statistics.bytesPerShard] };
  }

  /** Fills `buffer` with the bytes from `position`. Returns how many: fewer only at the end of the group. */
  read(buffer: Uint8Array, position = 0, options: CallOptions = {}): Promise<number> {
    return readInto(this, buffer, position, options);
  }

  /** A stream of a range, by default of everything. Ending it leaves the reader open. */
  createReadStream(options: RangeOptions = {}): Readable {
    resolveRange(options, this.length);
    return copyingStream((signal) => this.chunks({ ...options, signal }), options.signal);
  }

  /** Like `createReadStream`, as a web stream. */
  createWebStream(options: RangeOptions = {}): ReadableStream<Uint8Array> {
    return webStreamOf(this.createReadStream(options));
  }

  /** A range with no copy: a list of views for each stripe. They are reused as soon as the loop goes on. */
  async *chunks(options: ChunkOptions = {}): AsyncGenerator<Buffer[]> {
    const { from, to } = resolveRange(options, this.length);
    const { layout } = this.group;
    const { signal, onLost } = options;
    if (onLost !== undefined && typeof onLost !== 'function') throw invalidArgument('onLost', 'a function', onLost);
    const dataShards = allShards(layout).slice(0, layout.dataShards);
    let digests = to - from === this.length ? new ShardDigests(this.group, dataShards) : undefined;
    let position = from;
    const stripes = stripesOf(layout, this.length, from, to);
    const fetchOptions = { signal, keepGoing: onLost !== undefined };
    for await (const spans of this.fetcher.fetch(stripes, (stripe) => dataRanges(stripe, from, to), fetchOptions)) {
      const views = dataRanges(spans.stripe, from, to).flatMap((range) =>
        spans.views(range.unit, range.from, range.to),
      );
      for (const range of lostRanges(spans, from, to)) {
        digests = undefined;
        onLost?.(range);
      }
      digests?.add(spans);
      position += totalBytes(views);
      // Before the last bytes go out, so that a wrong result never looks complete.
      if (position === to) digests?.assertMatch();
      yield views;
    }
  }

  /** Stops all reads and streams, and closes the shards. */
  close(): Promise<void> {
    if (!this.closed) statisticsChannel.publish({ reader: this, ...this.statistics });
    this.closed ??= this.fetcher.close();
    return this.closed;
  }
}

/** The group's bytes between `from` and `to` that the stripe's lost data spans held, in order. */
export function lostRanges(spans: StripeSpans, from: number, to: number): ByteRange[] {
  const { stripe } = spans;
  return spans.lost
    .map(({ unit, span }) => {
      const start = stripe.offset + unit * stripe.partBytes + spans.spanStart(span);
      const end = Math.min(to, stripe.offset + stripe.bytes, start + spans.storedBytes(unit, span, span + 1));
      return { offset: Math.max(from, start), length: end - Math.max(from, start) };
    })
    .filter(({ length }) => length > 0)
    .sort((a, b) => a.offset - b.offset);
}

/** Appends a range, or lengthens the last one if the two touch. */
export function appendRange(ranges: ByteRange[], { offset, length }: ByteRange): void {
  const last = ranges.at(-1);
  if (last && last.offset + last.length === offset) last.length += length;
  else ranges.push({ offset, length });
}
