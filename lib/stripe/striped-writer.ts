import { Writable } from 'node:stream';
import { checkWaitOptions, forwardAbort, onAbort } from '../base/clock.js';
import type { Target } from '../targets/target.js';
import type { GroupWriter } from './group-writer.js';
import { ShardSet, type WriteOptions, type WriteResult } from './shard-set.js';
import type { ShardFailure } from './shard-upload.js';

/**
 * A stream that writes one group. It finishes only once the shards are durable, and emits `failure`, with the
 * shard and the error, whenever it drops one.
 */
export class StripedWriter extends Writable {
  /** Set before `finish` is emitted. */
  result: WriteResult | undefined;
  private readonly stop: AbortController;
  private readonly set: ShardSet;
  private writer!: GroupWriter;
  private outcome: Promise<WriteResult> | undefined;
  private endInput = () => {};

  /** Use `createStripedWriter`. */
  constructor(targets: readonly Target[], options: WriteOptions) {
    // Bad options must throw before `super`, which schedules `_construct`.
    checkWaitOptions(options);
    const stop = new AbortController();
    const onFailure = (failure: ShardFailure) => process.nextTick(() => this.emit('failure', failure));
    const set = new ShardSet(targets, { ...options, signal: stop.signal, onFailure });
    super({ highWaterMark: 1024 * 1024 });
    this.stop = stop;
    this.set = set;
    // The write decides what an abort means: once the shards are durable, it is too late for one.
    const stopListening = forwardAbort(stop, options.signal);
    this.once('close', stopListening);
  }

  override _construct(callback: (error?: Error) => void): void {
    let isReady = false;
    this.outcome = this.set.write((writer) => {
      this.writer = writer;
      isReady = true;
      callback();
      return new Promise((resolve, reject) => {
        this.endInput = resolve;
        onAbort(this.stop.signal, reject);
      });
    });
    this.outcome.catch((error) => {
      this.destroy(error);
      if (!isReady) callback();
    });
  }

  override _writev(chunks: { chunk: Buffer }[], callback: (error?: Error) => void): void {
    (async () => {
      for (const { chunk } of chunks) await this.writer.write(chunk);
    })().then(() => callback(), callback);
  }

  override _final(callback: (error?: Error) => void): void {
    this.endInput();
    this.outcome!.then((result) => {
      this.result = result;
      callback();
    }, callback);
  }

  override destroy(error?: Error): this {
    // Node holds `_destroy` back until `_construct` is done, which may be waiting for a target.
    if (!this.result) this.stop.abort(error);
    return super.destroy(error);
  }

  override _destroy(error: Error | null, callback: (error: Error | null) => void): void {
    const done = () => callback(error);
    Promise.resolve(this.outcome).then(done, done);
  }
}

/** A stream that codes what is written to it, and deals the shards to the targets in turn. */
export function createStripedWriter(targets: readonly Target[], options: WriteOptions = {}): StripedWriter {
  return new StripedWriter(targets, options);
}
