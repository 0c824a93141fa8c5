import { type FileHandle, lstat, open, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { totalBytes } from './buffers.js';
import { partialName, renameExclusive, syncDirectory, unlinkIfPresent, writeAll } from './disk.js';
import { ShardsmithError, withContext } from './errors.js';

// Flushing as we go overlaps it with other work, and keeps the last flush inside its deadline.
const FLUSH_EVERY_BYTES = 32 * 1024 * 1024;

/** 50 characters take 200 bytes at most, which leaves room for the suffix in a name of 255. */
function partialPath(path: string): string {
  const name = basename(path);
  return join(dirname(path), partialName(Buffer.byteLength(name) > 238 ? [...name].slice(0, 50).join('') : name));
}

/**
 * A file that is written once and is durable after `commit`. With `new` and `replace` it appears only then,
 * whole. With `live` it is written under its own name, and stays if it is given up.
 */
export class DurableFile {
  private unflushedBytes = 0;
  private flushing: Promise<void> = Promise.resolve();

  private constructor(
    private readonly file: FileHandle,
    /** Where the bytes are until the commit. */
    readonly writtenPath: string,
    private readonly path: string,
    private readonly mode: 'new' | 'replace' | 'live',
  ) {}

  /** `permissions` are those of `open`, before the umask. */
  static create(path: string, mode: DurableFile['mode'], permissions?: number): Promise<DurableFile> {
    return withContext(`cannot create ${path}`, async () => {
      if (mode === 'new' && (await lstat(path).catch(() => undefined))) {
        throw new ShardsmithError('ERR_EXISTS', `${path} already exists`, { path });
      }
      const writtenPath = mode === 'live' ? path : partialPath(path);
      const file = await open(writtenPath, 'wx', permissions).catch((error) => {
        // The temporary name would only puzzle the user.
        throw Object.assign(error, { message: error.message.replace(`, open '${writtenPath}'`, '') });
      });
      return new DurableFile(file, writtenPath, path, mode);
    });
  }

  write(buffers: readonly Uint8Array[]): Promise<void> {
    return withContext(`cannot write ${this.path}`, async () => {
      await writeAll(this.file, buffers);
      this.unflushedBytes += totalBytes(buffers);
      if (this.unflushedBytes < FLUSH_EVERY_BYTES) return;
      this.unflushedBytes = 0;
      await this.flushing;
      this.flushing = this.file.datasync();
      this.flushing.catch(() => {}); // The next flush or the commit reports it.
    });
  }

  commit(): Promise<void> {
    return withContext(`cannot finish ${this.path}`, async () => {
      await this.flushing;
      await this.file.sync();
      await this.file.close();
      // Flushing an open file succeeds even after it was deleted, or its disk unmounted.
      if (this.mode === 'live') await lstat(this.path);
      if (this.mode === 'new') await renameExclusive(this.writtenPath, this.path);
      if (this.mode === 'replace') await rename(this.writtenPath, this.path);
      await syncDirectory(dirname(this.path)).catch(async (error) => {
        // A commit that fails must leave nothing that looks complete.
        if (this.mode === 'new') await unlinkIfPresent(this.path);
        throw error;
      });
    });
  }

  abort(): Promise<void> {
    return withContext(`cannot discard ${this.writtenPath}`, async () => {
      await this.file.close().catch(() => {});
      if (this.mode !== 'live') await unlinkIfPresent(this.writtenPath);
    });
  }
}
