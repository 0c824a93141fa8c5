import { ShardsmithError } from '../../base/errors.js';
import { allShards, shardContentBytes } from '../../format/layout.js';
import type { ByteRange } from '../../stripe/striped-reader.js';
import type { Examination } from './examine.js';
import type { BlockPlace, IgnoredBlock } from './find-blocks.js';
import { isCellSizeConfirmed } from './group-length.js';
import { ChecksumType, metaBytes } from './meta.js';
import { type BlockGroupOptions, leftOut } from './open-group.js';

/** The state of one block and its meta file. */
export interface BlockReport {
  index: number;
  /** `empty`: the group is too short to reach this block, so it has no files. */
  status: 'healthy' | 'damaged' | 'missing' | 'empty';
  /** The bytes that it should have. */
  length: number;
  path?: string;
  /** What is wrong with a damaged block, in words. */
  faults: string[];
  /** The ranges of the block that fail their checksums, or are cut off. */
  damage: ByteRange[];
}

/**
 * What the files cannot confirm, and was taken on trust. `cellSize`: another would give the same blocks. `codec`: no
 * spare block is left. `length`: no checksum marks the group's end. `content`: see `acceptUnchecked`.
 * `order`: XOR parity is the same if two blocks are swapped.
 */
export type Unconfirmed = 'cellSize' | 'codec' | 'order' | 'length' | 'content';

/** What a full check of a block group found. */
export interface BlockGroupReport {
  /** The name of block 0, such as `blk_-9223372036854775792`. */
  group: string;
  /** The generation stamp. Undefined if there is no meta file. */
  generation: string | undefined;
  policy: string;
  length: number;
  status: 'healthy' | 'damaged' | 'unrecoverable';
  blocks: BlockReport[];
  /** The group's bytes that are beyond repair. */
  lost: ByteRange[];
  /** The blocks that neither a checksum nor a spare block vouches for. */
  unchecked: number[];
  unconfirmed: Unconfirmed[];
  ignored: IgnoredBlock[];
  bytesRead: number;
}

export function reportOn(examination: Examination, { acceptUnchecked }: BlockGroupOptions): BlockGroupReport {
  const { group, check, unchecked } = examination;
  const { found, layout, length } = group;
  const blocks = allShards(layout).map((index) => reportOnBlock(examination, index));
  const isRecoverable = check.lost.length === 0 && (acceptUnchecked || unchecked.length === 0);
  const isWhole = blocks.every(({ status }) => status === 'healthy' || status === 'empty');
  // Parity that agrees shows that the blocks taken for empty are so.
  const witnessed = blocks
    .filter((block) => block.status === 'healthy' || (block.status === 'empty' && examination.isCodecConfirmed))
    .map(({ index, length: size }) => ({ index, size }));
  const doubts: Record<Unconfirmed, boolean> = {
    cellSize: !isCellSizeConfirmed(layout, length, witnessed),
    codec: !examination.isCodecConfirmed,
    order: group.coder.code.parityRows.every((weight) => weight === 1),
    length: group.openLengths !== undefined,
    content: unchecked.length > 0,
  };
  const ignore = (places: readonly BlockPlace[], reason: IgnoredBlock['reason']) =>
    places.filter(({ path }) => blocks.every((block) => block.path !== path)).map(({ path }) => ({ path, reason }));
  const inconsistent = examination.inconsistent.map(({ copy }) => copy);
  const duplicates = group.copies.filter((copy) => copy.hasBlock && !inconsistent.includes(copy));
  return {
    group: `blk_${found.id}`,
    generation: found.generation?.toString(),
    policy: group.name,
    length,
    status: !isRecoverable ? 'unrecoverable' : isWhole ? 'healthy' : 'damaged',
    blocks,
    lost: check.lost,
    unchecked,
    unconfirmed: (Object.keys(doubts) as Unconfirmed[]).filter((doubt) => doubts[doubt]),
    ignored: [
      ...ignore(found.stale, 'stale'),
      ...ignore(found.unfinished, 'unfinished'),
      ...ignore(inconsistent, 'inconsistent'),
      ...ignore(duplicates, 'duplicate'),
    ],
    bytesRead: check.bytesRead,
  };
}

function reportOnBlock({ group, sources, inconsistent, check }: Examination, index: number): BlockReport {
  const length = shardContentBytes(group.layout, group.length, index);
  const source = sources.find(({ copy }) => copy.index === index);
  const copy = source?.copy ?? group.copies.find((other) => other.index === index && other.hasBlock);
  if (length === 0 || !copy) return { index, status: length ? 'missing' : 'empty', length, faults: [], damage: [] };

  const { meta, path, size } = copy;
  const damage = check.damage[index]!;
  const failsChecksums = damage.some((range) => range.offset + range.length <= size!);
  const isMetaUsable = source?.meta || !source || group.checksumming.type === ChecksumType.none;
  const faults = [
    size !== length && `it has ${size ?? 0} bytes instead of ${length}`,
    source?.failure?.message ?? (failsChecksums && 'checksums fail'),
    inconsistent.some((other) => other.copy === copy) && 'the other blocks contradict it',
    !(meta && isMetaUsable && meta.size === metaBytes(meta, length)) &&
      `its meta file is ${copy.generation === undefined ? 'missing' : 'damaged'}`,
  ].filter((fault) => fault !== false);
  return { index, status: faults.length > 0 ? 'damaged' : 'healthy', length, path, faults, damage };
}

export function assertRecoverable({ group }: Examination, report: BlockGroupReport): void {
  if (report.status !== 'unrecoverable') return;
  const { blocks, lost, unchecked } = report;
  const indexes = (wanted: string) => blocks.filter(({ status }) => status === wanted).map(({ index }) => index);
  const list = (numbers: number[]) => numbers.join(', ') || 'none';
  const message =
    lost.length > 0
      ? `group ${report.group} has lost more than ${report.policy} can repair; missing blocks: ` +
        `${list(indexes('missing'))}; damaged blocks: ${list(indexes('damaged'))}${leftOut(group.found)}`
      : `blocks ${list(unchecked)} have no checksums, or have copies that differ, and no spare block is left to ` +
        'check them: --accept-unchecked uses them as they are';
  throw new ShardsmithError('ERR_UNRECOVERABLE', message, { report });
}
