import { totalBytes } from '../base/buffers.js';
import { type WaitOptions, withDeadline } from '../base/clock.js';
import { type ShardsmithError, toShardsmithError } from '../base/errors.js';
import { encodeFooter, type Seal, storedShardBytes } from '../format/footer.js';
import { encodeHeader, type Header } from '../format/header.js';
import type { CreateOptions, ShardPlace, Upload, UploadMode } from '../targets/target.js';

const CLEANUP_WAIT_MS = 5000;
const BATCH_BYTES = 256 * 1024;

/** A shard that could not be written or read, and why. */
export interface ShardFailure {
  shard: number;
  error: ShardsmithError;
}

export interface ShardUploadOptions extends Omit<WaitOptions, 'signal'>, Pick<CreateOptions, 'permissions'> {
  mode: UploadMode;
  /** The group's length, where it is known. */
  expectedLength?: number;
  onFailure?: (failure: ShardFailure) => void;
}

/**
 * One shard on its way to its target. Steps queue up and run in order, each under a deadline. The first that
 * fails drops the shard: `error` is set and the later ones are skipped. No method rejects.
 */
export class ShardUpload {
  error: ShardsmithError | undefined;
  /** True if the target was given up in mid-write, and so may still be reading the buffers that it was lent. */
  holdsBuffers = false;
  bytesWritten = 0;
  private readonly stop = new AbortController();
  private readonly upload: Promise<Upload>;
  private queue: Promise<void> = Promise.resolve();
  private readonly unsentHeader: Uint8Array[];
  /** The last queued write, until it starts. Small writes join it, and share its request. */
  private batch: { buffers: Uint8Array[]; bytes: number } | undefined;
  private committing: Promise<void> | undefined;
  private isCommitted = false;
  private cleanup: Promise<void> | undefined;

  constructor(
    private readonly header: Header,
    readonly place: ShardPlace,
    private readonly options: ShardUploadOptions,
  ) {
    const { mode, permissions, expectedLength } = options;
    const expectedBytes = expectedLength === undefined ? undefined : storedShardBytes(header, expectedLength);
    this.unsentHeader = [encodeHeader(header)];
    this.upload = (async () =>
      place.target.create(place.name, { mode, permissions, expectedBytes, signal: this.stop.signal }))();
    void this.enqueue(async () => {});
  }

  get shard(): number {
    return this.header.index;
  }

  write(buffers: readonly Uint8Array[]): Promise<void> {
    const bytes = totalBytes(buffers);
    if (this.batch && this.batch.bytes + bytes <= BATCH_BYTES) {
      for (const buffer of buffers) this.batch.buffers.push(buffer);
      this.batch.bytes += bytes;
      return this.queue;
    }
    const batch = { buffers: [...buffers], bytes };
    this.batch = batch;
    return this.enqueue(async (upload) => {
      if (this.batch === batch) this.batch = undefined;
      this.holdsBuffers = true;
      const all = this.unsentHeader.splice(0).concat(batch.buffers);
      await upload.write(all);
      this.holdsBuffers = false;
      this.bytesWritten += totalBytes(all);
    });
  }

  /** Writes the footer, and waits until the target has made the shard durable. */
  seal(seal: Seal): Promise<void> {
    void this.write([encodeFooter(this.header, seal)]);
    return this.enqueue(async (upload) => {
      this.committing = Promise.resolve(upload.commit());
      await this.committing;
      this.isCommitted = true;
    });
  }

  /** Gives the shard up. One that is already committed stays. */
  async abort(): Promise<void> {
    if (this.isCommitted) return;
    this.stop.abort();
    this.cleanup ??= this.upload.then((upload) => upload.abort()).catch(() => {});
    await this.waitQuietly(this.cleanup);
  }

  /** Gives the shard up, and takes it back if it was committed under a name that was free. */
  async discard(): Promise<void> {
    await this.abort();
    if (!this.committing || this.options.mode !== 'new') return;
    const deleted = this.committing.then(() => this.place.target.delete(this.place.name)).catch(() => {});
    await this.waitQuietly(deleted);
  }

  private enqueue(step: (upload: Upload) => Promise<void>): Promise<void> {
    this.queue = this.queue.then(async () => {
      if (this.error) return;
      const { target, name } = this.place;
      const { timeoutMs, clock } = this.options;
      const { signal } = this.stop;
      try {
        const work = this.upload.then((upload) => (signal.aborted ? undefined : step(upload)));
        await withDeadline(work, `writing ${name} to ${target.location}`, { signal, timeoutMs, clock });
      } catch (error) {
        this.error = toShardsmithError(error, `cannot write ${name} to ${target.location}`);
        if (!signal.aborted) this.options.onFailure?.({ shard: this.shard, error: this.error });
        void this.abort();
      }
    });
    return this.queue;
  }

  private async waitQuietly(cleanup: Promise<void>): Promise<void> {
    // A target that has stalled once is not waited for again.
    if (this.error?.code === 'ERR_TIMEOUT') return;
    const timeoutMs = Math.min(this.options.timeoutMs ?? CLEANUP_WAIT_MS, CLEANUP_WAIT_MS);
    await withDeadline(cleanup, 'cleaning up', { timeoutMs, clock: this.options.clock }).catch(() => {});
  }
}
