import { checkInteger, checkOptions } from '../base/arguments.js';
import { type Code, range, shardOf, unitsOf } from '../codes/code.js';
import { Matrix, resolveBackend } from '../native/index.js';
import { BoundedMap } from './bounded-map.js';
import { PlanCache, type UnitPlan } from './plan-cache.js';

/** These change speed, never bytes. */
export interface CoderOptions {
  /** One of `listBackends()`. Default: the one in `SHARDSMITH_BACKEND`, else the best. */
  backend?: string;
  /** The most threads that one call may use. Default: one for each core, up to 8. */
  threads?: number;
}

/** Asks `encode` for checksums as well. */
export interface ChecksumOptions {
  /** Gets the CRC32C of each data shard, then of each parity shard, computed in the same pass. */
  checksums?: Uint32Array;
  /** Makes `checksums` one for each span of this size, shard by shard. Spans restart at each part of a shard. */
  spanBytes?: number;
}

/** A code bound to a backend. It works on units, with one buffer for each. */
export class UnitCoder {
  /** Encodes with one buffer for each whole shard. */
  readonly shardEncoder: Matrix;
  readonly #plans: PlanCache;
  readonly #encoder: Matrix;

  constructor(
    readonly code: Code,
    readonly backend: string,
    readonly threads: number | undefined,
  ) {
    const { dataShards, parityShards, parts, parityRows: coefficients } = code;
    this.#plans = new PlanCache(code, backend);
    this.#encoder = new Matrix({ inputs: dataShards * parts, outputs: parityShards * parts, coefficients, backend });
    this.shardEncoder =
      parts === 1
        ? this.#encoder
        : new Matrix({ inputs: dataShards, outputs: parityShards, parts, coefficients, backend });
  }

  /**
   * `costs` has an entry for each unit: 0 if it is in hand, Infinity if it is unavailable. A wanted unit that is
   * available is read or rebuilt, whichever is cheaper. Returns undefined if no plan exists.
   */
  plan(wanted: readonly number[], costs: readonly number[]): UnitPlan | undefined {
    return this.#plans.get(wanted, costs);
  }

  /** `inputs` are in the order of `plan.reads`, and `outputs` in the order of the wanted units. */
  async run(plan: UnitPlan, inputs: readonly Uint8Array[], outputs: readonly Uint8Array[]): Promise<void> {
    if (plan.reads.length > 0) await plan.overUnits.apply(inputs, outputs, { threads: this.threads });
  }

  encode(data: readonly Uint8Array[], parity: readonly Uint8Array[], options: ChecksumOptions = {}): Promise<void> {
    const { checksums, spanBytes } = options;
    return this.#encoder.apply(data, parity, { threads: this.threads, checksums, spanBytes });
  }

  /** Whether `parity` is that of `data`. */
  async verify(data: readonly Uint8Array[], parity: readonly Uint8Array[]): Promise<boolean> {
    return (await this.#encoder.findMismatch(data, parity, { threads: this.threads })) < 0;
  }

  /** Whether these whole shards give all the data. */
  canDecode(shards: Iterable<number>): boolean {
    const { totalShards, dataShards, tolerance, parts } = this.code;
    const present = new Set(shards);
    const lost = range(0, totalShards).filter((shard) => !present.has(shard));
    if (lost.length <= tolerance) return true;
    if (totalShards - lost.length < dataShards) return false;
    const costs = range(0, totalShards * parts).map((unit) => (present.has(shardOf(this.code, unit)) ? 1 : Infinity));
    return this.plan(unitsOf(this.code, lost), costs) !== undefined;
  }
}

const recent = new BoundedMap<string, UnitCoder>(32);

/** The coder that all callers with this code and these options share, and with it its plans. */
export function getUnitCoder(code: Code, options: CoderOptions = {}): UnitCoder {
  const backend = resolveBackend(checkOptions(options).backend);
  const threads = options.threads === undefined ? undefined : checkInteger('threads', options.threads, 1);
  const key = `${code.name} ${backend} ${threads}`;
  return recent.get(key) ?? recent.remember(key, new UnitCoder(code, backend, threads));
}
