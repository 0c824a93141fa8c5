import { type Clock, forwardAbort, LONGEST_TIMER_MS, onAbort, sleep, systemClock } from '../base/clock.js';
import type { ReadOptions } from '../stripe/stripe-fetcher.js';
import type { Catalog } from './catalog/catalog.js';
import type { Settings } from './options.js';
import type { TargetPool } from './targets/pool.js';

/** What all parts of one open store share. */
export interface Context extends Settings {
  catalog: Catalog;
  targets: TargetPool;
  /** Aborts when the store is closed. */
  closing: AbortSignal;
  /** For every reader, writer and rebuild. */
  io: ReadOptions & { clock: Clock };
  /** Takes the failure of work that nobody waits for. */
  report(error: unknown): void;
  /** Work that nobody waits for, but that must end before the catalog closes. */
  defer(work: Promise<unknown>): void;
  /** Resolves when all that has been deferred so far has ended. */
  settled(): Promise<unknown>;
}

/** Like an open file, an open store does not keep the process running. */
const idleClock: Clock = {
  now: systemClock.now,
  schedule(delayMs, callback) {
    const timer = setTimeout(callback, Math.min(delayMs, LONGEST_TIMER_MS)).unref();
    return () => clearTimeout(timer);
  },
};

/** Runs `work` after each pause, until the signal aborts. A failure is reported, and the next round goes on. */
export async function repeat(context: Context, pauseMs: number, signal: AbortSignal, work: () => Promise<unknown>) {
  const clock = context.io.clock === systemClock ? idleClock : context.io.clock;
  while (!signal.aborted) {
    await sleep(pauseMs, { clock, signal })
      .then(work)
      .catch((error) => signal.aborted || context.report(error));
  }
}

/** A controller that also aborts with any of these signals. Aborting it lets go of them. */
export function linkedController(...signals: (AbortSignal | undefined)[]): AbortController {
  const controller = new AbortController();
  onAbort(controller.signal, forwardAbort(controller, ...signals));
  return controller;
}
