import { listBackends } from 'shardsmith';
import { jobsOf, raceJobs } from '../contenders/field.mjs';
import { ours } from '../contenders/ours.mjs';
import { isal, klauspost, memoryLimit } from '../contenders/programs.mjs';
import { KiB, MiB, type Suite } from '../harness/suite.mjs';

export const suite: Suite = {
  title: 'CPUs without GFNI',
  order: 20,
  async *run(context) {
    if (!listBackends().includes('avx2')) return context.skipped('The AVX2 race', 'this CPU has no AVX2');
    const contenders = [
      ours({ backend: 'avx2' }),
      ...(await memoryLimit(context)),
      ...(await isal(context, ['avx2'])),
      ...(await klauspost(context, ['avx2'])),
    ];
    const sizes = context.quick ? [64 * KiB] : [64 * KiB, MiB];
    const jobs = [
      ...jobsOf([{ operation: 'encode' }, { operation: 'checksum' }], ['rs-10-4', 'rs-12-4'], sizes),
      ...jobsOf([{ operation: 'encode' }], context.quick ? ['rs-6-3'] : ['rs-4-2', 'rs-6-3', 'rs-17-3'], sizes),
      ...jobsOf([{ operation: 'decode', lost: 4 }], ['rs-10-4'], sizes),
    ];
    yield {
      title: 'AVX2 only',
      note:
        "GB/s of data, on one thread. Our `avx2` backend against ISA-L's AVX2 routine and klauspost's, with GFNI and " +
        'AVX-512 turned off. It shows what a CPU without them gets; it is not the best that the peers can do on this one.',
      rows: await raceJobs(context, contenders, jobs, false),
    };
  },
};
