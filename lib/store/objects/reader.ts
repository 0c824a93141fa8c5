import { constants } from 'node:buffer';
import type { Readable } from 'node:stream';
import { totalBytes } from '../../base/buffers.js';
import type { CallOptions } from '../../base/clock.js';
import { hasCode, invalidArgument, ShardsmithError, throwIfAborted } from '../../base/errors.js';
import { copyingStream } from '../../base/streams.js';
import type { ShardFailure } from '../../stripe/shard-upload.js';
import { storedGroup } from '../../stripe/stored-group.js';
import { type RangeOptions, readInto, resolveRange, StripedReader } from '../../stripe/striped-reader.js';
import { findGroup, type Group, isReadable } from '../catalog/groups.js';
import { getObject, groupsFrom } from '../catalog/objects.js';
import { type Context, linkedController } from '../context.js';
import { quote } from '../keys.js';
import { damageListeners } from '../upkeep/damage.js';
import { describeObject, type ObjectInfo } from './info.js';

/** Reads one version of an object, at the length that it had when it was opened. Reads may overlap. */
export class ObjectReader {
  /** In bytes. */
  readonly length: number;
  private readonly closing = new AbortController();

  private constructor(
    private readonly context: Context,
    readonly info: ObjectInfo,
    /** The groups near the last read. The rest are looked up as they are needed. */
    private groups: Group[],
  ) {
    this.length = info.length;
  }

  /** Use `store.open`. `range` says which groups to look up at once. */
  static open(context: Context, key: Uint8Array, range: RangeOptions): Promise<ObjectReader> {
    resolveRange(range, 0);
    return context.catalog.read(async (db) => {
      const object = await getObject(db, key);
      const { from, to } = resolveRange(range, object.length);
      return new ObjectReader(context, describeObject(object), await groupsFrom(db, object.version, from, to));
    }, range.signal);
  }

  /** Fills `buffer` with the bytes from `position`. Returns how many: fewer only at the end of the object. */
  read(buffer: Uint8Array, position = 0, options: CallOptions = {}): Promise<number> {
    return readInto(this, buffer, position, options);
  }

  /** A range, by default everything, in one buffer. */
  async get(options: RangeOptions = {}): Promise<Buffer> {
    const { from, to } = resolveRange(options, this.length);
    if (to - from > constants.MAX_LENGTH) throw invalidArgument('length', 'small enough for a Buffer', to - from);
    const buffer = Buffer.allocUnsafeSlow(to - from);
    await this.read(buffer, from, options);
    return buffer;
  }

  /** A stream of a range, by default of everything. */
  createReadStream(options: RangeOptions = {}): Readable {
    resolveRange(options, this.length);
    return copyingStream((signal) => this.chunks({ ...options, signal }), options.signal);
  }

  /** A range with no copy: a list of views for each stripe. They are reused as soon as the loop goes on. */
  async *chunks(options: RangeOptions = {}): AsyncGenerator<Buffer[]> {
    const { from, to } = resolveRange(options, this.length);
    const stop = linkedController(options.signal, this.closing.signal, this.context.closing);
    const { signal } = stop;
    try {
      throwIfAborted(signal);
      for (let position = from; position < to; ) {
        const group = await this.groupAt(position, signal);
        const reader = await this.readerOf(group);
        try {
          const range = { offset: position - group.label.offset, length: to - position, signal };
          for await (const views of reader.chunks(range)) {
            position += totalBytes(views);
            yield views;
          }
        } catch (error) {
          if (!hasCode(error, 'ERR_UNRECOVERABLE')) throw error;
          await this.relocate(group, error, signal);
        } finally {
          await reader.close();
        }
      }
    } finally {
      stop.abort();
    }
  }

  /** Stops all reads and streams. Between reads a reader holds nothing open. */
  async close(): Promise<void> {
    this.closing.abort(new ShardsmithError('ERR_CLOSED', 'the reader is closed'));
  }

  private async groupAt(position: number, signal: AbortSignal): Promise<Group> {
    const holds = ({ label, description }: Group) =>
      label.offset <= position && position < label.offset + description.length;
    const known = this.groups.find(holds);
    if (known) return known;
    const groups = await this.context.catalog.read(
      (db) => groupsFrom(db, this.info.version, position, this.length),
      signal,
    );
    const found = groups.find(holds);
    if (!found) throw this.gone();
    this.groups = groups;
    return found;
  }

  private async readerOf(group: Group): Promise<StripedReader> {
    const { context } = this;
    const { onDamage, onFailure } = damageListeners(context, group);
    const readable = storedGroup(group.description, await context.targets.sourcesOf(group), context.io);
    return new StripedReader(readable, context.io).on('damage', onDamage).on('failure', onFailure);
  }

  /** Shards may have been moved or deleted since the group was looked up. Throws unless it is worth another try. */
  private async relocate(group: Group, error: ShardsmithError, signal: AbortSignal): Promise<void> {
    const fresh = await this.context.catalog.read((db) => findGroup(db, group.id), signal);
    if (!fresh) throw this.gone();
    const addresses = ({ shards }: Group) =>
      String(
        shards
          .filter(isReadable)
          .map((copy) => [copy.shard, copy.generation, copy.location].join(' '))
          .sort(),
      );
    if (addresses(fresh) !== addresses(group)) {
      this.groups = [fresh];
      return;
    }
    const { key, offset } = group.label;
    // A wrong secret is no loss of data.
    const refusal = (error.details.failures as ShardFailure[]).find(
      (failure) => failure.error.code === 'ERR_ACCESS_DENIED',
    );
    const fault = refusal?.error ?? error;
    const message = `cannot read ${quote(key)}${offset > 0 ? `, in the group at byte ${offset}` : ''}: ${fault.message}`;
    throw new ShardsmithError(fault.code, message, { ...fault.details, key, offset }, { cause: fault.cause });
  }

  private gone(): ShardsmithError {
    const { key, version } = this.info;
    const message = `this version of ${quote(key)} was replaced or deleted, and its grace period is over`;
    return new ShardsmithError('ERR_NOT_FOUND', message, { key, version });
  }
}
