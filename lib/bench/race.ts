/** Does a job `calls` times, and gives the seconds that took. */
export type Trial = (calls: number) => number | Promise<number>;

export interface Entrant {
  /** Entrants that share a name are settings of one contender, which is credited with the best. */
  name: string;
  trial: Trial;
  /** Keeps a very slow entrant out of the later rounds. */
  mostRounds?: number;
}

export interface RaceOptions {
  rounds: number;
  /** How long each entrant runs in each round. It always makes at least one call. */
  roundMs: number;
}

function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}

export function timed(job: () => unknown): Trial {
  return (calls) => {
    const start = performance.now();
    for (let call = 0; call < calls; call++) job();
    return secondsSince(start);
  };
}

/** Waits for each call before it makes the next. */
export function timedAsync(job: () => Promise<unknown>): Trial {
  return async (calls) => {
    const start = performance.now();
    for (let call = 0; call < calls; call++) await job();
    return secondsSince(start);
  };
}

/**
 * Gives each contender's best seconds per call. The entrants take short turns, so that all meet the same noise, and
 * noise only ever slows a turn, so the best one is the nearest to the truth.
 */
export async function race(entrants: Entrant[], { rounds, roundMs }: RaceOptions): Promise<Record<string, number>> {
  const lanes = entrants.map((entrant) => ({ ...entrant, best: Infinity }));
  for (let round = 0; round < rounds; round++) {
    for (const lane of lanes) {
      if (round >= (lane.mostRounds ?? rounds)) continue;
      const calls = Math.max(1, Math.ceil(roundMs / 1000 / lane.best));
      // The entrant before this one has filled the caches with its own buffers.
      if (calls > 1) await lane.trial(Math.ceil(calls / 3));
      const seconds = await lane.trial(calls);
      // A turn too short for the clock says nothing.
      if (seconds > 0) lane.best = Math.min(lane.best, seconds / calls);
    }
  }
  const results: Record<string, number> = {};
  for (const { name, best } of lanes) results[name] = Math.min(best, results[name] ?? Infinity);
  return results;
}

/** Turns a race's seconds per call into GB/s (10^9 bytes), for calls that each handle `bytes`. */
export function gigabytesPerSecond(bytes: number, seconds: Record<string, number>): Record<string, number> {
  return Object.fromEntries(Object.entries(seconds).map(([name, perCall]) => [name, bytes / perCall / 1e9]));
}
