import { type Layout, unitOffset } from '../../format/layout.js';
import type { SpanRun } from '../../format/spans.js';
import { crc32cSpans } from '../../native/index.js';
import type { ShardSource, SourceRead } from '../../stripe/shard-source.js';
import { type BlockCopy, type Meta, readAt } from './block-copy.js';
import { formatChecksums, HEADER_BYTES, metaBytes } from './meta.js';

/** A block file, checked against its meta file. It holds no file open, so any number of passes can share it. */
export class BlockSource implements ShardSource {
  readonly healthKey = this;
  /** Undefined if there are no checksums to go by: then only parity can vouch for the bytes. */
  readonly meta: Meta | undefined;
  /** The offsets of the spans seen so far that are not all zeros. Zeros agree with every codec. */
  readonly spansWithContent = new Set<number>();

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
      readAt(this.copy.path, into, position),
      meta ? readAt(meta.path, Buffer.allocUnsafe(sumBytes(bytes)), metaBytes(meta, position)) : none,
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

  async close(): Promise<void> {}
}

function isZeros(bytes: Buffer): boolean {
  return bytes[0] === 0 && bytes.subarray(1).equals(bytes.subarray(0, -1));
}
