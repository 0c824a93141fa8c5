import { checkInteger, checkOptions } from './arguments.js';
import { abortError, invalidArgument, ShardsmithError, throwIfAborted } from './errors.js';

/** Time, passed in so that simulations can drive it. */
export interface Clock {
  /** Milliseconds on a scale that never runs backwards. */
  now(): number;
  /** Calls back once after `delayMs`. Returns a function that cancels. */
  schedule(delayMs: number, callback: () => void): () => void;
}

export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  schedule(delayMs, callback) {
    let immediate: NodeJS.Immediate | undefined;
    // Timers run before I/O. Yield once, so that after a busy spell finished work is not taken for late.
    const timer = setTimeout(
      () => {
        immediate = setImmediate(callback);
      },
      Math.min(delayMs, LONGEST_TIMER_MS),
    );
    return () => {
      clearTimeout(timer);
      clearImmediate(immediate);
    };
  },
};

export const DEFAULT_TIMEOUT_MS = 60_000;

/** What every call that waits takes. */
export interface CallOptions {
  /** Stops the call, which then fails with `ERR_ABORTED`. */
  signal?: AbortSignal;
}

/** What bounds a wait. */
export interface WaitOptions extends CallOptions {
  /** How long one request to a target may take. Default: 60,000. */
  timeoutMs?: number;
  clock?: Clock;
}

export function checkWaitOptions(options: WaitOptions): void {
  const { signal, timeoutMs, clock } = checkOptions(options);
  if (signal !== undefined && !(signal instanceof AbortSignal))
    throw invalidArgument('signal', 'an AbortSignal', signal);
  if (timeoutMs !== undefined) checkInteger('timeoutMs', timeoutMs, 1);
  if (clock !== undefined && (typeof clock?.now !== 'function' || typeof clock.schedule !== 'function')) {
    throw invalidArgument('clock', 'a Clock, with now and schedule', clock);
  }
}

// One listener a signal, however many waits share it: Node warns about more than ten.
const abortCallbacks = new WeakMap<AbortSignal, Set<() => void>>();

function notifyAll(this: AbortSignal): void {
  for (const waiting of abortCallbacks.get(this)!) waiting();
}

/** Calls back when the signal aborts, or at once if it has. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, callback: (error: ShardsmithError) => void): () => void {
  if (!signal) return () => {};
  const notify = () => callback(abortError(signal));
  if (signal.aborted) {
    notify();
    return () => {};
  }
  const callbacks = abortCallbacks.get(signal) ?? new Set();
  if (callbacks.size === 0) {
    abortCallbacks.set(signal, callbacks);
    signal.addEventListener('abort', notifyAll);
  }
  callbacks.add(notify);
  return () => {
    callbacks.delete(notify);
    // Node keeps a signal from `AbortSignal.any` or `AbortSignal.timeout` alive while it has a listener.
    if (callbacks.size === 0) signal.removeEventListener('abort', notifyAll);
  };
}

/** Has the controller abort with any of the signals. Returns a function that stops listening. */
export function forwardAbort(controller: AbortController, ...signals: (AbortSignal | undefined)[]): () => void {
  const listeners = signals.map((signal) => onAbort(signal, (error) => controller.abort(error)));
  return () => {
    for (const stopListening of listeners) stopListening();
  };
}

/** For a wait that has no deadline because the other side is the user's own, such as a pipe. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise<T>((resolve, reject) => void work.then(resolve, reject).finally(onAbort(signal, reject)));
}

/** Stops waiting for `work` at the deadline or on abort. The work itself is the caller's to stop. */
export function withDeadline<T>(work: Promise<T>, what: string, options: WaitOptions): Promise<T> {
  const { signal, timeoutMs = DEFAULT_TIMEOUT_MS, clock = systemClock } = options;
  const cleanups: (() => void)[] = [];
  return new Promise<T>((resolve, reject) => {
    work.then(resolve, reject);
    const expire = () => reject(new ShardsmithError('ERR_TIMEOUT', `${what} took over ${timeoutMs} ms`, { timeoutMs }));
    cleanups.push(clock.schedule(timeoutMs, expire), onAbort(signal, reject));
  }).finally(() => {
    for (const cleanup of cleanups) cleanup();
  });
}

export async function sleep(delayMs: number, { signal, clock = systemClock }: WaitOptions = {}): Promise<void> {
  let wake = () => {};
  const woken = new Promise<void>((resolve) => {
    wake = resolve;
  });
  const cancel = clock.schedule(delayMs, wake);
  const stopListening = onAbort(signal, wake);
  await woken;
  cancel();
  stopListening();
  throwIfAborted(signal);
}
