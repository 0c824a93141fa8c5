import { strict as assert } from 'node:assert';
import { allocShards, type Coder, createCoder } from 'shardsmith';
import { type Entrant, timed, timedAsync, US } from '../harness/suite.mjs';
import { type Contender, checkOutput, expectedStripe, GAPS, type Job, placement, poolShard } from './job.mjs';

/** Allocates the shards of a job. */
export type Layout = (count: number, job: Job) => Buffer[];

function layOut(
  block: Buffer,
  count: number,
  bytes: number,
  { offset, stride }: ReturnType<typeof placement>,
): Buffer[] {
  return Array.from({ length: count }, (_, index) => block.subarray(offset + index * stride).subarray(0, bytes));
}

/** The layouts that the peers get. The one that `allocShards` has comes from it, as a user's shards would. */
const RACE_LAYOUTS = GAPS.map(
  (gap): Layout =>
    (count, job) => {
      const place = placement(job, gap);
      const [first, second] = allocShards(2, job.shardBytes);
      if (second!.byteOffset - first!.byteOffset === place.stride) return allocShards(count, job.shardBytes);
      return layOut(allocShards(1, place.offset + count * place.stride)[0]!, count, job.shardBytes, place);
    },
);

/** The ways in which users come by their shards. */
export const USER_LAYOUTS = {
  allocShards: (count, { shardBytes }) => allocShards(count, shardBytes),
  'Buffer.alloc': (count, { shardBytes }) => Array.from({ length: count }, () => Buffer.alloc(shardBytes)),
  slices: (count, { shardBytes }) =>
    layOut(Buffer.alloc(count * shardBytes), count, shardBytes, { offset: 0, stride: shardBytes }),
} satisfies Record<string, Layout>;

export interface OurSettings {
  name?: string;
  backend?: string;
  /** Overrides the job's. */
  threads?: number;
  /** Default: those that the peers get. */
  layouts?: Layout[];
  async?: boolean;
}

export interface Call {
  sync(): unknown;
  async(): Promise<unknown>;
}

function bindCall(coder: Coder, job: Job, shards: Buffer[], checksums: Uint32Array): Call {
  const data = shards.slice(0, coder.dataShards);
  const parity = shards.slice(coder.dataShards);
  if (job.operation === 'encode')
    return { sync: () => coder.encodeSync(data, parity), async: () => coder.encode(data, parity) };
  if (job.operation === 'checksum')
    return {
      sync: () => coder.encodeSync(data, parity, { checksums }),
      async: () => coder.encode(data, parity, { checksums }),
    };

  coder.encodeSync(data, parity);
  if (job.operation === 'verify')
    return { sync: () => assert(coder.verifySync(shards)), async: async () => assert(await coder.verify(shards)) };
  if (job.operation === 'update') {
    const [before, after] = [data[0]!, allocShards(1, job.shardBytes)[0]!];
    after.set(poolShard(coder.totalShards, job.shardBytes));
    return {
      sync: () => coder.updateSync(0, before, after, parity),
      async: () => coder.update(0, before, after, parity),
    };
  }
  const outputs = shards.slice(0, job.lost).map((shard) => shard.fill(0));
  const wanted = [...outputs.keys()];
  const left = shards.map((shard, index) => (index < outputs.length ? null : shard));
  return { sync: () => coder.decodeSync(left, wanted, outputs), async: () => coder.decode(left, wanted, outputs) };
}

/** Sets the job up on buffers of its own, and checks the output of one call. */
export async function prepareCall(job: Job, layout: Layout, settings: OurSettings = {}): Promise<Call> {
  const coder = createCoder(job.code, { backend: settings.backend, threads: settings.threads ?? job.threads ?? 1 });
  const shards = layout(coder.totalShards, job).map((shard, index) => shard.fill(poolShard(index, job.shardBytes)));
  const checksums = new Uint32Array(coder.totalShards);
  const call = bindCall(coder, job, shards, checksums);
  await (settings.async ? call.async() : call.sync());
  const expected = expectedStripe(job.code, job);
  checkOutput(US, job, shards, expected);
  if (job.operation === 'checksum') checkOutput(US, job, [...checksums], expected);
  return call;
}

export function ours(settings: OurSettings = {}): Contender {
  const { name = US, layouts = RACE_LAYOUTS } = settings;
  return {
    async enter(job) {
      const entrants: Entrant[] = [];
      for (const layout of layouts) {
        const call = await prepareCall(job, layout, settings);
        entrants.push({ name, trial: settings.async ? timedAsync(call.async) : timed(call.sync) });
      }
      return entrants;
    },
  };
}
