import { basename } from 'node:path';
import type { PassOptions } from '../repair/pacer.js';
import { coderOf, describeGroup } from '../stripe/group.js';
import { checkSetName } from '../stripe/shard-names.js';
import { ShardSet, type WriteOptions, type WriteResult } from '../stripe/shard-set.js';
import { holdErrors, type InputSource, openInput } from './input.js';
import { type LocationOptions, type Locations, openDestinations } from './locations.js';
import { checkFileOptions } from './options.js';
import { inheritedPermissions } from './permissions.js';

/** Options of `encodeFile`. */
export interface EncodeFileOptions extends WriteOptions, LocationOptions, Pick<PassOptions, 'onProgress'> {}

/**
 * Encodes a file or stream into shards named `NAME.00.shard` and so on, dealt to the destinations in turn.
 * NAME is the file's own unless you give one. Resolves once the shards are durable.
 */
export async function encodeFile(
  source: InputSource,
  destinations: Locations,
  options: EncodeFileOptions = {},
): Promise<WriteResult> {
  holdErrors(source);
  checkFileOptions(options);
  const input = await openInput(source, options.signal);
  try {
    // Refuse bad options before any directory is made.
    const name = checkSetName(options.name ?? (typeof source === 'string' ? basename(source) : 'data'));
    coderOf(describeGroup(options), options);
    const permissions = input.mode === undefined ? undefined : inheritedPermissions(input.mode);
    const targets = await openDestinations(destinations, options);
    const set = new ShardSet(targets, { ...options, name, permissions, expectedLength: input.size });
    return await set.write((writer) =>
      input.pour(writer, () => options.onProgress?.({ bytes: writer.length, totalBytes: input.size })),
    );
  } finally {
    await input.close();
  }
}
