import { copyBytes } from '../base/buffers.js';
import { DEFAULT_TIMEOUT_MS, systemClock, type WaitOptions, withDeadline } from '../base/clock.js';
import { hasCode, ShardsmithError, toShardsmithError } from '../base/errors.js';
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

type Deadline = Required<Omit<WaitOptions, 'signal'>>;

/** A shard in our own format. It is opened at the first read, and again if that failed or never ended. */
class StoredShard implements ShardSource {
  readonly healthKey: object;
  private handle: Promise<ShardHandle> | undefined;
  private opening: { stop: AbortController; dueMs: number } | undefined;
  private isClosed = false;

  constructor(
    private readonly group: GroupDescription,
    private readonly place: ShardPlace,
    isAloneOnTarget: boolean,
    private readonly deadline: Deadline,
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
    await this.letGo();
  }

  private async letGo(): Promise<void> {
    const { handle, opening } = this;
    this.handle = undefined;
    this.opening = undefined;
    opening?.stop.abort();
    await handle?.then((opened) => opened.close()).catch(() => {});
  }

  private open(): Promise<ShardHandle> {
    if (this.isClosed) throw new ShardsmithError('ERR_CLOSED', 'the reader is closed');
    const { clock, timeoutMs } = this.deadline;
    if (this.opening && clock.now() >= this.opening.dueMs) void this.letGo();
    if (this.handle) return this.handle;
    const opening = { stop: new AbortController(), dueMs: clock.now() + timeoutMs };
    const handle = (async () => this.place.target.open(this.place.name, callOptionsOf(opening.stop)))();
    const keep = (outcome: Promise<ShardHandle> | undefined) => () => {
      if (this.opening !== opening) return;
      this.opening = undefined;
      this.handle = outcome;
    };
    handle.then(keep(handle), keep(undefined));
    this.opening = opening;
    this.handle = handle;
    return handle;
  }
}

/** Several copies of one shard. The first is read, and the others make up for its damage. */
export class ShardCopies implements ShardSource {
  readonly healthKey = this;

  constructor(
    private readonly spanBytes: number,
    private copies: readonly ShardSource[],
    private readonly deadline: Deadline = { clock: systemClock, timeoutMs: DEFAULT_TIMEOUT_MS },
  ) {}

  async read(run: SpanRun, into: Uint8Array, signal: AbortSignal): Promise<SourceRead> {
    const { copies, spanBytes } = this;
    const checksums = new Uint32Array(Math.ceil(run.bytes / spanBytes));
    const result = { checksums, damaged: [...checksums.keys()], patched: [] as number[], bytesRead: 0 };
    const errors: unknown[] = [];
    let absentCopies = 0;
    for (const [turn, copy] of copies.entries()) {
      // Not `into`: a copy that has been given up may still write.
      const content = Buffer.allocUnsafeSlow(run.bytes);
      const reading = copy.read(run, content, signal);
      const read = await (turn < copies.length - 1 ? this.withinShare(copy, reading, signal) : reading).catch(
        (error) => {
          errors.push(error);
          if (hasCode(error, 'ERR_NOT_FOUND')) absentCopies++;
        },
      );
      if (!read) continue;
      const damaged = new Set(read.damaged);
      for (const span of result.damaged.filter((wanted) => !damaged.has(wanted))) {
        checksums[span] = read.checksums[span]!;
        copyBytes(content.subarray(span * spanBytes, (span + 1) * spanBytes), into, span * spanBytes);
        if (turn > absentCopies) result.patched.push(span);
      }
      result.damaged = result.damaged.filter((span) => damaged.has(span));
      result.bytesRead += read.bytesRead;
      if (result.damaged.length === 0) break;
    }
    if (errors.length === copies.length) throw errors.find((error) => !hasCode(error, 'ERR_NOT_FOUND')) ?? errors[0];
    return result;
  }

  async close(): Promise<void> {
    await Promise.all(this.copies.map((copy) => copy.close()));
  }

  /** A copy that stalls must leave time for the others, and comes last from then on. */
  private async withinShare(copy: ShardSource, reading: Promise<SourceRead>, signal: AbortSignal): Promise<SourceRead> {
    const timeoutMs = Math.ceil(this.deadline.timeoutMs / this.copies.length);
    try {
      return await withDeadline(reading, 'reading a copy of a shard', { ...this.deadline, timeoutMs, signal });
    } catch (error) {
      if (hasCode(error, 'ERR_TIMEOUT')) this.copies = [...this.copies.filter((other) => other !== copy), copy];
      throw error;
    }
  }
}

/** For each shard of a group: where it is, where its copies are (best first), or undefined if it is lost. */
export type ShardPlaces = readonly (ShardPlace | readonly ShardPlace[] | undefined)[];

export function openSources(
  group: GroupDescription,
  places: ShardPlaces,
  { clock = systemClock, timeoutMs = DEFAULT_TIMEOUT_MS }: WaitOptions = {},
): (ShardSource | undefined)[] {
  const deadline = { clock, timeoutMs };
  const copiesOfShards = places.map((entry) => [entry ?? []].flat());
  const targets = copiesOfShards.flat().map(({ target }) => target);
  const isAlone = ({ target }: ShardPlace) => targets.indexOf(target) === targets.lastIndexOf(target);
  return copiesOfShards.map((copies) => {
    const sources = copies.map((place) => new StoredShard(group, place, isAlone(place), deadline));
    return sources.length > 1 ? new ShardCopies(group.spanBytes, sources, deadline) : sources[0];
  });
}
