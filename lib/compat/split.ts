// Split and Join, as klauspost/reedsolomon pads and cuts.
import { checkBytes, checkInteger } from '../base/arguments.js';
import { invalidArgument, ShardsmithError } from '../base/errors.js';
import { isPresent, type ShardsWithGaps } from '../coder/decoding.js';
import { Coder, resolveCode } from '../coder/index.js';
import { type Code, range } from '../codes/code.js';

function codeOf(code: Coder | string): Code {
  return resolveCode(code instanceof Coder ? code.name : code).code;
}

/**
 * Copies `bytes` into the shards of a coder or a spec: each data shard is one run of the bytes, with zeros after their
 * end. The parity shards follow, as zeros for `encode` to fill. Keep `bytes.length` for `join`: no shard records it.
 */
export function split(bytes: Uint8Array, code: Coder | string): Buffer[] {
  const { dataShards, totalShards, parts } = codeOf(code);
  if (checkBytes('bytes', bytes).length === 0) throw invalidArgument('bytes', 'at least one byte', bytes);
  const shardBytes = Math.ceil(bytes.length / (dataShards * parts)) * parts;
  return range(0, totalShards).map((index) => {
    const run = bytes.subarray(index * shardBytes, (index + 1) * shardBytes);
    const shard = Buffer.allocUnsafeSlow(shardBytes).fill(0, run.length);
    shard.set(run);
    return shard;
  });
}

/** The first `length` bytes of the data shards, end to end. It does not decode: rebuild missing data shards first. */
export function join(shards: ShardsWithGaps, code: Coder | string, length: number): Buffer {
  const { dataShards } = codeOf(code);
  checkInteger('length', length);
  if (!Array.isArray(shards) || shards.length < dataShards) {
    throw invalidArgument('shards', `an array of ${dataShards} shards or more`, shards);
  }
  // A short shard would shift all the bytes after it, so every shard at hand is a witness to the length.
  const first = shards.findIndex(isPresent);
  for (const [index, shard] of shards.entries()) {
    if (isPresent(shard) && checkBytes(`shards[${index}]`, shard).length !== shards[first].length) {
      throw invalidArgument(`shards[${index}].length`, `${shards[first].length}, like shards[${first}]`, shard.length);
    }
  }
  const runs: Uint8Array[] = [];
  let held = 0;
  for (let index = 0; index < dataShards && held < length; index++) {
    const shard = shards[index];
    if (!isPresent(shard)) {
      const message = `data shard ${index} is missing: rebuild it with decode before you join`;
      throw new ShardsmithError('ERR_UNRECOVERABLE', message, { missing: [index] });
    }
    runs.push(shard);
    held += shard.length;
  }
  if (held < length) throw invalidArgument('length', `at most the ${held} bytes that the data shards hold`, length);
  return Buffer.concat(runs, length);
}
