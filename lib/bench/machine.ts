import { randomFillSync } from 'node:crypto';
import { availableParallelism, cpus } from 'node:os';
import { copyBytes } from '../base/buffers.js';
import { ShardsmithError } from '../base/errors.js';
import { type Coder, createCoder, resolveCode } from '../coder/index.js';
import { allocShards, isalVersion, listBackends } from '../native/index.js';
import { gigabytesPerSecond, race, timed } from './race.js';

const SHARD_SIZES = [64 * 1024, 1024 * 1024];
const RACE = { rounds: 20, roundMs: 4 };

export interface MachineSpeed {
  operation: string;
  shardBytes: number;
  /** GB/s of data on one thread: of each backend, and of `memcpy` over as many bytes as the operation touches. */
  gigabytesPerSecond: Record<string, number>;
}

export interface MachineReport {
  cpu: string;
  cores: number;
  node: string;
  isalVersion: string;
  code: string;
  speeds: MachineSpeed[];
}

interface Operation {
  name: string;
  /** The shards that it writes, and how many it touches in all. */
  outputs: Buffer[];
  shardsTouched: number;
  run(coder: Coder): void;
}

function operationsOn(shards: Buffer[], reference: Coder): Operation[] {
  const data = shards.slice(0, reference.dataShards);
  const parity = shards.slice(reference.dataShards);
  const checksums = new Uint32Array(shards.length);
  for (const shard of data) randomFillSync(shard);
  reference.encodeSync(data, parity);
  const encoding = { outputs: parity, shardsTouched: shards.length };
  const { tolerance } = resolveCode(reference.name).code;
  const decodes = [...new Set([1, tolerance])].map((lost): Operation => {
    const outputs = shards.slice(0, lost);
    const wanted = [...outputs.keys()];
    const left = shards.map((shard, index) => (index < lost ? null : shard));
    const shardsTouched = reference.plan(wanted).cost + lost;
    return {
      name: `decode ${lost} lost`,
      outputs,
      shardsTouched,
      run: (coder) => coder.decodeSync(left, wanted, outputs),
    };
  });
  return [
    { name: 'encode', ...encoding, run: (coder) => coder.encodeSync(data, parity) },
    { name: 'encode + CRC32C', ...encoding, run: (coder) => coder.encodeSync(data, parity, { checksums }) },
    ...decodes,
  ];
}

/** Has the coder write outputs that were right a moment ago, and throws if they have changed. */
function checkOutputs({ name, outputs, run }: Operation, coder: Coder): void {
  const expected = Buffer.concat(outputs);
  for (const output of outputs) output.fill(0);
  run(coder);
  if (!expected.equals(Buffer.concat(outputs))) {
    const { backend } = coder;
    throw new ShardsmithError('ERR_CORRUPT', `the ${backend} backend gave wrong bytes in ${name}`, { backend });
  }
}

/** Races this CPU's backends against each other and against `memcpy`, for a few seconds. */
export async function benchmarkMachine(spec: string): Promise<MachineReport> {
  const coders = listBackends().map((backend) => createCoder(spec, { backend, threads: 1 }));
  const reference = createCoder(spec, { backend: 'isal' });
  const speeds: MachineSpeed[] = [];
  for (const shardBytes of SHARD_SIZES) {
    for (const operation of operationsOn(allocShards(reference.totalShards, shardBytes), reference)) {
      for (const coder of coders) checkOutputs(operation, coder);
      const half = (operation.shardsTouched * shardBytes) / 2;
      const [source, copy] = [Buffer.alloc(half, 1), Buffer.alloc(half, 2)];
      const entrants = [
        ...coders.map((coder) => ({ name: coder.backend, trial: timed(() => operation.run(coder)) })),
        { name: 'memcpy', trial: timed(() => copyBytes(source, copy)) },
      ];
      const figures = gigabytesPerSecond(reference.dataShards * shardBytes, await race(entrants, RACE));
      speeds.push({ operation: operation.name, shardBytes, gigabytesPerSecond: figures });
    }
  }
  const cpu = cpus()[0]?.model ?? process.arch;
  return { cpu, cores: availableParallelism(), node: process.version, isalVersion, code: reference.name, speeds };
}
