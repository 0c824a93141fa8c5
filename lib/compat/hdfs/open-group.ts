import { checkFlag, checkInteger } from '../../base/arguments.js';
import { checkWaitOptions, withDeadline } from '../../base/clock.js';
import { hasCode, ShardsmithError } from '../../base/errors.js';
import { allShards, MAX_SPAN_BYTES, roundUp, shardContentBytes } from '../../format/layout.js';
import type { PassOptions } from '../../repair/pacer.js';
import type { ReadableGroup } from '../../stripe/stripe-fetcher.js';
import { StripedReader } from '../../stripe/striped-reader.js';
import { type BlockCopy, commonChecksumming, inspectCopy } from './block-copy.js';
import { BlockSource } from './block-source.js';
import { type FindOptions, type FoundBlocks, findBlocks } from './find-blocks.js';
import {
  attestedLengths,
  type BlockSize,
  checkGivenLength,
  groupOffset,
  type Lengths,
  lengthNeeded,
  lengthsFitting,
  type UnprovenCut,
} from './group-length.js';
import { type Checksumming, checksumOf } from './meta.js';
import { contradiction, type Policy, resolvePolicy } from './policy.js';

// Damage costs a whole span, so a small block gets small ones.
const LEAST_SPANS_PER_BLOCK = 64;

/** Which group to read, and how. */
export interface BlockGroupOptions extends FindOptions, PassOptions {
  /** The file's erasure coding policy, such as `RS-6-3-1024k`. The block files do not record it. */
  policy: string;
  /** The group's bytes. It is needed only where the files leave it open, and is checked against them. */
  length?: number;
  /** Use blocks that have no checksums even where no spare block can vouch for them. */
  acceptUnchecked?: boolean;
}

/** A group whose length is settled. Its bytes have not been checked yet. */
export interface BlockGroup extends Policy {
  found: FoundBlocks;
  /** All that may be of the current generation. */
  copies: BlockCopy[];
  checksumming: Checksumming;
  length: number;
  /** The lengths that checksums allow, if there are several. Then `length` was given, or is from unchecked sizes. */
  openLengths?: Lengths;
  unprovenCut?: UnprovenCut;
}

type UnsizedGroup = Omit<BlockGroup, 'length'>;

export async function openGroup(directory: string, options: BlockGroupOptions): Promise<BlockGroup> {
  checkWaitOptions(options);
  checkFlag('acceptUnchecked', options.acceptUnchecked ?? false);
  const policy = resolvePolicy(options.policy, options);
  const given = options.length === undefined ? undefined : checkInteger('length', options.length, 1);
  const found = await findBlocks(directory, options);
  const copies: BlockCopy[] = [];
  for (const place of found.current) {
    if (place.index >= policy.layout.totalShards) {
      throw contradiction(
        policy,
        `it has ${policy.layout.totalShards} blocks, but ${place.path} has index ${place.index}`,
      );
    }
    copies.push(await withDeadline(inspectCopy(place), `reading ${place.path}`, options));
  }

  const checksumming = commonChecksumming(copies);
  const { chunkBytes } = checksumming;
  if (policy.layout.cellBytes % chunkBytes !== 0) {
    throw contradiction(policy, `its cells are not a whole number of checksum chunks of ${chunkBytes} bytes`);
  }
  const longest = Math.max(1, ...copies.map(({ size = 0 }) => size));
  const spanBytes = roundUp(Math.min(MAX_SPAN_BYTES, longest / LEAST_SPANS_PER_BLOCK), chunkBytes);
  const { lengths, unprovenCut } = attestedLengths(policy, copies, given);
  const group = { ...policy, layout: { ...policy.layout, spanBytes }, found, copies, checksumming, unprovenCut };
  if (lengths.min === lengths.max) return { ...group, length: checkGivenLength(given ?? lengths.min, lengths, policy) };
  return { ...group, ...(await settleLength(group, lengths, given, options)) };
}

/** A group for the reader, with the first of `sources` for each block. */
export function readable(
  { layout, coder, length }: Pick<BlockGroup, 'layout' | 'coder' | 'length'>,
  sources: readonly BlockSource[],
): ReadableGroup {
  const sourceOf = (index: number) => sources.find(({ copy }) => copy.index === index)?.withStandIns;
  return { layout, coder, length, sources: allShards(layout).map(sourceOf) };
}

/** The copies that can be read. Without checksums, one of the wrong size cannot be trusted anywhere. */
export function sourcesOf({ copies, layout, length }: BlockGroup): BlockSource[] {
  return copies
    .map((copy) => new BlockSource(copy, layout))
    .filter(({ copy, meta }) => {
      const size = shardContentBytes(layout, length, copy.index);
      return size > 0 && copy.hasBlock && (meta !== undefined || copy.size === size);
    });
}

/** For when the intact blocks allow many lengths. */
async function settleLength(group: UnsizedGroup, lengths: Lengths, given: number | undefined, options: PassOptions) {
  const { layout, copies, found } = group;
  const isDoubtful = (copy: BlockCopy) => !copies.some((other) => other.index === copy.index && other.isSizeAttested);
  const doubtful = copies.filter(isDoubtful);
  const narrow = (sizes: BlockSize[]): Lengths => {
    const { min, max } = lengthsFitting(layout, sizes);
    return { min: Math.max(min, lengths.min), max: Math.min(max, lengths.max) };
  };

  const decoded: BlockSize[] = [];
  for (const copy of doubtful) {
    const size = await sizeByLastChecksum(group, copy, lengths, options);
    if (size !== undefined) decoded.push({ index: copy.index, size });
  }
  const narrowed = narrow(decoded);
  const known = narrowed.min <= narrowed.max ? narrowed : lengths;
  if (known.min === known.max) return { length: checkGivenLength(given ?? known.min, known, group) };
  if (given !== undefined) return { length: checkGivenLength(given, known, group), openLengths: known };

  const unchecked = narrow(
    doubtful.flatMap(({ index, size, meta }) => (size && !meta?.lastChunk ? { index, size } : [])),
  );
  if (unchecked.min === unchecked.max) return { length: unchecked.min, openLengths: known };
  const present = new Set(copies.filter(({ size }) => size).map(({ index }) => index));
  const needed = allShards(layout).filter((i) => i < layout.dataShards && shardContentBytes(layout, known.min, i) > 0);
  if (present.size >= needed.length) throw lengthNeeded(known);
  const lack =
    present.size > 0 ? `needs at least ${needed.length} blocks, and has ${present.size}` : 'has no block to read';
  const message = `group blk_${found.id} ${lack}${leftOut(found)}`;
  throw new ShardsmithError('ERR_UNRECOVERABLE', message, { present: [...present] });
}

/** Ends a message about too few blocks. */
export function leftOut({ stale, unfinished }: FoundBlocks): string {
  if (stale.length + unfinished.length === 0) return '';
  return ` (left out: ${stale.length} of an older generation, ${unfinished.length} unfinished in rbw)`;
}

/** The size of a lost or damaged data block: where its last chunk, decoded, has the last checksum of its meta file. */
async function sizeByLastChecksum(group: UnsizedGroup, copy: BlockCopy, lengths: Lengths, options: PassOptions) {
  const { layout } = group;
  const { meta } = new BlockSource(copy, layout);
  if (!meta?.lastChunk || copy.index >= layout.dataShards) return undefined;
  const { offset, checksum } = meta.lastChunk;
  const position = groupOffset(layout, copy.index, offset);
  const trial = { ...group, length: Math.max(lengths.min, Math.min(lengths.max, position + meta.chunkBytes)) };
  const reader = new StripedReader(readable(trial, sourcesOf(trial)), options);
  const chunk = Buffer.alloc(meta.chunkBytes);
  try {
    const bytes = await reader.read(chunk, position);
    for (let end = 1, sum = 0; end <= bytes; end++) {
      sum = checksumOf(meta, chunk.subarray(end - 1, end), sum);
      // A meta file that was cut short ends on a whole chunk too, so that needs the block's own size as a witness.
      if (sum === checksum && (end < meta.chunkBytes || copy.size === offset + end)) return offset + end;
    }
  } catch (error) {
    if (!hasCode(error, 'ERR_UNRECOVERABLE')) throw error;
  } finally {
    await reader.close();
  }
  return undefined;
}
