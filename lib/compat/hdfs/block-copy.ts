import { open, stat } from 'node:fs/promises';
import { readAll } from '../../base/disk.js';
import { withContext } from '../../base/errors.js';
import { type BlockPlace, metaPathOf } from './find-blocks.js';
import {
  CHECKSUM_BYTES,
  type Checksumming,
  ChecksumType,
  checksumOf,
  DEFAULT_CHECKSUMMING,
  HEADER_BYTES,
  metaBytes,
  parseHeader,
} from './meta.js';

const LARGEST_CHUNK_BYTES = 4 * 1024 * 1024;

/** A meta file whose header makes sense. */
export interface Meta extends Checksumming {
  path: string;
  size: number;
  /** The last chunk that it has a checksum for. */
  lastChunk?: { offset: number; checksum: number };
}

/** A copy of a block, and what its two ends show. */
export interface BlockCopy extends BlockPlace {
  /** Undefined if the block file is absent. */
  size: number | undefined;
  meta: Meta | undefined;
  /** The block ends where its meta file does, and the last checksum is right. */
  isSizeAttested: boolean;
}

/** Fills `into` from `position`, and returns the part that the file had bytes for. */
function readAt(path: string, into: Uint8Array, position: number): Promise<Buffer> {
  return withContext(`cannot read ${path}`, async () => {
    const file = await open(path, 'r');
    const bytesRead = await readAll(file, [into], position).finally(() => file.close());
    return Buffer.from(into.buffer, into.byteOffset, bytesRead);
  });
}

/** A file that cannot be read is damage like any other, and shows when the group is checked. */
export async function inspectCopy(place: BlockPlace): Promise<BlockCopy> {
  const { path, generation } = place;
  const size = (await stat(path).catch(() => undefined))?.size;
  const meta =
    generation === undefined ? undefined : await readMeta(metaPathOf(path, generation)).catch(() => undefined);
  let isSizeAttested = false;
  if (size && meta?.lastChunk && metaBytes(meta, size) === meta.size) {
    const { offset, checksum } = meta.lastChunk;
    const chunk = await readAt(path, Buffer.alloc(size - offset), offset).catch(() => undefined);
    isSizeAttested = chunk !== undefined && checksumOf(meta, chunk) === checksum;
  }
  return { ...place, size, meta, isSizeAttested };
}

async function readMeta(path: string): Promise<Meta | undefined> {
  const { size } = await stat(path);
  const header = parseHeader(await readAt(path, Buffer.alloc(HEADER_BYTES), 0));
  if (!header || header.chunkBytes > LARGEST_CHUNK_BYTES) return undefined;
  if (header.type === ChecksumType.none) return size === HEADER_BYTES ? { ...header, path, size } : undefined;
  const last = Math.floor((size - HEADER_BYTES) / CHECKSUM_BYTES) - 1;
  if (last < 0) return undefined;
  const offset = last * header.chunkBytes;
  const stored = await readAt(path, Buffer.alloc(CHECKSUM_BYTES), metaBytes(header, offset));
  return { ...header, path, size, lastChunk: { offset, checksum: stored.readUInt32BE() } };
}

/** How the group is summed. Headers have no checksum, so this goes by those that proved right, and by majority. */
export function commonChecksumming(copies: readonly BlockCopy[]): Checksumming {
  const attested = copies.filter((copy) => copy.isSizeAttested);
  const headers = (attested.length > 0 ? attested : copies).flatMap(({ meta }) => meta ?? []);
  const votes = (header: Meta) => headers.filter((other) => isSameChecksumming(header, other)).length;
  const { type, chunkBytes } = headers.toSorted((a, b) => votes(b) - votes(a))[0] ?? DEFAULT_CHECKSUMMING;
  return { type, chunkBytes };
}

function isSameChecksumming(a: Checksumming, b: Checksumming): boolean {
  return a.type === b.type && a.chunkBytes === b.chunkBytes;
}
