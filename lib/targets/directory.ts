import { constants } from 'node:fs';
import { open, readdir, stat, statfs } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { checkText } from '../base/arguments.js';
import { readAll, renameExclusive, syncDirectory, unlinkIfPresent } from '../base/disk.js';
import { DurableFile } from '../base/durable-file.js';
import { withContext } from '../base/errors.js';
import { checkMode, checkName, selectNames } from './names.js';
import type { Capacity, CreateOptions, ListOptions, ShardHandle, Target, Upload } from './target.js';

/** Shards as the files of one directory. It must exist: one that is gone may be a disk that is not mounted. */
export class DirectoryTarget implements Target {
  readonly location: string;

  constructor(path: string) {
    this.location = resolve(checkText('path', path));
  }

  async create(name: string, { mode = 'new', permissions }: CreateOptions = {}): Promise<Upload> {
    return DurableFile.create(this.pathOf(name), checkMode(mode), permissions);
  }

  async open(name: string): Promise<ShardHandle> {
    const path = this.pathOf(name);
    const context = `cannot read ${path}`;
    // Opening a named pipe would otherwise block a thread for good.
    const file = await withContext(context, () => open(path, constants.O_RDONLY | constants.O_NONBLOCK));
    return {
      size: () => withContext(context, async () => (await file.stat()).size),
      read: (buffers, position) => withContext(context, () => readAll(file, buffers, position)),
      close: () => withContext(context, () => file.close()),
    };
  }

  async *list(options?: ListOptions): AsyncIterable<string> {
    const entries = await withContext(`cannot list ${this.location}`, () =>
      readdir(this.location, { withFileTypes: true }),
    );
    const names = entries.filter((entry) => entry.isFile() || entry.isSymbolicLink()).map((entry) => entry.name);
    yield* selectNames(names, options);
  }

  async delete(name: string): Promise<void> {
    const path = this.pathOf(name);
    await withContext(`cannot delete ${path}`, async () => {
      await unlinkIfPresent(path);
      await syncDirectory(this.location);
    });
  }

  async rename(from: string, to: string): Promise<void> {
    const [fromPath, toPath] = [this.pathOf(from), this.pathOf(to)];
    await withContext(`cannot rename ${fromPath}`, async () => {
      await renameExclusive(fromPath, toPath);
      await syncDirectory(this.location);
    });
  }

  identity(): Promise<string> {
    return withContext(`cannot use ${this.location}`, async () => {
      const { dev, ino } = await stat(this.location, { bigint: true });
      return `directory:${dev}:${ino}`;
    });
  }

  capacity(): Promise<Capacity> {
    return withContext(`cannot measure ${this.location}`, async () => {
      const { bsize, blocks, bavail } = await statfs(this.location);
      return { totalBytes: bsize * blocks, freeBytes: bsize * bavail };
    });
  }

  private pathOf(name: string): string {
    return join(this.location, checkName(name));
  }
}
