import { availableParallelism } from 'node:os';
import { memoryOf, twoThreadGoal } from '../contenders/coder-goals.mjs';
import { jobLabel, jobsOf, raceJob } from '../contenders/field.mjs';
import type { Job } from '../contenders/job.mjs';
import { type Call, ours, prepareCall, USER_LAYOUTS } from '../contenders/ours.mjs';
import { klauspost, memoryLimit } from '../contenders/programs.mjs';
import { longestPauseMs, percentile } from '../harness/latency.mjs';
import {
  atMost,
  type Context,
  gigabytesPerSecond,
  KiB,
  MiB,
  type Row,
  type Suite,
  sizeLabel,
  type Table,
  timed,
  timedAsync,
} from '../harness/suite.mjs';

const LAYOUTS = ['allocShards', 'Buffer.alloc'] as const;
type Layout = (typeof LAYOUTS)[number];

const CALLS_AT_ONCE = 16;
const encodes = (sizes: number[]) => jobsOf([{ operation: 'encode' }], ['rs-10-4'], sizes);

async function oneCall(context: Context): Promise<Table> {
  const contenders = [
    ...LAYOUTS.flatMap((layout) => {
      const layouts = [USER_LAYOUTS[layout]];
      return [
        ours({ name: `1 thread, ${layout}`, layouts, threads: 1 }),
        ours({ name: `async, ${layout}`, layouts, async: true }),
      ];
    }),
    ours({ name: 'sync, allocShards', layouts: [USER_LAYOUTS.allocShards] }),
    ...(await klauspost(context)),
    ...(await memoryLimit(context, 2)),
  ];
  const rows: Row[] = [];
  for (const job of encodes(context.quick ? [4 * KiB, 4 * MiB] : [4 * KiB, 64 * KiB, MiB, 4 * MiB, 16 * MiB])) {
    const figures = await raceJob(context, contenders, { ...job, threads: 2 });
    const goals = (job.shardBytes >= 4 * MiB ? LAYOUTS : []).map((layout) =>
      twoThreadGoal(layout, figures[`async, ${layout}`]!, figures[`1 thread, ${layout}`]!, memoryOf(figures)),
    );
    rows.push({ label: jobLabel(job), figures, goals });
  }
  return {
    title: 'One call on two threads',
    note: 'GB/s of data. Each call ends before the next starts. The "1 thread" columns are sync calls.',
    rows,
  };
}

async function manyCalls(job: Job, layout: Layout): Promise<Call[]> {
  const calls: Call[] = [];
  while (calls.length < CALLS_AT_ONCE)
    calls.push(await prepareCall(job, USER_LAYOUTS[layout], { threads: 2, async: true }));
  return calls;
}

const allAtOnce = (calls: Call[]) => () => Promise.all(calls.map((call) => call.async()));

async function manyAtOnce(context: Context): Promise<Table> {
  const rows: Row[] = [];
  for (const job of encodes(context.quick ? [64 * KiB] : [4 * KiB, 64 * KiB, MiB])) {
    const entrants = [];
    for (const layout of LAYOUTS) {
      const calls = await manyCalls(job, layout);
      entrants.push(
        { name: 'sync, in turn', trial: timed(() => calls.map((call) => call.sync())) },
        { name: `async, ${layout}`, trial: timedAsync(allAtOnce(calls)) },
      );
    }
    const figures = gigabytesPerSecond(CALLS_AT_ONCE * 10 * job.shardBytes, await context.race(entrants));
    rows.push({ label: jobLabel(job), figures });
  }
  return {
    title: 'Many calls at once',
    note: `GB/s of data, on two threads: ${CALLS_AT_ONCE} calls, each on shards of its own.`,
    rows,
  };
}

async function eventLoop({ quick }: Context): Promise<Table> {
  const [large, small] = encodes(quick ? [4 * MiB, 256 * KiB] : [16 * MiB, MiB]) as [Job, Job];
  const rows: Row[] = [];
  for (const layout of LAYOUTS) {
    const call = await prepareCall(large, USER_LAYOUTS[layout], { threads: 2, async: true });
    for (const [what, work] of [
      [`one call of ${sizeLabel(large.shardBytes)}`, call.async],
      [`${CALLS_AT_ONCE} calls of ${sizeLabel(small.shardBytes)}`, allAtOnce(await manyCalls(small, layout))],
    ] as const) {
      const pauses: number[] = [];
      while (pauses.length < 21) pauses.push(await longestPauseMs(work));
      const figures = { median: percentile(pauses, 50), worst: percentile(pauses, 100) };
      rows.push({ label: `${what}, ${layout}`, figures, goals: [atMost(5, figures.median, ' ms at the median')] });
    }
  }
  return {
    title: 'Event-loop delay',
    note: 'The longest wait between two ticks of a 1 ms timer while `rs-10-4` encodes, in ms, over 21 runs.',
    rows,
  };
}

export const suite: Suite = {
  title: 'Async calls and threads',
  order: 30,
  async *run(context) {
    if (availableParallelism() < 2) return context.skipped('The races on two threads', 'this machine has one core');
    yield await oneCall(context);
    yield await manyAtOnce(context);
    yield await eventLoop(context);
  },
};
