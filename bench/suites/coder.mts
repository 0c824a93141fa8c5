import { createCoder, listBackends } from 'shardsmith';
import { against, ISAL } from '../contenders/coder-goals.mjs';
import { jobLabel, jobsOf, raceJob, raceJobs } from '../contenders/field.mjs';
import type { Job } from '../contenders/job.mjs';
import { npmPeers } from '../contenders/npm.mjs';
import { ours, USER_LAYOUTS } from '../contenders/ours.mjs';
import { hadoop, isal, klauspost, memoryLimit } from '../contenders/programs.mjs';
import { type Context, KiB, MiB, type Row, type Suite, sizeLabel } from '../harness/suite.mjs';

const ENCODE = { operation: 'encode' } as const;
const CHECKSUM = { operation: 'checksum' } as const;
const CHECKS = [{ operation: 'verify' }, { operation: 'update' }] as const;
const OTHER_CODES = ['rs-vandermonde-10-4', 'rs-legacy-6-3', 'lrc-12-2-2', 'hhxor-10-4', 'xor-4-1'];
const NOTE = 'GB/s of data, on one thread.';

const decodes = (...losses: number[]) => losses.map((lost) => ({ operation: 'decode', lost }) as const);

function everyOperation(code: string, shardBytes: number): Job[] {
  const losses = new Set([1, Math.min(createCoder(code).parityShards, code.startsWith('lrc') ? 3 : Infinity)]);
  return jobsOf([ENCODE, CHECKSUM, ...decodes(...losses), ...CHECKS], [code], [shardBytes]);
}

function randomJobs({ quick, randomInt }: Context): Job[] {
  return Array.from({ length: quick ? 2 : 8 }, (_, index) => {
    const [k, m] = [randomInt(2, 32), randomInt(1, 8)];
    const action = [ENCODE, ...decodes(randomInt(1, Math.min(k, m))), CHECKSUM][index % 3]!;
    // Half are at a size that has a goal.
    const shardBytes = index % 2 ? Math.round(2 ** (randomInt(1000, 2000) / 100)) : 64 * KiB;
    return { ...action, code: `rs-${k}-${m}`, shardBytes };
  });
}

export const suite: Suite = {
  title: 'The coder',
  order: 10,
  async *run(context) {
    const { quick } = context;
    const hasGfni = listBackends().some((backend) => backend.includes('gfni'));
    const isalFromC = await isal(context);
    const fast = [ours(), ...(await memoryLimit(context)), ...isalFromC, ...(await klauspost(context))];
    const all = [...fast, ...(await npmPeers(context)), ...(await hadoop(context))];
    const table = async (title: string, jobs: Job[], contenders = all, note = '') => ({
      title,
      note: `${NOTE} ${note}`.trim(),
      rows: await raceJobs(context, contenders, jobs, hasGfni),
    });
    const sizes = [64 * KiB, MiB];
    const headline = quick ? ['rs-10-4'] : ['rs-10-4', 'rs-12-4'];

    yield await table('Encode', [
      ...jobsOf([ENCODE], headline, sizes),
      ...jobsOf([ENCODE], ['rs-4-2', 'rs-6-3', 'rs-17-3'], quick ? [64 * KiB] : sizes),
    ]);
    yield await table('Encode with checksums', jobsOf([CHECKSUM], quick ? headline : [...headline, 'rs-6-3'], sizes));
    yield await table(
      'Decode',
      quick
        ? jobsOf(decodes(1, 4), headline, [64 * KiB])
        : [...jobsOf(decodes(1, 2, 3, 4), ['rs-10-4'], sizes), ...jobsOf(decodes(3), ['rs-6-3'], sizes)],
    );
    yield await table(
      'Verify and update',
      jobsOf([...CHECKS], ['rs-10-4'], quick ? [64 * KiB] : sizes),
      fast,
      'An update counts the one shard that changes.',
    );
    yield await table('Shard sizes', [
      ...jobsOf([ENCODE], ['rs-10-4'], quick ? [4 * KiB] : [KiB, 4 * KiB, 16 * KiB, 256 * KiB, 4 * MiB, 16 * MiB]),
      ...jobsOf([ENCODE], ['rs-10-4'], quick ? [] : [1001, 100_003]),
      ...jobsOf([ENCODE], ['rs-10-4'], quick ? [100_003] : [100_003, MiB]).map((job) => ({ ...job, unaligned: true })),
    ]);
    yield await table(
      'Other codes',
      quick ? jobsOf([ENCODE], OTHER_CODES, [64 * KiB]) : OTHER_CODES.flatMap((code) => everyOperation(code, 64 * KiB)),
      fast,
      'The peers run XOR, or else Reed-Solomon with as many data and parity shards.',
    );
    yield await table('Random shapes', randomJobs(context), fast, 'Drawn anew for each run.');

    const repairs: Row[] = [];
    for (const shardBytes of sizes) {
      const job: Job = { operation: 'decode', lost: 1, code: 'lrc-12-2-2', shardBytes };
      const figures = await raceJob(context, [ours(), ...isalFromC], job);
      repairs.push({ label: sizeLabel(shardBytes), figures, goals: against(ISAL, 1.8, figures) });
    }
    yield {
      title: 'Local repair',
      note: `One lost shard of \`lrc-12-2-2\`, against one of ISA-L's 12+4. ${NOTE} Both count all 12 data shards.`,
      rows: repairs,
    };

    const layouts = Object.entries(USER_LAYOUTS).map(([name, layout]) => ours({ name, layouts: [layout] }));
    const byLayout: Row[] = [];
    for (const job of jobsOf([ENCODE], quick ? ['rs-12-4'] : ['rs-6-3', 'rs-12-4'], sizes))
      byLayout.push({ label: jobLabel(job), figures: await raceJob(context, layouts, job) });
    yield {
      title: 'Where the shards lie',
      note: `${NOTE} Our coder on shards from \`allocShards\`, from one \`Buffer.alloc\` each, and cut from one buffer.`,
      rows: byLayout,
    };
  },
};
