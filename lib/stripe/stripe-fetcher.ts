import { checkFlag, checkInteger } from '../base/arguments.js';
import {
  checkWaitOptions,
  DEFAULT_TIMEOUT_MS,
  forwardAbort,
  systemClock,
  type WaitOptions,
  withDeadline,
} from '../base/clock.js';
import { invalidArgument, ShardsmithError, throwIfAborted } from '../base/errors.js';
import type { CoderOptions, UnitCoder } from '../coder/index.js';
import { type Layout, type Stripe, stripeCapacity, type UnitRange } from '../format/layout.js';
import type { ShardSource } from './shard-source.js';
import type { ShardFailure } from './shard-upload.js';
import { type FetchContext, type FetchOptions, type ReadStatistics, StripeFetch } from './stripe-fetch.js';
import type { DamagedSpan, StripeSpans } from './stripe-spans.js';
import { TargetHealth } from './target-health.js';

const DEFAULT_READ_AHEAD_BYTES = 24 * 1024 * 1024;
const MOST_STRIPES_AHEAD = 16;
const CLOSE_WAIT_MS = 100;

/** How a group is read. None of it changes the bytes. */
export interface ReadOptions extends WaitOptions, CoderOptions {
  /** Fetch what would replace a read that is late. Default: true. */
  hedge?: boolean;
  /** How far a sequential read runs ahead of its consumer, in whole stripes. Default: 24 MiB. */
  readAheadBytes?: number;
  /** Share one between readers of the same targets, so that each need not find the slow ones again. */
  health?: TargetHealth;
}

/** A group that is ready to be read, whatever format its shards are stored in. */
export interface ReadableGroup {
  layout: Layout;
  length: number;
  /** From the footer. Without them, whole reads and rebuilt shards rest on the span checksums alone. */
  digests?: readonly number[];
  coder: UnitCoder;
  /** One for each shard; undefined where it is lost. */
  sources: readonly (ShardSource | undefined)[];
}

export interface FetchListeners {
  onDamage?: (damage: DamagedSpan) => void;
  onFailure?: (failure: ShardFailure) => void;
}

/** The one way to a group's stripes: reading, checking, repair and recovery all come through here. */
export class StripeFetcher {
  readonly statistics: ReadStatistics;
  private readonly context: FetchContext;
  private readonly readAheadBytes: number;
  private readonly closing = new AbortController();
  private readonly stopListening: () => void;

  /** It takes over the group's sources, and closes them with itself. */
  constructor(
    readonly group: ReadableGroup,
    options: ReadOptions & FetchListeners,
  ) {
    checkWaitOptions(options);
    const { layout, coder, sources } = group;
    const {
      clock = systemClock,
      timeoutMs = DEFAULT_TIMEOUT_MS,
      hedge = true,
      health = new TargetHealth(clock),
    } = options;
    const { onDamage = () => {}, onFailure = () => {}, readAheadBytes = DEFAULT_READ_AHEAD_BYTES } = options;
    checkFlag('hedge', hedge);
    if (!(health instanceof TargetHealth)) throw invalidArgument('health', 'a TargetHealth', health);
    const statistics = { bytesPerShard: sources.map(() => 0), degradedStripes: 0, hedges: 0, readMs: 0, decodeMs: 0 };
    this.readAheadBytes = checkInteger('readAheadBytes', readAheadBytes);
    this.statistics = statistics;
    this.context = { layout, coder, sources, health, clock, timeoutMs, hedge, statistics, onDamage, onFailure };
    this.stopListening = forwardAbort(this.closing, options.signal);
  }

  get bytesRead(): number {
    return this.statistics.bytesPerShard.reduce((sum, bytes) => sum + bytes, 0);
  }

  /** Yields each stripe's wanted ranges, while the next are fetched. Their views last until the consumer goes on. */
  async *fetch(
    stripes: Iterable<Stripe>,
    wantedOf: (stripe: Stripe) => readonly UnitRange[],
    options: Omit<FetchOptions, 'givenUp'> = {},
  ): AsyncGenerator<StripeSpans> {
    const stop = new AbortController();
    const stopListening = forwardAbort(stop, options.signal, this.closing.signal);
    const fetchOptions = { ...options, signal: stop.signal, givenUp: new Set<number>() };
    const waiting = stripes[Symbol.iterator]();
    const ahead: Promise<StripeSpans>[] = [];
    let stripesAhead = 0;
    try {
      for (;;) {
        throwIfAborted(stop.signal);
        while (ahead.length <= stripesAhead) {
          const { done, value: stripe } = waiting.next();
          if (done) break;
          const wanted = wantedOf(stripe);
          stripesAhead = this.stripesAheadOf(wanted);
          const fetched = new StripeFetch(this.context, stripe, wanted, fetchOptions).run();
          fetched.catch(() => {}); // It is reported in its turn, after the stripes before it.
          ahead.push(fetched);
        }
        const spans = await ahead.shift();
        if (!spans) return;
        try {
          throwIfAborted(stop.signal);
          yield spans;
        } finally {
          spans.release();
        }
      }
    } finally {
      stopListening();
      if (ahead.length > 0) stop.abort();
      for (const unused of ahead) unused.then((spans) => spans.release()).catch(() => {});
    }
  }

  /** Stops all reads and closes the shards. One whose target has stalled is closed whenever that answers. */
  async close(): Promise<void> {
    this.stopListening();
    this.closing.abort(new ShardsmithError('ERR_CLOSED', 'the reader is closed'));
    const closed = Promise.all(this.group.sources.map((source) => source?.close()));
    await withDeadline(closed, 'closing', { timeoutMs: CLOSE_WAIT_MS, clock: this.context.clock }).catch(() => {});
  }

  /** Decoding may take a stripe's worth of data for any range. Checking wants the parity too, which can be far more. */
  private stripesAheadOf(wanted: readonly UnitRange[]): number {
    const wantedBytes = wanted.reduce((sum, { from, to }) => sum + to - from, 0);
    const stripeBytes = Math.max(stripeCapacity(this.group.layout), wantedBytes);
    return Math.min(MOST_STRIPES_AHEAD, Math.floor(this.readAheadBytes / stripeBytes));
  }
}
