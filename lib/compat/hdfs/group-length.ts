import { ShardsmithError } from '../../base/errors.js';
import { type Layout, shardContentBytes, stripeCapacity } from '../../format/layout.js';
import type { BlockCopy } from './block-copy.js';
import { contradiction, type Policy } from './policy.js';

// HDFS cells are multiples of 1 KiB, and by default a namenode allows 4 MiB at most.
const CELL_STEP_BYTES = 1024;
const LARGEST_CELL_BYTES = 4 * 1024 * 1024;

export interface BlockSize {
  index: number;
  size: number;
}

/** Group lengths, both ends included. There are none if `min` is above `max`. */
export interface Lengths {
  min: number;
  max: number;
}

/** Where a block's byte lies in the group. Parity is as long as block 0, and so stands in for it. */
export function groupOffset(layout: Layout, index: number, blockOffset: number): number {
  const { cellBytes, dataShards } = layout;
  const cellStart = index < dataShards ? index * cellBytes : 0;
  return Math.floor(blockOffset / cellBytes) * stripeCapacity(layout) + cellStart + (blockOffset % cellBytes);
}

/** The group lengths that give blocks of these sizes. */
export function lengthsFitting(layout: Layout, sizes: readonly BlockSize[]): Lengths {
  return {
    min: Math.max(1, ...sizes.map(({ index, size }) => (size > 0 ? groupOffset(layout, index, size - 1) + 1 : 0))),
    max: Math.min(Infinity, ...sizes.map(({ index, size }) => groupOffset(layout, index, size))),
  };
}

/** The other cell sizes under which blocks could have these sizes. */
function rivalCellSizes(layout: Layout, sizes: readonly BlockSize[]): number[] {
  const rivals: number[] = [];
  for (let cellBytes = CELL_STEP_BYTES; cellBytes <= LARGEST_CELL_BYTES; cellBytes += CELL_STEP_BYTES) {
    const { min, max } = lengthsFitting({ ...layout, cellBytes }, sizes);
    if (min <= max && cellBytes !== layout.cellBytes) rivals.push(cellBytes);
  }
  return rivals;
}

/** Whether no other cell size could give the same blocks, with the group's bytes in another order. */
export function isCellSizeConfirmed(layout: Layout, length: number, sizes: readonly BlockSize[]): boolean {
  return rivalCellSizes(layout, sizes).every((cellBytes) => length <= Math.min(cellBytes, layout.cellBytes));
}

/** Blocks that are taken for cut off, although they could be whole under another length or cell size. */
export interface UnprovenCut {
  blocks: BlockSize[];
  /** What is thrown unless parity shows bytes beyond the end of one of them. */
  otherwise: ShardsmithError;
}

/** The lengths that the blocks allow, going by the sizes that their checksums attest. */
export function attestedLengths(
  policy: Policy,
  copies: readonly BlockCopy[],
  given = 0,
): { lengths: Lengths; unprovenCut?: UnprovenCut } {
  const { layout } = policy;
  const attested = copies.filter((copy): copy is BlockCopy & BlockSize => copy.isSizeAttested);
  const longest = attested.filter(
    (copy) => !attested.some(({ index, size }) => index === copy.index && size > copy.size),
  );
  const fitting = lengthsFitting(layout, longest);
  const short = longest.filter(
    ({ index, size }) => size < shardContentBytes(layout, Math.max(fitting.min, given), index),
  );
  if (short.length === 0) return { lengths: fitting };

  const doFit = fitting.min <= fitting.max;
  const listed = longest.map(({ index, size }) => `${index}: ${size}`).join(', ');
  const otherwise = doFit
    ? wrongLength(given, fitting, policy)
    : contradiction(policy, `it never gives blocks of these sizes (${listed})`);
  // A block and its meta file can be cut off together, but then only between two chunks.
  const mayBeCutOff =
    short.every(({ size, meta }) => size % meta!.chunkBytes === 0) &&
    new Set(short.map(({ index }) => index)).size <= layout.totalShards - layout.dataShards;
  if (!mayBeCutOff) throw otherwise;
  const whole = longest.filter((copy) => !short.includes(copy));
  const mayBeWhole = doFit || rivalCellSizes(layout, longest).length > 0;
  return { lengths: lengthsFitting(layout, whole), unprovenCut: mayBeWhole ? { blocks: short, otherwise } : undefined };
}

export function checkGivenLength(length: number, lengths: Lengths, policy: Policy): number {
  if (length < lengths.min || length > lengths.max) throw wrongLength(length, lengths, policy);
  return length;
}

function wrongLength(length: number, lengths: Lengths, { name }: Policy): ShardsmithError {
  const message = `the files contradict a length of ${length}: under ${name} it is ${describe(lengths)}`;
  return new ShardsmithError('ERR_INVALID_ARGUMENT', message, { argument: 'length', value: length, ...lengths });
}

export function lengthNeeded(lengths: Lengths): ShardsmithError {
  const message = `the files do not show the group's length, only that it is ${describe(lengths)}: give it with --length`;
  return new ShardsmithError('ERR_AMBIGUOUS', message, { argument: 'length', ...lengths });
}

function describe({ min, max }: Lengths): string {
  if (min === max) return `${min} bytes`;
  return max === Infinity ? `${min} or more bytes` : `from ${min} to ${max} bytes`;
}
