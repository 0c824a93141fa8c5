import { copyBytes } from '../base/buffers.js';
import { ShardsmithError, toShardsmithError } from '../base/errors.js';
import type { GroupDescription } from '../format/header.js';
import { FramedRun, runPosition, type SpanCheck, type SpanRun } from '../format/spans.js';
import type { ShardHandle, ShardPlace } from '../targets/target.js';
import { callOptionsOf } from './target-calls.js';

export interface SourceRead extends SpanCheck {
  /** What the target gave, checksums included. */
  bytesRead: number;
  /** Damaged spans for which another copy of the shard stood in, counted like `damaged`. */
  patched?: number[];
}

/** Checked spans of one shard, however it is stored. */
export interface ShardSource {
  /** What is avoided when this source is slow or fails: its target, unless it shares that with others. */
  readonly healthKey: object;
  /** Fills `into` with the run, and says which of its spans cannot be trusted. */
  read(run: SpanRun, into: Uint8Array, signal: AbortSignal): Promise<SourceRead>;
  close(): Promise<void>;
}

/** A shard in our own format. It is opened at the first read, and again if that failed. */
class StoredShard implements ShardSource {
  readonly healthKey: object;
  private handle: Promise<ShardHandle> | undefined;
  private opening: AbortController | undefined;
  private isClosed = false;

  constructor(
    private readonly group: GroupDescription,
    private readonly place: ShardPlace,
    isAloneOnTarget: boolean,
  ) {
    this.healthKey = isAloneOnTarget ? place.target : this;
  }

  async read(run: SpanRun, into: Uint8Array, signal: AbortSignal): Promise<SourceRead> {
    const framed = new FramedRun(this.group, run, into);
    try {
      const handle = await this.open();
      signal.throwIfAborted();
      const bytesRead = await handle.read(framed.buffers, runPosition(this.group, run), { signal });
      return { ...framed.check(bytesRead), bytesRead };
    } catch (error) {
      throw toShardsmithError(error, `cannot read ${this.place.name} from ${this.place.target.location}`);
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.opening?.abort();
    await this.handle?.then((handle) => handle.close()).catch(() => {});
  }

  private open(): Promise<ShardHandle> {
    if (this.isClosed) throw new ShardsmithError('ERR_CLOSED', 'the reader is closed');
    this.handle ??= this.openAnew().catch((error) => {
      this.handle = undefined;
      throw error;
    });
    return this.handle;
  }

  private async openAnew(): Promise<ShardHandle> {
    this.opening = new AbortController();
    try {
      return await this.place.target.open(this.place.name, callOptionsOf(this.opening));
    } finally {
      this.opening = undefined;
    }
  }
}

/** Several copies of one shard. The first is read, and the others make up for its damage. */
class ShardCopies implements ShardSource {
  readonly healthKey = this;

  constructor(
    private readonly spanBytes: number,
    private readonly copies: readonly ShardSource[],
  ) {}

  async read(run: SpanRun, into: Uint8Array, signal: AbortSignal): Promise<SourceRead> {
    const checksums = new Uint32Array(Math.ceil(run.bytes / this.spanBytes));
    const result = { checksums, damaged: [...checksums.keys()], patched: [] as number[], bytesRead: 0 };
    const errors: unknown[] = [];
    for (const copy of this.copies) {
      const isFirst = copy === this.copies[0];
      const content = isFirst ? into : Buffer.allocUnsafe(run.bytes);
      const read = await copy.read(run, content, signal).catch((error) => void errors.push(error));
      if (!read) continue;
      for (const span of result.damaged.filter((wanted) => !read.damaged.includes(wanted))) {
        checksums[span] = read.checksums[span]!;
        if (isFirst) continue;
        copyBytes(content.subarray(span * this.spanBytes, (span + 1) * this.spanBytes), into, span * this.spanBytes);
        result.patched.push(span);
      }
      result.damaged = result.damaged.filter((span) => read.damaged.includes(span));
      result.bytesRead += read.bytesRead;
      if (result.damaged.length === 0) break;
    }
    if (errors.length === this.copies.length) throw errors[0];
    return result;
  }

  async close(): Promise<void> {
    await Promise.all(this.copies.map((copy) => copy.close()));
  }
}

/** For each shard of a group: where it is, where its copies are (best first), or undefined if it is lost. */
export type ShardPlaces = readonly (ShardPlace | readonly ShardPlace[] | undefined)[];

export function openSources(group: GroupDescription, places: ShardPlaces): (ShardSource | undefined)[] {
  const copiesOfShards = places.map((entry) => [entry ?? []].flat());
  const targets = copiesOfShards.flat().map(({ target }) => target);
  const isAlone = ({ target }: ShardPlace) => targets.indexOf(target) === targets.lastIndexOf(target);
  return copiesOfShards.map((copies) => {
    const sources = copies.map((place) => new StoredShard(group, place, isAlone(place)));
    return sources.length > 1 ? new ShardCopies(group.spanBytes, sources) : sources[0];
  });
}
