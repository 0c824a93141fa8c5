import { copyBytes, gather, totalBytes } from '../base/buffers.js';
import { ShardsmithError } from '../base/errors.js';
import { checkMode, checkName, selectNames } from './names.js';
import type { CreateOptions, ListOptions, ShardHandle, Target, Upload } from './target.js';

let targetsMade = 0;

/** Shards in this process's memory. */
export class MemoryTarget implements Target {
  readonly location = `memory:${++targetsMade}`;
  /** The stored shards, by name. */
  readonly shards = new Map<string, Uint8Array>();

  async create(name: string, { mode = 'new', expectedBytes = 0 }: CreateOptions = {}): Promise<Upload> {
    checkName(name);
    if (checkMode(mode) !== 'replace') this.refuseExisting(name);
    let space = Buffer.alloc(expectedBytes);
    let content: Uint8Array = space.subarray(0, 0);
    let isAborted = false;
    if (mode === 'live') this.shards.set(name, content);
    return {
      write: async (buffers) => {
        const earlier = content;
        const needed = earlier.length + totalBytes(buffers);
        if (needed > space.length) space = Buffer.concat([earlier], Math.max(needed, 2 * space.length));
        content = space.subarray(0, gather(buffers, space, earlier.length));
        if (this.shards.get(name) === earlier) this.shards.set(name, content);
      },
      commit: async () => {
        if (isAborted) throw new ShardsmithError('ERR_ABORTED', `the upload of ${name} was given up`, { name });
        if (mode === 'new') this.refuseExisting(name);
        if (mode !== 'live') this.shards.set(name, content);
      },
      abort: async () => {
        isAborted = true;
      },
    };
  }

  async open(name: string): Promise<ShardHandle> {
    const shard = this.find(name);
    return {
      size: async () => shard.length,
      read: async (buffers, position) => {
        let at = position;
        for (const buffer of buffers) {
          const piece = shard.subarray(at, at + buffer.length);
          copyBytes(piece, buffer);
          at += piece.length;
        }
        return at - position;
      },
      close: async () => {},
    };
  }

  async *list(options?: ListOptions): AsyncIterable<string> {
    yield* selectNames(this.shards.keys(), options);
  }

  async delete(name: string): Promise<void> {
    this.shards.delete(checkName(name));
  }

  async rename(from: string, to: string): Promise<void> {
    const shard = this.find(from);
    this.refuseExisting(checkName(to));
    this.shards.set(to, shard);
    this.shards.delete(from);
  }

  private find(name: string): Uint8Array {
    const shard = this.shards.get(checkName(name));
    if (shard) return shard;
    throw new ShardsmithError('ERR_NOT_FOUND', `${this.location} has no shard ${name}`, { name });
  }

  private refuseExisting(name: string): void {
    if (this.shards.has(name))
      throw new ShardsmithError('ERR_EXISTS', `${this.location} already has ${name}`, { name });
  }
}
