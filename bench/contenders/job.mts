// What a coder is asked to do in a race, and what it must then have produced.
import { randomBytes } from 'node:crypto';
import { createCoder } from 'shardsmith';
import { type Entrant, MiB } from '../harness/suite.mjs';

/** `checksum` is `encode` with a CRC32C of every shard. `update` gives data shard 0 new bytes. */
export type Operation = 'encode' | 'checksum' | 'decode' | 'verify' | 'update';

export interface Job {
  operation: Operation;
  code: string;
  shardBytes: number;
  /** `decode` rebuilds this many shards, from shard 0 on. */
  lost?: number;
  /** Starts the shards at odd addresses. */
  unaligned?: boolean;
  /** Default: 1. */
  threads?: number;
}

export interface Contender {
  /** One entrant for each of its settings, each with its output checked. None, if it cannot do the job. */
  enter(job: Job): Promise<Entrant[]>;
}

const POOL_STEP = 4099;
/** Every contender takes its input from here: buffer i starts at byte `i * POOL_STEP`. */
export const POOL = randomBytes(20 * MiB);

export function poolShard(index: number, shardBytes: number): Buffer {
  return POOL.subarray(index * POOL_STEP, index * POOL_STEP + shardBytes);
}

/** A coder's speed can halve with the distance between its shards, so each tries these gaps: those that suit the peers best. */
export const GAPS = [256, 576, 5 * 4096 + 832, 17 * 4096 + 192];

/** Where shards lie in a block that starts at a cache line. */
export function placement({ shardBytes, unaligned }: Job, gap: number): { offset: number; stride: number } {
  const stride = Math.ceil(shardBytes / 64) * 64 + gap;
  return unaligned ? { offset: 1, stride: stride + 2 } : { offset: 0, stride };
}

export function shapeOf(code: string): { k: number; m: number } {
  const { dataShards, parityShards } = createCoder(code);
  return { k: dataShards, m: parityShards };
}

/** The code that a peer races: XOR, or else Cauchy Reed-Solomon with as many data and parity shards. */
export function peerCodeOf({ code }: Job): string {
  const { k, m } = shapeOf(code);
  return code.startsWith('xor') ? code : `rs-${k}-${m}`;
}

export interface Stripe {
  shards: Buffer[];
  checksums: Uint32Array;
}

/** The stripe as it must be after one call, by ISA-L's arithmetic. */
export function expectedStripe(code: string, { operation, shardBytes }: Job): Stripe {
  const coder = createCoder(code, { backend: 'isal' });
  const data = Array.from({ length: coder.dataShards }, (_, index) => poolShard(index, shardBytes));
  if (operation === 'update') data[0] = poolShard(coder.totalShards, shardBytes);
  const parity = Array.from({ length: coder.parityShards }, () => Buffer.alloc(shardBytes));
  const checksums = new Uint32Array(coder.totalShards);
  coder.encodeSync(data, parity, { checksums });
  return { shards: [...data, ...parity], checksums };
}

/** Throws unless the shards, or their checksums, are the expected ones. An update answers only for the parity. */
export function checkOutput(name: string, job: Job, got: Buffer[] | number[], expected: Stripe): void {
  const first = job.operation === 'update' ? 1 : 0;
  for (let index = first; index < expected.shards.length; index++) {
    const shard = got[index];
    const isRight =
      typeof shard === 'number' ? shard === expected.checksums[index] : shard?.equals(expected.shards[index]!);
    if (!isRight) throw new Error(`${name} got shard ${index} wrong in ${JSON.stringify(job)}`);
  }
}
