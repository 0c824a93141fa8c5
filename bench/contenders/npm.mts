// The npm peers. Each is driven through its own API, which our drop-ins share, so one driver serves both.

import { strict as assert } from 'node:assert';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { cut } from '../harness/inputs.mjs';
import { PEER_SOURCES } from '../harness/paths.mjs';
import { type Context, MiB, timed, timedAsync, timedWithSteps } from '../harness/suite.mjs';
import { RONOMON, WASM } from './coder-goals.mjs';
import { INSTALLERS } from './install.mjs';
import { type Contender, checkOutput, expectedStripe, type Job, peerCodeOf, poolShard, shapeOf } from './job.mjs';

export interface Ronomon {
  MAX_K: number;
  MAX_M: number;
  create(k: number, m: number): Buffer;
  encode(
    context: Buffer,
    sources: number,
    targets: number,
    ...ranges: [Buffer, number, number, Buffer, number, number, (error?: Error) => void]
  ): void;
}

interface WasmInstance {
  encode(shards: Uint8Array, k: number, m: number): number;
  reconstruct(shards: Uint8Array, k: number, m: number, available: boolean[]): number;
}

export interface Wasm {
  ReedSolomonErasure: { fromBytes(bytes: Uint8Array): WasmInstance };
}

const PACKAGES = { [RONOMON]: '@ronomon/reed-solomon', [WASM]: '@subspace/reed-solomon-erasure.wasm' };
const requirePeer = createRequire(`${PEER_SOURCES}/`);

/** Installs the packages on first use. Where they cannot be built, they are skipped. */
export async function loadNpmPeers(context: Context): Promise<{ ronomon: Ronomon; wasm: Wasm } | undefined> {
  try {
    if (!existsSync(join(PEER_SOURCES, 'node_modules', PACKAGES[RONOMON], 'binding.node'))) await INSTALLERS.npm();
  } catch (error) {
    const reason = `${(error as Error).message.split('\n')[0]}; \`npm run bench:peers -- npm\` shows why`;
    for (const peer of Object.keys(PACKAGES)) context.skipped(peer, reason);
    return undefined;
  }
  for (const [peer, name] of Object.entries(PACKAGES))
    context.ran(peer, `${name} ${requirePeer(`${name}/package.json`).version}`);
  return { ronomon: requirePeer(PACKAGES[RONOMON]), wasm: requirePeer(PACKAGES[WASM]) };
}

/** Both APIs take the shards end to end, and only encode and decode. */
function packedStripe(job: Job) {
  if (job.unaligned || job.shardBytes > MiB || !['encode', 'decode'].includes(job.operation)) return undefined;
  const { k, m } = shapeOf(peerCodeOf(job));
  const block = Buffer.concat(Array.from({ length: k + m }, (_, index) => poolShard(index, job.shardBytes)));
  return { k, m, block, shards: cut(block, job.shardBytes) };
}

/** `reference` is the real package: its parity is a format of its own, which a drop-in must match. */
export function ronomonDriver(name: string, api: Ronomon, reference = api): Contender {
  return {
    async enter(job) {
      const stripe = packedStripe(job);
      if (!stripe || stripe.k > api.MAX_K || stripe.m > api.MAX_M || job.shardBytes % 8 !== 0) return [];
      const { k, m, block, shards } = stripe;
      const dataBytes = k * job.shardBytes;
      const rebuilder = (library: Ronomon, first: number, count: number) => {
        const [context, encode] = [library.create(k, m), promisify(library.encode)];
        const targets = (2 ** count - 1) * 2 ** first;
        const sources = 2 ** (k + m) - 1 - targets;
        return () => encode(context, sources, targets, block, 0, dataBytes, block, dataBytes, m * job.shardBytes);
      };
      await rebuilder(reference, k, m)();
      const whole = Buffer.from(block);
      const wipeAndRebuild = async (first: number, count: number) => {
        for (const shard of shards.slice(first, first + count)) shard.fill(0);
        const call = rebuilder(api, first, count);
        await call();
        assert(block.equals(whole), `${name} got ${JSON.stringify(job)} wrong`);
        return call;
      };
      // Getting the data back shows that the parity is right.
      const decode = await wipeAndRebuild(0, job.lost ?? Math.min(k, m));
      return [{ name, trial: timedAsync(job.operation === 'decode' ? decode : await wipeAndRebuild(k, m)) }];
    },
  };
}

export function wasmDriver(name: string, api: Wasm): Contender {
  const module = readFileSync(requirePeer.resolve(`${PACKAGES[WASM]}/dist/reed_solomon_erasure_bg.wasm`));
  const instance = api.ReedSolomonErasure.fromBytes(module);
  return {
    async enter(job) {
      const stripe = packedStripe(job);
      if (!stripe) return [];
      const { k, m, block, shards } = stripe;
      const encode = (coder = instance) => assert.equal(coder.encode(block, k, m), 0);
      encode();
      let trial = timed(encode);
      if (job.operation === 'decode') {
        const available = shards.map((_, index) => index >= job.lost!);
        // The package can decode only once per instance. Making one, and growing its memory, is left untimed.
        let fresh = instance;
        const before = () => {
          fresh = api.ReedSolomonErasure.fromBytes(module);
          encode(fresh);
          for (const shard of shards.slice(0, job.lost)) shard.fill(0);
        };
        trial = timedWithSteps(() => assert.equal(fresh.reconstruct(block, k, m, available), 0), { before });
        await trial(1);
      }
      checkOutput(name, job, shards, expectedStripe(`rs-vandermonde-${k}-${m}`, job));
      return [{ name, trial, mostRounds: 6 }];
    },
  };
}

export async function npmPeers(context: Context): Promise<Contender[]> {
  const peers = await loadNpmPeers(context);
  return peers ? [ronomonDriver(RONOMON, peers.ronomon), wasmDriver(WASM, peers.wasm)] : [];
}
