import { types } from 'node:util';
import { checkInteger } from '../base/arguments.js';
import { invalidArgument } from '../base/errors.js';
import type { Code } from '../codes/code.js';

export function checkCount<T>(argument: string, list: readonly T[], count: number): readonly T[] {
  if (!Array.isArray(list)) throw invalidArgument(argument, `an array of length ${count}`, list);
  if (list.length !== count) throw invalidArgument(`${argument}.length`, String(count), list.length);
  return list;
}

/** Returns a copy. */
export function checkShardIndexes(argument: string, indexes: readonly number[], { totalShards }: Code): number[] {
  if (!Array.isArray(indexes)) throw invalidArgument(argument, 'an array of shard indexes', indexes);
  const checked: number[] = [];
  for (let i = 0; i < indexes.length; i++) {
    const index: number = indexes[i];
    // The name is built only for a bad value: this runs in every decode.
    if (!Number.isInteger(index) || index < 0 || index >= totalShards) {
      checkInteger(`${argument}[${i}]`, index, 0, totalShards - 1);
    }
    if (checked.includes(index)) throw invalidArgument(argument, 'free of repeats', indexes);
    checked.push(index);
  }
  return checked;
}

function isDetached({ buffer }: Uint8Array): boolean {
  try {
    new Uint8Array(buffer, 0, 0); // Node 20 has no other way to tell.
    return false;
  } catch {
    return true;
  }
}

function checkShard(shards: readonly Uint8Array[], index: number): Uint8Array {
  const shard = shards[index];
  if (types.isUint8Array(shard) && (shard.length > 0 || !isDetached(shard))) return shard;
  throw invalidArgument(`shards[${index}]`, 'a Uint8Array or Buffer that is not detached', shard);
}

/** Checks a full set of shards, and returns a view of each unit. */
export function toUnits(shards: readonly Uint8Array[], { totalShards, parts }: Code): Uint8Array[] {
  const { length } = checkShard(checkCount('shards', shards, totalShards), 0);
  if (length % parts !== 0) throw invalidArgument("the shards' length", `a multiple of ${parts}`, length);
  const unitBytes = length / parts;
  const units: Uint8Array[] = [];
  for (let index = 0; index < totalShards; index++) {
    const shard = checkShard(shards, index);
    if (shard.length !== length) throw invalidArgument(`shards[${index}].length`, String(length), shard.length);
    if (parts === 1) units.push(shard);
    else for (let part = 0; part < parts; part++) units.push(shard.subarray(part * unitBytes, (part + 1) * unitBytes));
  }
  return units;
}
