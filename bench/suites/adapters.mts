import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import * as ourRonomon from 'shardsmith/compat/ronomon';
import * as ourWasm from 'shardsmith/compat/wasm';
import { isInstalled, projectRoot, run } from '../../scripts/commands.mjs';
import { against, RONOMON, WASM } from '../contenders/coder-goals.mjs';
import { jobLabel, jobsOf, raceJob } from '../contenders/field.mjs';
import { loadNpmPeers, ronomonDriver, wasmDriver } from '../contenders/npm.mjs';
import type { Report } from '../harness/report.mjs';
import { type Context, KiB, MiB, type Row, type Suite, type Table, US } from '../harness/suite.mjs';

/** The drop-ins use every core and, like the originals, have no option for it. So the race gets only one. */
function runOnOneCore({ quick }: Context): Table[] {
  const core = /^Cpus_allowed_list:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'))![1]!;
  const bench = [
    ...process.execArgv,
    join(projectRoot, 'bench/main.mts'),
    'adapters',
    '--json',
    ...(quick ? ['--quick'] : []),
  ];
  const report: Report = JSON.parse(run('taskset', ['-c', core, process.execPath, ...bench]));
  return report.suites[0]!.tables;
}

export const suite: Suite = {
  title: 'The drop-in adapters',
  order: 40,
  async *run(context) {
    const peers = await loadNpmPeers(context);
    if (!peers) return;
    if (availableParallelism() > 1) {
      if (isInstalled('taskset')) yield* runOnOneCore(context);
      else context.skipped('The adapters', 'an equal race needs `taskset`');
      return;
    }
    const races = [
      [RONOMON, 2, [ronomonDriver(US, ourRonomon, peers.ronomon), ronomonDriver(RONOMON, peers.ronomon)]],
      [WASM, 10, [wasmDriver(US, ourWasm), wasmDriver(WASM, peers.wasm)]],
    ] as const;
    const jobs = jobsOf(
      [{ operation: 'encode' }, { operation: 'decode', lost: 4 }],
      ['rs-10-4'],
      context.quick ? [64 * KiB] : [4 * KiB, 64 * KiB, MiB],
    );
    for (const [peer, bar, contenders] of races) {
      const rows: Row[] = [];
      for (const job of jobs) {
        const figures = await raceJob(context, [...contenders], job);
        const goals = job.shardBytes >= 64 * KiB ? against(peer, bar, figures) : [];
        rows.push({ label: jobLabel({ ...job, code: '10+4' }), figures, goals });
      }
      yield {
        title: `\`shardsmith/compat/${peer}\``,
        note: 'GB/s of data, in a process that has one core. The same calls give the same bytes.',
        rows,
      };
    }
  },
};
