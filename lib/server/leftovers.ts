import { lstat, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { nameOfPartial } from '../base/disk.js';
import { invalidArgument } from '../base/errors.js';
import type { DirectoryTarget } from '../targets/directory.js';

/** A younger file may belong to another process that writes to the directory. */
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

/** Refuses a name under which a finished shard would be swept away. */
export function checkLastingName(name: string): string {
  if (nameOfPartial(name) === undefined) return name;
  throw invalidArgument('name', 'unlike that of an unfinished upload, NAME.1234abcd.partial', name);
}

/** Deletes the unfinished files that a killed node left. None of them was ever acknowledged. */
export class Leftovers {
  /** The paths of this node's open uploads, which may pause for any time. */
  readonly inUse = new Set<string>();
  private dueAt = 0;

  constructor(private readonly target: DirectoryTarget) {}

  /** It is only tidying, so it never rejects. */
  async sweepIfDue(): Promise<void> {
    if (Date.now() < this.dueAt) return;
    this.dueAt = Date.now() + ABANDONED_AFTER_MS;
    await this.sweep().catch(() => {});
  }

  private async sweep(): Promise<void> {
    for await (const name of this.target.list()) {
      if (nameOfPartial(name) === undefined) continue;
      await this.deleteIfAbandoned(join(this.target.location, name)).catch(() => {});
    }
  }

  private async deleteIfAbandoned(path: string): Promise<void> {
    const { mtimeMs } = await lstat(path);
    if (Date.now() - mtimeMs > ABANDONED_AFTER_MS && !this.inUse.has(path)) await unlink(path);
  }
}
