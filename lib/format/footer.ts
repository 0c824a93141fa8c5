import { crc32c } from '../native/index.js';
import {
  CHECKSUM_BYTES,
  encodeHeader,
  type GroupDescription,
  HEADER_MAGIC,
  type Header,
  headerBytes,
  parseHeader,
} from './header.js';
import { footerPosition } from './spans.js';

const SEAL_MAGIC = Buffer.from('\x89SEALED\n', 'latin1');
const LENGTH_AT = SEAL_MAGIC.length;
const DIGESTS_AT = LENGTH_AT + 8;

/** More than the longest footer, so that one is still found when a few bytes were added after it. */
export const FOOTER_SEARCH_BYTES = 16 * 1024;

/** What is known of a group only once it is complete. */
export interface Seal {
  length: number;
  /** One for each shard. */
  digests: readonly number[];
}

export type SealedGroup = GroupDescription & Seal;

/** The last bytes of a stored shard. */
export interface Tail {
  bytes: Buffer;
  position: number;
}

function sealBytes(group: GroupDescription): number {
  return DIGESTS_AT + CHECKSUM_BYTES * (group.totalShards + 1);
}

export function footerBytes(group: GroupDescription): number {
  return sealBytes(group) + headerBytes(group);
}

export function storedShardBytes(header: Header, groupBytes: number): number {
  return footerPosition(header, groupBytes) + footerBytes(header.group);
}

/** The seal, then a copy of the header. Either serves when the other is damaged or cut off. */
export function encodeFooter(header: Header, { length, digests }: Seal): Buffer {
  const headerCopy = encodeHeader(header);
  const seal = Buffer.alloc(sealBytes(header.group));
  SEAL_MAGIC.copy(seal);
  seal.writeBigUInt64LE(BigInt(length), LENGTH_AT);
  digests.forEach((digest, shard) => void seal.writeUInt32LE(digest, DIGESTS_AT + CHECKSUM_BYTES * shard));
  // Going on from the header's checksum binds the seal to this very shard.
  const headerChecksum = headerCopy.readUInt32LE(headerCopy.length - CHECKSUM_BYTES);
  seal.writeUInt32LE(crc32c(seal.subarray(0, -CHECKSUM_BYTES), headerChecksum), seal.length - CHECKSUM_BYTES);
  return Buffer.concat([seal, headerCopy]);
}

function* positionsOf(magic: Buffer, bytes: Buffer): Generator<number> {
  for (let at = bytes.indexOf(magic); at >= 0; at = bytes.indexOf(magic, at + 1)) yield at;
}

/** This shard's seal. It counts only where the layout puts it, since the spans may hold other shards as data. */
export function findSeal(header: Header, tail: Tail): Seal | undefined {
  const size = sealBytes(header.group);
  for (const at of positionsOf(SEAL_MAGIC, tail.bytes)) {
    const found = tail.bytes.subarray(at, at + size);
    if (found.length < size) break;
    const length = Number(found.readBigUInt64LE(LENGTH_AT));
    if (!Number.isSafeInteger(length) || footerPosition(header, length) !== tail.position + at) continue;
    const digests = Array.from({ length: header.group.totalShards }, (_, shard) =>
      found.readUInt32LE(DIGESTS_AT + CHECKSUM_BYTES * shard),
    );
    if (found.equals(encodeFooter(header, { length, digests }).subarray(0, size))) return { length, digests };
  }
  return undefined;
}

/** A whole footer, found without the help of the header. */
export function findFooter(tail: Tail): (Header & { seal: Seal }) | undefined {
  for (const at of positionsOf(HEADER_MAGIC, tail.bytes)) {
    const copy = parseHeader(tail.bytes.subarray(at));
    if (copy.kind !== 'header' || at < sealBytes(copy.group)) continue;
    const sealAt = at - sealBytes(copy.group);
    const seal = findSeal(copy, { bytes: tail.bytes.subarray(sealAt, at), position: tail.position + sealAt });
    if (seal) return { group: copy.group, index: copy.index, seal };
  }
  return undefined;
}
