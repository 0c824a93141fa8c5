import { createCipheriv, randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createStripedWriter, DirectoryTarget, type Target } from 'shardsmith';

/** The code of every benchmark above the raw coder. */
export const CODE = 'rs-10-4';
const SHARDS = 14;

/** Several times faster than `randomBytes`. */
export function randomInput(bytes: number): Buffer {
  return createCipheriv('aes-128-ctr', randomBytes(16), randomBytes(16)).update(Buffer.alloc(bytes));
}

export function cut(bytes: Buffer, pieceBytes: number): Buffer[] {
  const count = Math.ceil(bytes.length / pieceBytes);
  return Array.from({ length: count }, (_, i) => bytes.subarray(i * pieceBytes, (i + 1) * pieceBytes));
}

export function chunked(input: Buffer, chunkBytes: number): Readable {
  return Readable.from(cut(input, chunkBytes));
}

/** One directory for each shard, in the order of the shards. */
export function directoryTargets(parent: string): Target[] {
  return Array.from({ length: SHARDS }, (_, index) => {
    const directory = join(parent, String(index));
    mkdirSync(directory, { recursive: true });
    return new DirectoryTarget(directory);
  });
}

export function writeGroup(source: Readable, targets: Target[]): Promise<void> {
  return pipeline(source, createStripedWriter(targets, { code: CODE }));
}
