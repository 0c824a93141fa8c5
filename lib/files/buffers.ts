import { constants } from 'node:buffer';
import { checkBytes, checkOptions } from '../base/arguments.js';
import { totalBytes } from '../base/buffers.js';
import { type CallOptions, checkWaitOptions } from '../base/clock.js';
import { invalidArgument, ShardsmithError } from '../base/errors.js';
import type { CoderOptions } from '../coder/index.js';
import { allShards } from '../format/layout.js';
import { findGroup } from '../stripe/find-group.js';
import { describeGroup, type GroupOptions } from '../stripe/group.js';
import { GroupWriter } from '../stripe/group-writer.js';
import { readerOf } from '../stripe/open-reader.js';
import { MemoryTarget } from '../targets/memory.js';

/** Options of `encodeBuffer` and `decodeBuffer`. */
export interface BufferOptions extends CoderOptions, CallOptions {}

/** Encodes bytes into self-describing shards, in index order. They have the same format as shard files. */
export async function encodeBuffer(bytes: Uint8Array, options: GroupOptions & BufferOptions = {}): Promise<Buffer[]> {
  checkBytes('bytes', bytes);
  const group = describeGroup(checkOptions(options));
  const target = new MemoryTarget();
  const places = allShards(group).map((shard) => ({ target, name: String(shard) }));
  const writer = new GroupWriter(group, places, { ...options, expectedLength: bytes.length });
  try {
    await writer.write(bytes);
    const [failure] = (await writer.seal()).failures;
    if (failure) throw failure.error;
  } catch (error) {
    await writer.abort();
    throw error;
  }
  return places.map(({ name }) => target.shards.get(name) as Buffer);
}

/** The bytes that `encodeBuffer` was given, from enough of its shards in any order. Gaps in the list are ignored. */
export async function decodeBuffer(
  shards: readonly (Uint8Array | null | undefined)[],
  options: BufferOptions = {},
): Promise<Buffer> {
  checkWaitOptions(options);
  if (!Array.isArray(shards)) throw invalidArgument('shards', 'an array of Uint8Arrays', shards);
  const target = new MemoryTarget();
  shards.forEach((shard, i) => {
    if (shard !== null && shard !== undefined) target.shards.set(`shards[${i}]`, checkBytes(`shards[${i}]`, shard));
  });
  const finding = await findGroup([{ target, names: [...target.shards.keys()] }], { ...options, waitForAll: true });
  const reader = readerOf(finding, { ...options, hedge: false });
  try {
    if (reader.length > constants.MAX_LENGTH)
      throw invalidArgument('the length', 'what a Buffer can hold', reader.length);
    if (reader.length > totalBytes([...target.shards.values()])) {
      const { length, missingShards: missing } = reader;
      const message = `these shards are too few or too short for ${length} bytes; missing shards: ${missing.join(', ') || 'none'}`;
      throw new ShardsmithError('ERR_UNRECOVERABLE', message, { length, missing, shards: missing });
    }
    const bytes = Buffer.allocUnsafeSlow(reader.length);
    await reader.read(bytes);
    return bytes;
  } finally {
    await reader.close();
  }
}
