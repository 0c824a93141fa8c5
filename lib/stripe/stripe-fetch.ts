import { type Clock, onAbort } from '../base/clock.js';
import { ShardsmithError, toShardsmithError } from '../base/errors.js';
import type { UnitCoder } from '../coder/index.js';
import { shardOf, unitsOf } from '../codes/code.js';
import { allShards, type Layout, type Stripe, type UnitRange } from '../format/layout.js';
import { crc32cSpans } from '../native/index.js';
import { recycleBuffer, takeBuffer } from './buffer-pool.js';
import type { ShardSource, SourceRead } from './shard-source.js';
import type { ShardFailure } from './shard-upload.js';
import { type Course, SpanState, SpanStates } from './span-states.js';
import { type DamagedSpan, StripeSpans } from './stripe-spans.js';
import type { TargetHealth } from './target-health.js';

/** What a reader's work has cost so far. */
export interface ReadStatistics {
  /** What each shard's target gave, checksums included. */
  bytesPerShard: number[];
  /** Stripes in which something was decoded. */
  degradedStripes: number;
  /** Reads that were so late that a replacement was sought. */
  hedges: number;
  /** Time spent waiting for targets, summed over stripes. Stripes overlap, so it can exceed the time passed. */
  readMs: number;
  decodeMs: number;
}

/** What all fetches from one group share. */
export interface FetchContext {
  layout: Layout;
  coder: UnitCoder;
  sources: readonly (ShardSource | undefined)[];
  health: TargetHealth;
  clock: Clock;
  timeoutMs: number;
  hedge: boolean;
  statistics: ReadStatistics;
  onDamage(damage: DamagedSpan): void;
  onFailure(failure: ShardFailure): void;
}

export interface FetchOptions {
  signal?: AbortSignal;
  /** List spans that are beyond repair in the result, instead of failing. */
  keepGoing?: boolean;
  /** Read every wanted span that may be readable, however slow its target: for checking shards. */
  readAllWanted?: boolean;
  /** Shards that are not to be tried. With `keepGoing` one that times out is added, so that it stalls only once. */
  givenUp?: Set<number>;
}

/** One request to a source. It has a buffer of its own, so an answer that comes too late harms nothing. */
interface Read {
  unit: number;
  firstSpan: number;
  endSpan: number;
  bytes: number;
  buffer: Buffer;
  source: ShardSource;
  startedMs: number;
  isRetry: boolean;
  isLate: boolean;
}

/** Gets the wanted ranges of one stripe: reads them, and plans anew whenever a read fails or is late. */
export class StripeFetch {
  private readonly spans: StripeSpans;
  private readonly states: SpanStates;
  private readonly reads = new Set<Read>();
  private readonly stop = new AbortController();
  private readonly errors: ShardFailure[] = [];
  private hasEnded = false;
  private lastAnswerMs = -Infinity;
  private cancelTimer = () => {};
  private timerDueMs = Infinity;
  private resolve!: (courses: Course[]) => void;
  private reject!: (error: unknown) => void;

  constructor(
    private readonly context: FetchContext,
    stripe: Stripe,
    wanted: readonly UnitRange[],
    private readonly options: FetchOptions,
  ) {
    const { layout, coder } = context;
    this.spans = new StripeSpans(layout, stripe);
    this.states = new SpanStates(coder, layout.totalShards * layout.parts, this.spans.spansPerUnit);
    for (let unit = 0; unit < layout.totalShards * layout.parts; unit++) {
      const storedSpans = Math.ceil(this.spans.storedBytes(unit, 0, Infinity) / layout.spanBytes);
      this.states.set(unit, 0, storedSpans, this.firstState(shardOf(layout, unit)));
      this.states.set(unit, storedSpans, this.spans.spansPerUnit, SpanState.good);
    }
    for (const { unit, from, to } of wanted) {
      this.states.want(unit, Math.floor(from / layout.spanBytes), Math.ceil(to / layout.spanBytes));
    }
  }

  async run(): Promise<StripeSpans> {
    const { clock, statistics } = this.context;
    const startedMs = clock.now();
    const gathered = new Promise<Course[]>((resolve, reject) => {
      this.resolve = (courses) => this.end(() => resolve(courses));
      this.reject = (error) => this.end(() => reject(error));
    });
    const stopListening = onAbort(this.options.signal, this.reject);
    try {
      if (!this.options.signal?.aborted) this.advance();
      const courses = await gathered;
      const gatheredMs = clock.now();
      statistics.readMs += gatheredMs - startedMs;
      this.listFaults(courses);
      const degraded = courses.filter((course) => course.plan);
      if (degraded.length === 0) return this.spans;
      for (const course of degraded) await this.decode(course);
      statistics.degradedStripes++;
      statistics.decodeMs += clock.now() - gatheredMs;
      return this.spans;
    } catch (error) {
      this.spans.release();
      throw error;
    } finally {
      stopListening();
    }
  }

  private firstState(shard: number): SpanState {
    const { sources, health } = this.context;
    const source = sources[shard];
    if (!source || this.options.givenUp?.has(shard)) return SpanState.bad;
    return health.isAvoided(source.healthKey) || health.isAvoided(source) ? SpanState.avoided : SpanState.unread;
  }

  /** Starts whatever the cheapest course still lacks, or ends the fetch if that is nothing. */
  private advance(): void {
    const courses = this.states.courses(this.options.readAllWanted ?? false);
    const hopeless = courses.find((course) => course.lost.length > 0);
    if (hopeless && !this.options.keepGoing) {
      this.reject(this.unrecoverable(hopeless));
      return;
    }

    let isComplete = true;
    const requests = new Map<number, [number, number][]>();
    for (const { firstSpan, endSpan, needed } of courses) {
      for (const unit of needed) {
        const state = this.states.get(unit, firstSpan);
        isComplete &&= state === SpanState.good;
        if (state === SpanState.suspect) {
          for (let span = firstSpan; span < endSpan; span++) this.startRead(unit, span, span + 1, true);
        } else if (state === SpanState.unread || state === SpanState.avoided) {
          const runs = requests.get(unit) ?? [];
          if (runs.at(-1)?.[1] === firstSpan) runs.at(-1)![1] = endSpan;
          else requests.set(unit, [...runs, [firstSpan, endSpan]]);
        }
      }
    }
    for (const [unit, runs] of requests) for (const [first, end] of runs) this.startRead(unit, first, end, false);
    if (!isComplete) {
      this.watchReads();
      return;
    }
    for (const read of this.reads) if (read.isLate) this.context.health.avoid(read.source.healthKey);
    this.resolve(courses);
  }

  private startRead(unit: number, firstSpan: number, endSpan: number, isRetry: boolean): void {
    const { spans, context } = this;
    const source = context.sources[shardOf(context.layout, unit)]!;
    const bytes = spans.storedBytes(unit, firstSpan, endSpan);
    const paddedBytes = spans.spanStart(endSpan) - spans.spanStart(firstSpan);
    const buffer = takeBuffer(paddedBytes).fill(0, bytes, paddedBytes);
    const startedMs = context.clock.now();
    const read = { unit, firstSpan, endSpan, bytes, buffer, source, startedMs, isRetry, isLate: false };
    this.reads.add(read);
    this.states.set(unit, firstSpan, endSpan, SpanState.reading);
    source
      .read({ stripe: spans.stripe, unit, firstSpan, bytes }, buffer.subarray(0, bytes), this.stop.signal)
      .then(
        (result) => this.onAnswer(read, result),
        (error) => this.onError(read, toShardsmithError(error, 'cannot read a shard')),
      )
      .catch(this.reject);
  }

  private onAnswer(read: Read, { checksums, damaged, patched = [], bytesRead }: SourceRead): void {
    const { unit, firstSpan, endSpan, buffer } = read;
    const { layout, health, clock, statistics } = this.context;
    statistics.bytesPerShard[shardOf(layout, unit)]! += bytesRead;
    if (!this.reads.delete(read)) {
      recycleBuffer(buffer);
      return;
    }
    this.lastAnswerMs = clock.now();
    health.recordSuccess(read.source.healthKey, read.bytes, this.lastAnswerMs - read.startedMs);

    const piece = { buffer: this.spans.own(buffer), firstSpan, checksums };
    for (let span = firstSpan; span < endSpan; span++) {
      const isGood = !damaged.includes(span - firstSpan);
      this.states.set(unit, span, span + 1, isGood ? SpanState.good : SpanState.bad);
      if (isGood) this.spans.put(unit, span, piece);
    }
    for (const span of patched) this.spans.damaged.push(this.spans.describe({ unit, span: firstSpan + span }));
    for (const span of [...damaged, ...patched]) {
      this.context.onDamage(this.spans.describe({ unit, span: firstSpan + span }));
    }
    if (this.hasEnded) return;
    if (damaged.length > 0 || this.states.isRacing || this.reads.size === 0) this.advance();
    else this.watchReads();
  }

  /** The read's buffer is not recycled: a target that has failed is not trusted to have let go of it. */
  private onError(read: Read, error: ShardsmithError): void {
    if (!this.reads.has(read)) return;
    this.fail(read, error);
    if (!this.hasEnded) this.advance();
  }

  private fail(read: Read, error: ShardsmithError): void {
    const shard = shardOf(this.context.layout, read.unit);
    const isMissing = error.code === 'ERR_NOT_FOUND';
    const hasStalled = error.code === 'ERR_TIMEOUT';
    this.reads.delete(read);
    const isFinal = read.isRetry || isMissing || hasStalled;
    this.states.set(read.unit, read.firstSpan, read.endSpan, isFinal ? SpanState.bad : SpanState.suspect);
    // A missing shard says nothing about its target's other shards.
    this.context.health.avoid(isMissing ? read.source : read.source.healthKey);
    if (hasStalled && this.options.keepGoing) this.options.givenUp?.add(shard);
    this.errors.push({ shard, error });
    this.context.onFailure({ shard, error });
  }

  /** While answers keep coming, the reads still out may only be queued behind them. */
  private lateAtMs(read: Read): number {
    if (read.isLate || !this.context.hedge || this.options.readAllWanted) return Infinity;
    return Math.max(read.startedMs, this.lastAnswerMs) + this.context.health.lateAfterMs(read.bytes);
  }

  /** Makes sure of a wake-up by the time that the next read is late or out of time. */
  private watchReads(): void {
    const { clock, timeoutMs } = this.context;
    let dueMs = Infinity;
    for (const read of this.reads) dueMs = Math.min(dueMs, read.startedMs + timeoutMs, this.lateAtMs(read));
    if (dueMs >= this.timerDueMs) return;
    this.cancelTimer();
    this.timerDueMs = dueMs;
    this.cancelTimer = clock.schedule(Math.max(1, Math.ceil(dueMs - clock.now())), () => {
      this.timerDueMs = Infinity;
      try {
        this.onTimer();
      } catch (error) {
        this.reject(error);
      }
    });
  }

  private onTimer(): void {
    const { clock, timeoutMs, layout, statistics } = this.context;
    const nowMs = clock.now();
    for (const read of this.reads) {
      if (nowMs >= read.startedMs + timeoutMs) {
        const message = `reading shard ${shardOf(layout, read.unit)} took over ${timeoutMs} ms`;
        this.fail(read, new ShardsmithError('ERR_TIMEOUT', message, { timeoutMs }));
      } else if (nowMs >= this.lateAtMs(read)) {
        read.isLate = true;
        this.states.isRacing = true;
        this.states.set(read.unit, read.firstSpan, read.endSpan, SpanState.late);
        statistics.hedges++;
      }
    }
    if (!this.hasEnded) this.advance();
  }

  private end(settle: () => void): void {
    const mayHaveReadsOut = this.reads.size > 0 || this.errors.length > 0;
    this.hasEnded = true;
    this.reads.clear();
    this.cancelTimer();
    if (mayHaveReadsOut) this.stop.abort();
    settle();
  }

  private listFaults(courses: Course[]): void {
    const { layout, sources } = this.context;
    for (const { firstSpan, endSpan, decoded, lost } of courses) {
      for (const unit of [...decoded, ...lost]) {
        const isDamaged = sources[shardOf(layout, unit)] && this.states.get(unit, firstSpan) === SpanState.bad;
        for (let span = firstSpan; span < endSpan; span++) {
          if (isDamaged) this.spans.damaged.push(this.spans.describe({ unit, span }));
          if (lost.includes(unit)) this.spans.lost.push({ unit, span });
        }
      }
    }
  }

  private async decode({ firstSpan, endSpan, decoded, plan }: Course): Promise<void> {
    const { spans } = this;
    const { coder, layout } = this.context;
    for (const [first, end] of [...spans.contiguousRuns(plan!.reads, firstSpan, endSpan)]) {
      const [from, to] = [spans.spanStart(first), spans.spanStart(end)];
      const inputs = plan!.reads.map((unit) => spans.views(unit, from, to)[0]!);
      const buffers = decoded.map(() => spans.own(takeBuffer(to - from)));
      await coder.run(
        plan!,
        inputs,
        buffers.map((buffer) => buffer.subarray(0, to - from)),
      );
      decoded.forEach((unit, i) => {
        const buffer = buffers[i]!;
        const checksums = crc32cSpans(buffer.subarray(0, spans.storedBytes(unit, first, end)), layout.spanBytes);
        const piece = { buffer, firstSpan: first, checksums };
        for (let span = first; span < end; span++) spans.put(unit, span, piece);
      });
    }
  }

  private unrecoverable({ firstSpan }: Course): ShardsmithError {
    const { layout, sources, coder } = this.context;
    const { index, offset, bytes } = this.spans.stripe;
    const isBad = (unit: number) => this.states.get(unit, firstSpan) === SpanState.bad;
    const shards = allShards(layout).filter((shard) => unitsOf(layout, [shard]).some(isBad));
    const missing = shards.filter((shard) => !sources[shard]);
    const damaged = shards.filter((shard) => sources[shard]);
    const cause = this.errors[0]?.error;
    const faults = [
      missing.length > 0 && `missing shards: ${missing.join(', ')}`,
      damaged.length > 0 && `damaged or unreadable shards: ${damaged.join(', ')}`,
      cause?.message,
    ];
    const what = `stripe ${index} (bytes ${offset} to ${offset + bytes - 1}) has lost more than ${coder.code.name} can repair`;
    const details = { stripe: index, shards, missing, damaged, failures: this.errors };
    return new ShardsmithError('ERR_UNRECOVERABLE', [what, ...faults].filter(Boolean).join('; '), details, { cause });
  }
}
