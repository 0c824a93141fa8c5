import type { Readable } from 'node:stream';
import { types } from 'node:util';
import { checkFlag, checkInteger } from '../base/arguments.js';
import { type CallOptions, checkWaitOptions, systemClock } from '../base/clock.js';
import { invalidArgument, ShardsmithError, throwIfAborted, toShardsmithError } from '../base/errors.js';
import { copyingStream } from '../base/streams.js';
import { holdErrors, type Input, type InputSource, openInput } from '../files/input.js';
import { checkSink, type OutputOptions, type OutputSink, withProgress, writeOutput } from '../files/output.js';
import type { PassOptions } from '../repair/pacer.js';
import { type RangeOptions, resolveRange } from '../stripe/striped-reader.js';
import { TargetHealth } from '../stripe/target-health.js';
import type { Catalog } from './catalog/catalog.js';
import type { Transaction } from './catalog/database.js';
import { deleteObject, findObject, getObject, listObjects, noSuchObject } from './catalog/objects.js';
import { type Context, linkedController } from './context.js';
import { keyBytes } from './keys.js';
import { acquireLease, type LeaseRequest, withFreeKey } from './objects/acquire.js';
import { GroupChain } from './objects/group-chain.js';
import { describeObject, type ObjectInfo } from './objects/info.js';
import { putObject } from './objects/put.js';
import { ObjectReader } from './objects/reader.js';
import { forceRecovery } from './objects/recovery.js';
import { ObjectWriter } from './objects/writer.js';
import {
  checkBackground,
  type PolicyOptions,
  resolveLimits,
  resolvePolicy,
  type Settings,
  type StoreOptions,
} from './options.js';
import type { TargetInfo, TargetSpec } from './targets/membership.js';
import * as membership from './targets/membership.js';
import { TargetPool } from './targets/pool.js';
import { Turns } from './turns.js';
import { keepClean, keepHealing } from './upkeep/background.js';
import { type CleanUpResult, cleanUp } from './upkeep/clean-up.js';
import type { CleanUpOptions } from './upkeep/collect.js';
import { type HealOptions, type HealResult, heal } from './upkeep/heal.js';
import { type ScrubOptions, type ScrubResult, scrub } from './upkeep/scrub.js';
import { type StoreStatus, status } from './upkeep/status.js';

/** Each holds a file or socket for every shard, and some stripes of memory. */
const CALLS_AT_ONCE = 16;
const DEFAULT_PAGE_OBJECTS = 1000;
const MOST_PAGE_OBJECTS = 10_000;

/** The policy of a new object, where it is not the store's. */
export interface WriteOptions extends PolicyOptions, CallOptions {}

/** For `put` and `putFile`. */
export interface PutOptions extends WriteOptions, Pick<PassOptions, 'onProgress'> {}

/** For `append`. An object that exists keeps its policy. */
export interface AppendOptions extends WriteOptions {
  /** Start the object if there is none. Only then do the policy options apply. */
  create?: boolean;
}

/** Which bytes `getFile` reads, and whether it may replace a file. */
export interface GetFileOptions extends RangeOptions, OutputOptions, Pick<PassOptions, 'onProgress'> {}

/** Which page `list` gives. */
export interface ListOptions extends CallOptions {
  prefix?: string;
  /** Start after this key: the `next` of the page before. */
  after?: string;
  /** Default: 1,000. At most 10,000. */
  limit?: number;
}

/** One page of a listing. */
export interface ObjectPage {
  /** In the order of their keys' UTF-8 bytes. */
  objects: ObjectInfo[];
  /** Set if there are more. */
  next?: string;
}

/** Objects under keys, erasure-coded over a set of targets. Any number of processes may have one store open. */
export class Store {
  private readonly context: Context;
  private readonly closing = new AbortController();
  private readonly calls = new Set<Promise<unknown>>();
  private readonly deferred = new Set<Promise<unknown>>();
  private readonly ownTargets = new Set<string>();
  private readonly writes = new Turns(CALLS_AT_ONCE);
  private readonly reads = new Turns(CALLS_AT_ONCE);
  private closed: Promise<void> | undefined;

  /** Use `createStore` or `openStore`. */
  constructor(catalog: Catalog, settings: Settings, options: StoreOptions) {
    const { clock = systemClock, timeoutMs, backend, threads, onError } = options;
    const background = checkBackground(options);
    const report = (error: unknown) => onError?.(toShardsmithError(error, 'background work failed'));
    this.context = {
      ...settings,
      limits: resolveLimits(settings.limits, options),
      catalog,
      targets: new TargetPool(catalog.database.directory, { ...options, clock }),
      closing: this.closing.signal,
      io: { clock, timeoutMs, backend, threads, health: new TargetHealth(clock) },
      report,
      defer: (work) => track(this.deferred, work.catch(report)),
      settled: () => Promise.all(this.deferred),
    };
    if (background !== 'none') track(this.calls, keepClean(this.context));
    if (background === 'heal') track(this.calls, keepHealing(this.context, this.ownTargets));
  }

  /** Stores bytes or a stream. Readers get the old object or the new, never a mix. Resolves once it is durable. */
  put(key: string, source: Uint8Array | AsyncIterable<Uint8Array>, options: PutOptions = {}): Promise<ObjectInfo> {
    if (types.isUint8Array(source)) {
      const input: Input = { size: source.length, pour: (writer) => writer.write(source), close: async () => {} };
      return this.call(options, (signal) => this.writes.take(() => this.putInput(key, input, options, signal), signal));
    }
    if (typeof source?.[Symbol.asyncIterator] === 'function') return this.putFile(key, source, options);
    return Promise.reject(invalidArgument('source', 'a Uint8Array or a stream (putFile takes a path)', source));
  }

  /** Like `put`, from the file at a path. */
  putFile(key: string, source: InputSource, options: PutOptions = {}): Promise<ObjectInfo> {
    holdErrors(source);
    return this.call(options, (signal) => {
      const put = async () => this.putInput(key, await openInput(source, signal), options, signal);
      // A stream takes no turn: it may be waiting for one that has none.
      return typeof source === 'string' ? this.writes.take(put, signal) : put();
    });
  }

  /** A range of an object, by default all of it. A range that runs past the end stops there. */
  get(key: string, options: RangeOptions = {}): Promise<Buffer> {
    const get = async () => (await ObjectReader.open(this.context, keyBytes(key), options)).get(options);
    return this.call(options, (signal) => this.reads.take(get, signal));
  }

  /** Like `get`, into a file or stream. A file appears whole or not at all. */
  async getFile(key: string, output: OutputSink, options: GetFileOptions = {}): Promise<{ length: number }> {
    checkSink(output);
    return this.call(options, async (signal) => {
      const reader = await ObjectReader.open(this.context, keyBytes(key), options);
      const { from, to } = resolveRange(options, reader.length);
      const produce = withProgress((signal) => reader.chunks({ ...options, signal }), to - from, options.onProgress);
      await writeOutput(output, produce, { force: options.force, signal });
      return { length: to - from };
    });
  }

  /** Like `get`, as a stream. It reads the version that is current at its first read. */
  createReadStream(key: string, options: RangeOptions = {}): Readable {
    keyBytes(key);
    resolveRange(options, 0);
    const open = (signal: AbortSignal) => this.open(key, { signal });
    return copyingStream(async function* (signal) {
      yield* (await open(signal)).chunks({ ...options, signal });
    }, options.signal);
  }

  /** A reader of the current version, which stays readable for the grace period after it is replaced. */
  open(key: string, options: CallOptions = {}): Promise<ObjectReader> {
    return this.call(options, (signal) => ObjectReader.open(this.context, keyBytes(key), { signal }));
  }

  /** Fails with `ERR_NOT_FOUND` if there is no such object. */
  stat(key: string, options: CallOptions = {}): Promise<ObjectInfo> {
    return this.call(options, async () => {
      const bytes = keyBytes(key);
      return describeObject(await this.context.catalog.read((db) => getObject(db, bytes), options.signal));
    });
  }

  /** One page of the objects whose keys start with `prefix`. */
  list(options: ListOptions = {}): Promise<ObjectPage> {
    return this.call(options, async (signal) => {
      const [prefix, after] = [keyBytes(options.prefix ?? '', 'prefix', 0), keyBytes(options.after ?? '', 'after', 0)];
      const limit = checkInteger('limit', options.limit ?? DEFAULT_PAGE_OBJECTS, 1, MOST_PAGE_OBJECTS);
      const rows = await this.context.catalog.read((db) => listObjects(db, prefix, after, limit + 1), signal);
      const objects = rows.slice(0, limit).map(describeObject);
      return rows.length > limit ? { objects, next: objects.at(-1)!.key } : { objects };
    });
  }

  /** Returns whether there was such an object. Its space is freed after the grace period. */
  delete(key: string, options: CallOptions = {}): Promise<boolean> {
    return this.call(options, (signal) => {
      const bytes = keyBytes(key);
      return withFreeKey(this.context, bytes, { signal, force: true }, async (transaction) => {
        const object = await findObject(transaction.db, bytes);
        if (object) await deleteObject(transaction, object);
        return object !== undefined;
      });
    });
  }

  /** Takes the key's lease, for a new version. That replaces the old one at the first `sync()` or `close()`. */
  create(key: string, options: WriteOptions = {}): Promise<ObjectWriter> {
    return this.startWriter(key, options, async () => ({}));
  }

  /** Takes the key's lease, to write on at the object's end. */
  append(key: string, options: AppendOptions = {}): Promise<ObjectWriter> {
    return this.startWriter(key, options, async ({ db }, bytes) => {
      const mayCreate = checkFlag('create', options.create ?? false);
      const object = await findObject(db, bytes);
      if (!object && !mayCreate) throw noSuchObject(bytes);
      return object ?? {};
    });
  }

  /**
   * Fences the key's writer at once, and closes the object with every synced byte and whatever more can be confirmed.
   * If too many targets are down for that, the bytes after the last sync are given up.
   */
  recoverLease(key: string, options: CallOptions = {}): Promise<{ length: number }> {
    return this.call(options, async (signal) => ({ length: await forceRecovery(this.context, keyBytes(key), signal) }));
  }

  /** Rebuilds what is missing, damaged or out of reach, moves what is misplaced, and deletes what is dead. */
  heal(options: HealOptions = {}): Promise<HealResult> {
    return this.call(options, (signal) => heal(this.context, { ...options, signal }));
  }

  /** Does once what `background: 'cleanup'` does: recovers overdue leases, and deletes what is dead. */
  cleanUp(options: CleanUpOptions = {}): Promise<CleanUpResult> {
    return this.call(options, (signal) => cleanUp(this.context, { ...options, signal }));
  }

  /** Reads every shard, and queues what is damaged. It goes on from where the last scrub stopped. */
  scrub(options: ScrubOptions = {}): Promise<ScrubResult> {
    return this.call(options, (signal) => scrub(this.context, { ...options, signal }));
  }

  /** How the targets and groups stand now, and how much more can be lost. */
  status(options: CallOptions = {}): Promise<StoreStatus> {
    return this.call(options, (signal) => status(this.context, signal));
  }

  /** Adds a blank target. One that the store has had before is taken back, and gets the domain and type given. */
  addTarget(target: string | TargetSpec, options: CallOptions = {}): Promise<TargetInfo> {
    return this.call(options, async (signal) =>
      membership.admitTarget(this.context, await membership.toCandidate(this.context.targets, target), {}, signal),
    );
  }

  /** Puts no more shards on a target, named by its id or location. Healing moves off those that it has. */
  drainTarget(target: string, options: CallOptions = {}): Promise<TargetInfo> {
    return this.call(options, (signal) => membership.drainTarget(this.context, target, signal));
  }

  /** Forgets a target that is drained. With `force`, whatever it still holds counts as lost. */
  removeTarget(target: string, options: CallOptions & { force?: boolean } = {}): Promise<TargetInfo> {
    return this.call(options, (signal) =>
      membership.removeTarget(this.context, target, options.force === true, signal),
    );
  }

  /** Has a blank target take another's place, domain and type. By default it is at the same location. */
  replaceTarget(target: string, replacement?: string | TargetSpec, options: CallOptions = {}): Promise<TargetInfo> {
    return this.call(options, (signal) => membership.replaceTarget(this.context, target, replacement, signal));
  }

  /** Records a target's new address, once its identity is found there. */
  moveTarget(target: string, location: string, options: CallOptions = {}): Promise<TargetInfo> {
    return this.call(options, (signal) => membership.moveTarget(this.context, target, location, signal));
  }

  /**
   * Registers the storage node that this process runs over `directory`, at `location`. With `background: 'heal'`
   * the store then sends its heartbeats. A new node's domain is its host, unless you give one.
   */
  registerNode(directory: string, node: TargetSpec, options: CallOptions = {}): Promise<TargetInfo> {
    return this.call(options, async (signal) => {
      const target = await membership.admitNode(this.context, directory, node, signal);
      this.ownTargets.add(target.id);
      return target;
    });
  }

  /** Stops all work. Calls that are still running fail with `ERR_CLOSED`, and open writers are aborted. */
  close(): Promise<void> {
    this.closing.abort(new ShardsmithError('ERR_CLOSED', 'the store is closed'));
    this.closed ??= (async () => {
      while (this.calls.size + this.deferred.size > 0) await Promise.all([...this.calls, ...this.deferred]);
      await this.context.catalog.database.close();
    })();
    return this.closed;
  }

  private async putInput(key: string, input: Input, options: PutOptions, signal: AbortSignal): Promise<ObjectInfo> {
    try {
      const policy = resolvePolicy(this.context.policy, options);
      return await putObject(this.context, keyBytes(key), input, policy, { ...options, signal });
    } finally {
      await input.close();
    }
  }

  private startWriter(
    key: string,
    options: WriteOptions,
    findStart: (transaction: Transaction, key: Buffer) => Promise<Partial<LeaseRequest & { length: number }>>,
  ): Promise<ObjectWriter> {
    return this.call(options, async () => {
      const { context } = this;
      const [bytes, policy] = [keyBytes(key), JSON.stringify(resolvePolicy(context.policy, options))];
      let offset = 0;
      const describe = async (transaction: Transaction) => {
        const start = await findStart(transaction, bytes);
        offset = start.length ?? 0;
        return { policy, ...start };
      };
      // It outlives this call, and so needs a signal of its own.
      const life = linkedController(options.signal, context.closing);
      const lease = await acquireLease(context, bytes, 'writer', describe, life.signal).catch((error) => {
        life.abort();
        throw error;
      });
      return new ObjectWriter(context, new GroupChain(context, lease, offset), () => life.abort());
    });
  }

  /** Runs a call that `close` aborts and waits for. */
  private async call<T>(options: CallOptions, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    checkWaitOptions(options);
    const stop = linkedController(options.signal, this.closing.signal);
    try {
      throwIfAborted(stop.signal);
      const result = work(stop.signal);
      track(this.calls, result);
      return await result;
    } finally {
      stop.abort(ENDED);
    }
  }
}

const ENDED = new ShardsmithError('ERR_CLOSED', 'the call has ended');

/** Keeps a promise that never rejects in the set, for as long as `work` runs. */
function track(running: Set<Promise<unknown>>, work: Promise<unknown>): void {
  const forget = () => running.delete(tracked);
  const tracked: Promise<unknown> = work.then(forget, forget);
  running.add(tracked);
}
