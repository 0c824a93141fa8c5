import { setImmediate } from 'node:timers/promises';
import { beforeEach, vi } from 'vitest';

/** Async coding yields after a millisecond of real time. Without that time, a seed gives the same run under any load. */
export function stopRealTimeInTests() {
  beforeEach(() => {
    const spy = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
    return () => spy.mockRestore();
  });
}

/** A clock that jumps to its next timer whenever nothing else is left to do. */
export class VirtualClock {
  nowMs = 0;
  timers = new Set();

  now() {
    return this.nowMs;
  }

  schedule(delayMs, callback) {
    const timer = { dueMs: this.nowMs + delayMs, callback };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.schedule(delayMs, resolve));
  }

  /** Lets time pass until the work settles. Throws if it waits for nothing: that is a hang. */
  async run(work) {
    let isSettled = false;
    const settle = () => {
      isSettled = true;
    };
    work.then(settle, settle);
    for (let idleTurns = 0; ; ) {
      await setImmediate();
      if (isSettled) return work;
      if (++idleTurns > 100_000) throw new Error('the work hangs');
      const [next] = [...this.timers].sort((a, b) => a.dueMs - b.dueMs);
      // Before a long jump, give work that merely yields to the event loop the time to go on.
      if (!next || (next.dueMs - this.nowMs > 5 && idleTurns < 20)) continue;
      idleTurns = 0;
      this.nowMs = next.dueMs;
      for (const timer of [...this.timers]) {
        if (timer.dueMs <= this.nowMs && this.timers.delete(timer)) timer.callback();
      }
    }
  }
}
