import { strict as assert } from 'node:assert';
import { allocShards, createCoder } from 'shardsmith';
import { poolShard } from '../contenders/job.mjs';
import { percentile } from '../harness/latency.mjs';
import { atMost, type Context, type Row, type Suite, timed } from '../harness/suite.mjs';

const SHARD_BYTES = 64;
const CASES = [
  { code: 'rs-10-4', lost: 4, samples: 400, mostMicroseconds: 200 },
  { code: 'lrc-12-2-2', lost: 3, samples: 400 },
  { code: 'hhxor-10-4', lost: 4, samples: 200 },
  { code: 'rs-100-28', lost: 28, samples: 20 },
];

/** Lists of lost shards, all different, so that no plan for one is cached. */
function drawLosses({ randomInt }: Context, count: number, lost: number, totalShards: number): number[][] {
  const losses = new Map<string, number[]>();
  while (losses.size < count) {
    const shards = new Set<number>();
    while (shards.size < lost) shards.add(randomInt(0, totalShards - 1));
    losses.set(String([...shards]), [...shards]);
  }
  return [...losses.values()];
}

async function medianMicroseconds(jobs: (() => unknown)[]): Promise<number> {
  const seconds: number[] = [];
  for (const job of jobs) seconds.push(await timed(job)(1));
  return percentile(seconds, 50) * 1e6;
}

export const suite: Suite = {
  title: 'Planning',
  order: 35,
  async *run(context) {
    const rows: Row[] = [];
    for (const { code, lost, samples, mostMicroseconds } of CASES) {
      const coder = createCoder(code);
      const shards = allocShards(coder.totalShards, SHARD_BYTES).map((shard, i) =>
        shard.fill(poolShard(i, SHARD_BYTES)),
      );
      coder.encodeSync(shards.slice(0, coder.dataShards), shards.slice(coder.dataShards));
      const losses = drawLosses(context, 2 * samples, lost, coder.totalShards);
      const plans = losses.slice(0, samples).map((wanted) => () => coder.plan(wanted));
      const decodes = losses.slice(samples).map((wanted) => ({
        wanted,
        left: shards.map((shard, index) => (wanted.includes(index) ? null : shard)),
        outputs: allocShards(lost, SHARD_BYTES),
      }));
      const calls = decodes.map((call) => () => coder.decodeSync(call.left, call.wanted, call.outputs));
      const figures = {
        'new plan': await medianMicroseconds(plans),
        'first decode': await medianMicroseconds(calls),
        'repeated decode': await medianMicroseconds(Array(1000).fill(calls[0])),
      };
      for (const { wanted, outputs } of decodes)
        assert(
          outputs.every((output, i) => output.equals(shards[wanted[i]!]!)),
          `${code} rebuilt ${wanted} wrongly`,
        );
      const goals = mostMicroseconds ? [atMost(mostMicroseconds, figures['new plan'], ' µs')] : [];
      rows.push({ label: `${code}, ${lost} lost`, figures, goals });
    }
    yield {
      title: 'A loss that has not been seen before',
      note: `Median µs, over random losses. The decodes are of ${SHARD_BYTES}-byte shards, so they show only the fixed cost.`,
      rows,
    };
  },
};
