import { checkInteger } from '../base/arguments.js';
import { sleep, systemClock } from '../base/clock.js';
import type { ReadOptions } from '../stripe/stripe-fetcher.js';
import type { StripeSpans } from '../stripe/stripe-spans.js';

/** What `onProgress` is told. */
export interface Progress {
  /** How far into the group's bytes the work has come. */
  bytes: number;
  /** Undefined while a stream's length is unknown. */
  totalBytes: number | undefined;
}

/** Options of any pass over a whole group. */
export interface PassOptions extends ReadOptions {
  /** Limits the bytes read from targets, and the bytes written to them. */
  bytesPerSecond?: number;
  onProgress?: (progress: Progress) => void;
}

/** Paces a pass over a group, and reports its progress. */
export class Pacer {
  /** Under a limit, a deep read-ahead would start with a burst. */
  readonly readAheadBytes: number | undefined;
  private readonly startedMs: number;

  constructor(
    private readonly groupBytes: number,
    private readonly options: PassOptions,
  ) {
    const { bytesPerSecond, readAheadBytes, clock = systemClock } = options;
    if (bytesPerSecond !== undefined) checkInteger('bytesPerSecond', bytesPerSecond, 1);
    this.readAheadBytes = readAheadBytes ?? (bytesPerSecond && Math.min(Math.floor(bytesPerSecond / 8), 2 ** 24));
    this.startedMs = clock.now();
  }

  async afterStripe({ stripe }: StripeSpans, bytesMoved: number): Promise<void> {
    const { bytesPerSecond = Infinity, onProgress, clock = systemClock } = this.options;
    onProgress?.({ bytes: stripe.offset + stripe.bytes, totalBytes: this.groupBytes });
    const aheadMs = (1000 * bytesMoved) / bytesPerSecond - (clock.now() - this.startedMs);
    if (aheadMs > 0) await sleep(aheadMs, this.options);
  }
}
