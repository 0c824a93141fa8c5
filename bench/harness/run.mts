import { createHash } from 'node:crypto';
import { existsSync, mkdtempSync, readdirSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { race } from '../../dist/bench/race.js';
import { projectRoot } from '../../scripts/commands.mjs';
import { type Context, GiB, type Suite, type Table } from './suite.mjs';

export interface SuiteResult {
  name: string;
  title: string;
  seconds: number;
  tables: Table[];
  /** Versions, by peer. */
  peers: Record<string, string>;
  /** Reasons, by what was skipped. */
  skipped: Record<string, string>;
  /** Why the suite stopped early. */
  error?: string;
}

export interface RunOptions {
  quick: boolean;
  seed: string;
  /** Where suites keep their files. */
  scratchRoot: string;
  onTable(table: Table): void;
}

const SUITES = join(projectRoot, 'bench/suites');
const TMPFS = '/dev/shm';

export function suiteNames(): string[] {
  return readdirSync(SUITES).map((file) => basename(file, '.mts'));
}

export async function loadSuites(names: string[]): Promise<[string, Suite][]> {
  const load = async (name: string): Promise<[string, Suite]> => [
    name,
    (await import(join(SUITES, `${name}.mts`))).suite,
  ];
  return (await Promise.all(names.map(load))).sort(([, a], [, b]) => a.order - b.order);
}

/** tmpfs, so that no disk is measured. Containers often have only a sliver of it. */
export function chooseScratchRoot(quick: boolean): string {
  if (!existsSync(TMPFS)) return tmpdir();
  const { bavail, bsize } = statfsSync(TMPFS);
  return bavail * bsize >= (quick ? 2 : 8) * GiB ? TMPFS : tmpdir();
}

export async function runSuite(name: string, suite: Suite, options: RunOptions): Promise<SuiteResult> {
  const { quick, seed, scratchRoot, onTable } = options;
  const start = performance.now();
  const result: SuiteResult = { name, title: suite.title, seconds: 0, tables: [], peers: {}, skipped: {} };
  const scratch = mkdtempSync(join(scratchRoot, 'shardsmith-bench-'));
  // Files left on tmpfs would hold gigabytes of memory, so they also go when the run is interrupted.
  const removeScratch = () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  process.once('exit', removeScratch);
  const cleanups: (() => unknown)[] = [removeScratch, () => process.off('exit', removeScratch)];
  let draws = 0;
  const context: Context = {
    quick,
    scratch,
    race: (entrants, overrides) => race(entrants, { rounds: quick ? 6 : 14, roundMs: quick ? 1.5 : 2, ...overrides }),
    randomInt: (min, max) =>
      min + (createHash('sha256').update(`${seed} ${name} ${draws++}`).digest().readUInt32LE() % (max - min + 1)),
    ran: (peer, version) => Object.assign(result.peers, { [peer]: version }),
    skipped: (what, reason) => Object.assign(result.skipped, { [what]: reason }),
    defer: (cleanup) => cleanups.push(cleanup),
  };
  const noteFailure = (error: unknown) => {
    result.error ??= error instanceof Error ? error.stack : String(error);
  };
  try {
    for await (const table of suite.run(context)) {
      result.tables.push(table);
      onTable(table);
    }
  } catch (error) {
    noteFailure(error);
  }
  for (const cleanup of cleanups.reverse()) await Promise.resolve().then(cleanup).catch(noteFailure);
  result.seconds = (performance.now() - start) / 1000;
  return result;
}
