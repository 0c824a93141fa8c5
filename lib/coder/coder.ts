import { checkInteger, checkOptions } from '../base/arguments.js';
import type { CallOptions } from '../base/clock.js';
import { invalidArgument, ShardsmithError, throwIfAborted } from '../base/errors.js';
import { checkColumns } from '../codes/check-columns.js';
import { type Code, range } from '../codes/code.js';
import { Locator } from '../codes/locator.js';
import { type ApplyOptions, type BufferNamer, Matrix } from '../native/index.js';
import { checkCount, checkShardIndexes, toUnits } from './arguments.js';
import { BoundedMap } from './bounded-map.js';
import { Decoding, hashPattern, type ShardsWithGaps } from './decoding.js';
import { ParityCheck } from './parity-check.js';
import { DEFAULT_CODE, resolveCode } from './registry.js';
import { planReads, type ReadPlan } from './shard-plans.js';
import { type ChecksumOptions, type CoderOptions, getUnitCoder, type UnitCoder } from './unit-coder.js';

/** Options of `Coder.plan`. */
export interface PlanOptions {
  /** What reading each shard costs, by index: 0 if it is in hand, more if it is slow or remote. Default: all 1. */
  costs?: readonly number[];
}

/** One buffer for each shard, all of one length. */
export type Shards = readonly Uint8Array[];

const nameInEncode: BufferNamer = (role, index) => `${role === 'inputs' ? 'data' : 'parity'}[${index}]`;
const nameInUpdate: BufferNamer = (role, index) =>
  role === 'outputs' ? `parity[${index}]` : index === 0 ? 'oldData' : 'newData';

/**
 * Codes buffers that the caller owns, without copies. All the buffers of a call have one length, a multiple of `parts`.
 * A call checks its arguments before it writes a byte. Leave the buffers of an async call alone until it settles.
 * After an abort, those that it was writing hold rubbish.
 */
export class Coder {
  /** The code's canonical spec. */
  readonly name: string;
  readonly dataShards: number;
  readonly parityShards: number;
  readonly totalShards: number;
  /** How many equal parts a shard has: 2 for `hhxor`, 1 for the other built-in codes. */
  readonly parts: number;
  readonly backend: string;
  readonly #code: Code;
  readonly #units: UnitCoder;
  readonly #options: ApplyOptions;
  readonly #encoder: Matrix;
  readonly #updaters: Matrix[] = [];
  readonly #decodings = new BoundedMap<number, Decoding>(64);
  #parityCheck?: ParityCheck;

  /** The same as `createCoder`. */
  constructor(spec: string = DEFAULT_CODE, options: CoderOptions = {}) {
    const { code } = resolveCode(spec);
    this.#code = code;
    this.#units = getUnitCoder(code, options);
    this.#options = { threads: this.#units.threads };
    this.name = code.name;
    this.dataShards = code.dataShards;
    this.parityShards = code.parityShards;
    this.totalShards = code.totalShards;
    this.parts = code.parts;
    this.backend = this.#units.backend;
    this.#encoder = this.#units.shardEncoder;
  }

  /** Overwrites `parity` with the parity of `data`. */
  async encode(data: Shards, parity: Shards, options: ChecksumOptions & CallOptions = {}): Promise<void> {
    const { checksums, spanBytes } = checkOptions(options);
    // Not a spread, which takes longer than coding 4 KiB shards.
    const { threads, signal } = this.#asyncOptions(options);
    await this.#encoder.apply(data, parity, { threads, signal, checksums, spanBytes }, nameInEncode);
  }

  /** `encode`, blocking. */
  encodeSync(data: Shards, parity: Shards, options?: ChecksumOptions): void {
    if (options === undefined) {
      this.#encoder.applySync(data, parity, this.#options, nameInEncode);
    } else {
      const { checksums, spanBytes } = checkOptions(options);
      this.#encoder.applySync(data, parity, { threads: this.#options.threads, checksums, spanBytes }, nameInEncode);
    }
  }

  /**
   * Overwrites `outputs[i]` with shard `wanted[i]`. `shards` has an entry for every shard: null if it is missing. The
   * bytes are trusted, so a corrupt shard gives wrong outputs. Throws `ERR_UNRECOVERABLE` if too much is missing.
   */
  async decode(shards: ShardsWithGaps, wanted: readonly number[], outputs: Shards, options: CallOptions = {}) {
    const applyOptions = this.#asyncOptions(options);
    const decoding = this.#decoding(shards, wanted, outputs);
    await decoding?.matrix.apply(decoding.inputsIn(shards), outputs, applyOptions, decoding.name);
  }

  /** `decode`, blocking. */
  decodeSync(shards: ShardsWithGaps, wanted: readonly number[], outputs: Shards): void {
    const decoding = this.#decoding(shards, wanted, outputs);
    decoding?.matrix.applySync(decoding.inputsIn(shards), outputs, this.#options, decoding.name);
  }

  /** Whether the parity matches the data, byte for byte. It needs every shard. */
  async verify(shards: Shards, options: CallOptions = {}): Promise<boolean> {
    const applyOptions = this.#asyncOptions(options);
    return (await this.#check().findMismatch(toUnits(shards, this.#code), applyOptions)) < 0;
  }

  /** `verify`, blocking. */
  verifySync(shards: Shards): boolean {
    return this.#check().findMismatchSync(toUnits(shards, this.#code), this.#options) < 0;
  }

  /**
   * The indexes of the corrupt shards, found without checksums. It needs every shard, and an MDS code. It is exact for
   * up to `floor(parityShards / 2)` corrupt shards, and throws `ERR_UNRECOVERABLE` if so few cannot explain the bytes.
   * More than `ceil(parityShards / 2)` can look like fewer, so prefer checksums where there are any.
   */
  async locate(shards: Shards, options: CallOptions = {}): Promise<number[]> {
    const applyOptions = this.#asyncOptions(options);
    const units = this.#unitsToLocateIn(shards);
    let position = await this.#check().findMismatch(units, applyOptions);
    if (position < 0) return [];
    const locator = new Locator(this.#code);
    while (position >= 0) position = await this.#checkAfter(locator, units, position).findMismatch(units, applyOptions);
    return locator.conclude();
  }

  /** `locate`, blocking. */
  locateSync(shards: Shards): number[] {
    const units = this.#unitsToLocateIn(shards);
    let position = this.#check().findMismatchSync(units, this.#options);
    if (position < 0) return [];
    const locator = new Locator(this.#code);
    while (position >= 0) position = this.#checkAfter(locator, units, position).findMismatchSync(units, this.#options);
    return locator.conclude();
  }

  /**
   * Changes `parity` in place, for data shard `index` going from `oldData` to `newData`. It needs no other data shard.
   * Several updates of the same parity may be in flight at once.
   */
  async update(index: number, oldData: Uint8Array, newData: Uint8Array, parity: Shards, options: CallOptions = {}) {
    const { threads, signal } = this.#asyncOptions(options);
    await this.#updater(index).apply([oldData, newData], parity, { threads, signal, accumulate: true }, nameInUpdate);
  }

  /** `update`, blocking. */
  updateSync(index: number, oldData: Uint8Array, newData: Uint8Array, parity: Shards): void {
    const options = { threads: this.#options.threads, accumulate: true };
    this.#updater(index).applySync([oldData, newData], parity, options, nameInUpdate);
  }

  /**
   * The cheapest reads that it finds to get the `wanted` shards from the `available` ones: by default, from all the
   * others. Give `decode` the shards that it names, and null for the rest. Throws `ERR_UNRECOVERABLE` if there are none.
   */
  plan(wanted: readonly number[], available?: readonly number[], options: PlanOptions = {}): ReadPlan {
    if (Array.isArray(options)) throw invalidArgument('options', 'an object such as { costs }', options);
    const lost = checkShardIndexes('wanted', wanted, this.#code);
    const offered =
      available === undefined
        ? range(0, this.totalShards).filter((shard) => !lost.includes(shard))
        : checkShardIndexes('available', available, this.#code);
    return planReads(this.#units, lost, offered, checkOptions(options).costs);
  }

  #asyncOptions(options: CallOptions): ApplyOptions {
    const { signal } = checkOptions(options);
    throwIfAborted(signal);
    return { threads: this.#options.threads, signal };
  }

  /** Undefined if nothing is wanted. */
  #decoding(shards: ShardsWithGaps, wanted: readonly number[], outputs: Shards): Decoding | undefined {
    checkCount('shards', shards, this.#code.totalShards);
    const pattern = hashPattern(shards);
    const known = this.#decodings.get(pattern);
    if (known?.fits(shards, wanted)) return known;
    const indexes = checkShardIndexes('wanted', wanted, this.#code);
    checkCount('outputs', outputs, indexes.length);
    if (indexes.length === 0) return undefined;
    return this.#decodings.remember(pattern, new Decoding(this.#units, shards, indexes));
  }

  #check(): ParityCheck {
    this.#parityCheck ??= new ParityCheck(this.#code, checkColumns(this.#code), this.backend);
    return this.#parityCheck;
  }

  #unitsToLocateIn(shards: Shards): Uint8Array[] {
    const { name, tolerance, parityShards } = this.#code;
    if (tolerance === parityShards) return toUnits(shards, this.#code);
    const message = `locate needs an MDS code, which survives any ${parityShards} losses; ${name} is sure of ${tolerance}`;
    throw new ShardsmithError('ERR_INVALID_ARGUMENT', message, { code: name });
  }

  /** Shows the locator one position, and returns a check for damage that it has not seen yet. */
  #checkAfter(locator: Locator, units: Shards, position: number): ParityCheck {
    locator.observe(units.map((unit) => unit[position]!));
    return new ParityCheck(this.#code, locator.columns, this.backend);
  }

  /** The shard's columns, twice: adding the old data's share of the parity takes it out. */
  #updater(index: number): Matrix {
    const { dataShards, parityShards, parts, parityRows } = this.#code;
    checkInteger('index', index, 0, dataShards - 1);
    if (!this.#updaters[index]) {
      const rows = range(0, parityShards * parts).flatMap((row) => {
        const share = range(0, parts).map((part) => parityRows[(row * dataShards + index) * parts + part]!);
        return [...share, ...share];
      });
      const coefficients = Uint8Array.from(rows);
      this.#updaters[index] = new Matrix({
        inputs: 2,
        outputs: parityShards,
        parts,
        coefficients,
        backend: this.backend,
      });
    }
    return this.#updaters[index];
  }
}

/** A coder for a spec such as `rs-10-4`, `lrc-12-2-2` or `RS-6-3-1024k`. The default is `rs-6-3`. */
export function createCoder(spec?: string, options?: CoderOptions): Coder {
  return new Coder(spec, options);
}
