import { constants } from 'node:buffer';
import { checkInteger } from '../base/arguments.js';
import { ShardsmithError } from '../base/errors.js';
import { addon } from './addon.js';
import { Place } from './runs.js';

const LINE_BYTES = 64;
const PAGE_BYTES = 4096;
const MOST_SHARDS = 65_536;
// Shards that start at the same place in a page compete for one set of the L1 cache. An odd number of lines
// between their starts spreads them over all the sets.
const STAGGER_BYTES = 9 * LINE_BYTES;
// Several blocks, so that only a single shard is bounded by the longest typed array.
const BLOCK_BYTES = 2 ** 30;

function strideFor(shardBytes: number): number {
  if (shardBytes < PAGE_BYTES) return (Math.ceil(shardBytes / LINE_BYTES) | 1) * LINE_BYTES;
  return Math.ceil((shardBytes - STAGGER_BYTES) / PAGE_BYTES) * PAGE_BYTES + STAGGER_BYTES;
}

function allocShared(bytes: number): SharedArrayBuffer {
  try {
    return new SharedArrayBuffer(bytes);
  } catch (cause) {
    throw new ShardsmithError('ERR_NO_SPACE', `cannot allocate ${bytes} bytes of memory`, { bytes }, { cause });
  }
}

function allocBlock(count: number, shardBytes: number, stride: number): Buffer[] {
  const blockBytes = (count - 1) * stride + shardBytes;
  const memory = allocShared(blockBytes + LINE_BYTES);
  const start = addon.bytesToAlignment(new Uint8Array(memory, 0, 1));
  const block = { bytes: new Uint8Array(memory, start, blockBytes), shardBytes, stride };
  return Array.from({ length: count }, (_, index) => {
    const shard = Buffer.from(memory, start + index * stride, shardBytes);
    Place.record(shard, block, index);
    return shard;
  });
}

/**
 * Allocates zeroed shards that code at full speed: 64-byte aligned, and spaced so that they do not compete for the
 * cache. They are views of a `SharedArrayBuffer`, so async calls on them run off the JavaScript thread.
 */
export function allocShards(count: number, shardBytes: number): Buffer[] {
  checkInteger('count', count, 0, MOST_SHARDS);
  checkInteger('shardBytes', shardBytes, 0, Math.min(constants.MAX_LENGTH, 2 ** 40));
  const stride = strideFor(shardBytes);
  const perBlock = Math.max(1, Math.floor(BLOCK_BYTES / stride));
  const shards: Buffer[] = [];
  while (shards.length < count)
    shards.push(...allocBlock(Math.min(perBlock, count - shards.length), shardBytes, stride));
  return shards;
}
