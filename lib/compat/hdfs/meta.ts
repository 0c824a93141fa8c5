import { crc32 } from 'node:zlib';
import { crc32c, crc32cSpans } from '../../native/index.js';

const VERSION = 1;
export const HEADER_BYTES = 7;
export const CHECKSUM_BYTES = 4;
export const ChecksumType = { none: 0, crc32: 1, crc32c: 2 } as const;

/** What the header of a meta file says: how each chunk of the block is summed. */
export interface Checksumming {
  type: number;
  chunkBytes: number;
}

export const DEFAULT_CHECKSUMMING: Checksumming = { type: ChecksumType.crc32c, chunkBytes: 512 };

export function parseHeader(bytes: Buffer): Checksumming | undefined {
  if (bytes.length < HEADER_BYTES || bytes.readUInt16BE(0) !== VERSION) return undefined;
  const [type, chunkBytes] = [bytes.readUInt8(2), bytes.readInt32BE(3)];
  return type <= ChecksumType.crc32c && chunkBytes > 0 ? { type, chunkBytes } : undefined;
}

export function formatHeader({ type, chunkBytes }: Checksumming): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt16BE(VERSION, 0);
  header.writeUInt8(type, 2);
  header.writeInt32BE(chunkBytes, 3);
  return header;
}

/** The size of the meta file for this many bytes of block. So also where the checksum of the next chunk lies. */
export function metaBytes({ type, chunkBytes }: Checksumming, blockBytes: number): number {
  return HEADER_BYTES + (type === ChecksumType.none ? 0 : CHECKSUM_BYTES * Math.ceil(blockBytes / chunkBytes));
}

export function checksumOf({ type }: Checksumming, bytes: Uint8Array, previous = 0): number {
  return type === ChecksumType.crc32 ? crc32(bytes, previous) : crc32c(bytes, previous);
}

/** The checksums of `bytes`, which start at a chunk, as a meta file stores them. */
export function formatChecksums(checksumming: Checksumming, bytes: Uint8Array): Buffer {
  const { type, chunkBytes } = checksumming;
  if (type === ChecksumType.crc32c) return Buffer.from(crc32cSpans(bytes, chunkBytes).buffer).swap32();
  const stored = Buffer.alloc(metaBytes(checksumming, bytes.length) - HEADER_BYTES);
  for (let at = 0, chunk = 0; at < stored.length; at += CHECKSUM_BYTES, chunk += chunkBytes) {
    stored.writeUInt32BE(checksumOf(checksumming, bytes.subarray(chunk, chunk + chunkBytes)), at);
  }
  return stored;
}
