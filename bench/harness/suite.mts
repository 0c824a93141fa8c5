import { type Entrant, type RaceOptions, type Trial, timedAsync } from '../../dist/bench/race.js';
import type { Goal } from './goals.mjs';

export { type Entrant, gigabytesPerSecond, type Trial, timed, timedAsync } from '../../dist/bench/race.js';
export { atLeast, atMost, either, type Goal } from './goals.mjs';

export const KiB = 2 ** 10;
export const MiB = 2 ** 20;
export const GiB = 2 ** 30;

/** The name of our own column. */
export const US = 'shardsmith';

export interface Row {
  label: string;
  /** By column. A table's columns are all that its rows name. */
  figures: Record<string, number>;
  goals?: Goal[];
}

export interface Table {
  title: string;
  /** Says what was measured, and in which unit. */
  note: string;
  rows: Row[];
}

export interface Context {
  /** Asks for a few seconds' worth of the suite, on smaller inputs. */
  quick: boolean;
  /** An empty directory that lasts as long as the suite; on tmpfs, where that has room. */
  scratch: string;
  /** Best seconds per call, by name. The default options suit calls of up to some milliseconds. */
  race(entrants: Entrant[], options?: Partial<RaceOptions>): Promise<Record<string, number>>;
  /** From `min` to `max`, both included, drawn from the run's seed. */
  randomInt(min: number, max: number): number;
  /** Records the version of a peer that ran. */
  ran(peer: string, version: string): void;
  /** Records what could not run, and why. */
  skipped(name: string, reason: string): void;
  /** Runs when the suite ends, even if it fails; the last registered runs first. */
  defer(cleanup: () => unknown): void;
}

/** What each file in `bench/suites/` exports as `suite`. It throws if any output is wrong. */
export interface Suite {
  title: string;
  /** Suites run, and are shown, in rising order. */
  order: number;
  run(context: Context): AsyncIterable<Table>;
}

/** Such as "64 KiB", or "1,001 B" for a size that is no whole number of a larger unit. */
export function sizeLabel(bytes: number): string {
  const [unit, name] = (
    [
      [GiB, 'GiB'],
      [MiB, 'MiB'],
      [KiB, 'KiB'],
    ] as const
  ).find(([size]) => bytes % size === 0) ?? [1, 'B'];
  return `${(bytes / unit).toLocaleString('en-US')} ${name}`;
}

/** For a long job, with work around each call that is not timed: clearing the way, and checking the output. */
export function timedWithSteps(job: () => unknown, steps: { before?: () => unknown; after?: () => unknown }): Trial {
  return async (calls) => {
    let seconds = 0;
    for (let call = 0; call < calls; call++) {
      await steps.before?.();
      seconds += await timedAsync(async () => job())(1);
      await steps.after?.();
    }
    return seconds;
  };
}
