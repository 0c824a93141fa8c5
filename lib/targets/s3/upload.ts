import { copyBytes } from '../../base/buffers.js';
import { ShardsmithError, throwIfAborted } from '../../base/errors.js';
import type { CreateOptions, Upload } from '../target.js';
import type { Bucket } from './bucket.js';
import { ObjectWriter } from './object-writer.js';

const MIB = 1024 * 1024;
const MIN_PART_BYTES = 5 * MIB;
const MAX_PART_BYTES = 1024 * MIB;
/** This many parts are of one size, as some servers demand. After them the size doubles at every step. */
const EVEN_PARTS = 8000;
const PARTS_PER_STEP = 250;
const SMALL_SHARD_BYTES = 64 * 1024;

/** Parts are as small as S3 allows, since each upload holds one in memory, yet 10,000 must hold the shard. */
export function partBytes(part: number, expectedBytes = 0): number {
  const evenBytes = Math.max(MIN_PART_BYTES, Math.ceil(expectedBytes / EVEN_PARTS / MIB) * MIB);
  const doublings = Math.max(0, Math.floor((part - EVEN_PARTS) / PARTS_PER_STEP) + 1);
  return Math.min(MAX_PART_BYTES, evenBytes * 2 ** doublings);
}

/** A shard of one part or less is one PUT. A longer one is a multipart upload. */
export class S3Upload implements Upload {
  private readonly over = new AbortController();
  private readonly writer: ObjectWriter;
  private space = Buffer.alloc(0);
  private filled = 0;
  private part = 0;

  private constructor(
    bucket: Bucket,
    key: string,
    private readonly options: CreateOptions,
  ) {
    this.writer = new ObjectWriter(bucket, key, options.mode === 'replace', this.over.signal);
  }

  static async start(bucket: Bucket, key: string, options: CreateOptions): Promise<Upload> {
    throwIfAborted(options.signal);
    const upload = new S3Upload(bucket, key, options);
    await upload.writer.refuseExisting(options.signal);
    return upload;
  }

  write(buffers: readonly Uint8Array[]): Promise<void> {
    return this.step(async () => {
      for (const buffer of buffers) {
        for (let at = 0; at < buffer.length; ) {
          if (this.filled === this.space.length) await this.makeRoom();
          const piece = buffer.subarray(at, at + this.space.length - this.filled);
          copyBytes(piece, this.space, this.filled);
          at += piece.length;
          this.filled += piece.length;
        }
      }
    });
  }

  commit(): Promise<void> {
    return this.step(async () => {
      const rest = this.space.subarray(0, this.filled);
      if (this.part > 0) await this.writer.uploadPart(this.part, rest);
      await (this.part > 0 ? this.writer.joinParts() : this.writer.put(rest));
      await this.end(new ShardsmithError('ERR_CLOSED', 'the upload is finished'));
    });
  }

  abort(): Promise<void> {
    return this.end(new ShardsmithError('ERR_ABORTED', 'the upload was given up'));
  }

  private async makeRoom(): Promise<void> {
    if (this.filled === partBytes(this.part, this.options.expectedBytes)) {
      await this.writer.uploadPart(this.part++, this.space);
      throwIfAborted(this.over.signal);
      this.filled = 0;
    }
    const isFirstByte = this.space.length === 0;
    const bytes = isFirstByte ? SMALL_SHARD_BYTES : partBytes(this.part, this.options.expectedBytes);
    if (bytes === this.space.length) return;
    const larger = Buffer.allocUnsafeSlow(bytes);
    this.space.copy(larger, 0, 0, this.filled);
    this.space = larger;
  }

  private async step(work: () => Promise<void>): Promise<void> {
    throwIfAborted(this.over.signal);
    try {
      await work();
    } catch (error) {
      await this.end(error).catch(() => {}); // The first error says more.
      throw error;
    }
  }

  private async end(reason: unknown): Promise<void> {
    this.over.abort(reason);
    await this.writer.discardParts();
  }
}
