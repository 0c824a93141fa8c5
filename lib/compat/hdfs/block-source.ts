import { type FileHandle, open } from 'node:fs/promises';
import { readAll } from '../../base/disk.js';
import { type ShardsmithError, toShardsmithError } from '../../base/errors.js';
import { type Layout, unitOffset } from '../../format/layout.js';
import type { SpanRun } from '../../format/spans.js';
import { crc32cSpans } from '../../native/index.js';
import type { ShardSource, SourceRead } from '../../stripe/shard-source.js';
import type { BlockCopy, Meta } from './block-copy.js';
import { formatChecksums, HEADER_BYTES, metaBytes } from './meta.js';

/** A block file, checked against its meta file. It can be read again after `close`, so passes can share it. */
export class BlockSource implements ShardSource {
  readonly healthKey = this;
  /** Undefined if there are no checksums to go by: then only parity can vouch for the bytes. */
  readonly meta: Meta | undefined;
  /** The offsets of the spans seen so far that are not all zeros. Zeros agree with every codec. */
  readonly spansWithContent = new Set<number>();
  /** This copy, with others that make up for its damage. */
  withStandIns: ShardSource = this;
  /** Why a file could not be read, if that has happened. */
  failure: ShardsmithError | undefined;
  private readonly files = new Map<string, Promise<FileHandle>>();

  constructor(
    readonly copy: BlockCopy,
    private readonly layout: Layout,
  ) {
    const { meta } = copy;
    const fitsSpans = meta && layout.spanBytes % meta.chunkBytes === 0 && layout.cellBytes % meta.chunkBytes === 0;
    this.meta = fitsSpans && meta.lastChunk ? meta : undefined;
  }

  async read({ stripe, unit, firstSpan, bytes }: SpanRun, into: Uint8Array): Promise<SourceRead> {
    const { layout, meta } = this;
    const { spanBytes } = layout;
    const position = unitOffset(layout, stripe, unit) + firstSpan * spanBytes;
    const sumBytes = (blockBytes: number) => (meta ? metaBytes(meta, blockBytes) - HEADER_BYTES : 0);
    const none = Buffer.alloc(0);
    const [content, stored] = await Promise.all([
      this.readAt(this.copy.path, into, position),
      meta ? this.readAt(meta.path, Buffer.allocUnsafe(sumBytes(bytes)), metaBytes(meta, position)) : none,
    ]);
    const computed = meta ? formatChecksums(meta, content) : none;
    const damaged: number[] = [];
    for (let from = 0; from < bytes; from += spanBytes) {
      const to = Math.min(bytes, from + spanBytes);
      const sumsIn = (sums: Buffer) => sums.subarray(sumBytes(from), sumBytes(to));
      if (to > content.length || !sumsIn(computed).equals(sumsIn(stored))) damaged.push(from / spanBytes);
      else if (!isZeros(content.subarray(from, to))) this.spansWithContent.add(position + from);
    }
    return { checksums: crc32cSpans(into, spanBytes), damaged, bytesRead: content.length + stored.length };
  }

  async close(): Promise<void> {
    const files = [...this.files.values()];
    this.files.clear();
    await Promise.allSettled(files.map(async (file) => (await file).close()));
  }

  private async readAt(path: string, into: Uint8Array, position: number): Promise<Buffer> {
    const file = this.files.get(path) ?? open(path, 'r');
    this.files.set(path, file);
    try {
      return Buffer.from(into.buffer, into.byteOffset, await readAll(await file, [into], position));
    } catch (cause) {
      const error = toShardsmithError(cause, `cannot read ${path}`);
      // A read that was given up may find its file closed.
      if (this.files.get(path) === file) this.failure = error;
      throw error;
    }
  }
}

export function isZeros(bytes: Buffer): boolean {
  return !bytes[0] && bytes.subarray(1).equals(bytes.subarray(0, -1));
}
