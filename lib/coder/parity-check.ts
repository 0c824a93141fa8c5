import { ShardsmithError } from '../base/errors.js';
import type { Column } from '../codes/check-columns.js';
import { type Code, range } from '../codes/code.js';
import { type ApplyOptions, allocShards, Matrix } from '../native/index.js';

/** Where recomputed parity goes. It is allocated on first use, and all codes share it. */
class Scratch {
  #block?: Buffer;
  #views: Buffer[] = [];
  #lastBorrower: Promise<unknown> = Promise.resolve();

  constructor(readonly bytes: number) {}

  /** Runs `work` once all earlier borrowers are done, so that memory does not grow with the calls in flight. */
  borrow<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#lastBorrower.then(work);
    this.#lastBorrower = result.catch(() => {});
    return result;
  }

  windowBytes(rows: number): number {
    return Math.floor(this.bytes / rows / 64) * 64;
  }

  views(count: number, length: number): Buffer[] {
    if (this.#views.length !== count || this.#views[0]!.length !== length) {
      this.#block ??= allocShards(1, this.bytes)[0]!;
      const stride = this.windowBytes(count);
      this.#views = range(0, count).map((row) => this.#block!.subarray(row * stride, row * stride + length));
    }
    return this.#views;
  }
}

// Small enough to stay in the cache. An async window is larger, because each costs a turn of the event loop.
const syncScratch = new Scratch(512 * 1024);
const asyncScratch = new Scratch(2 * 1024 * 1024);

/** Where a parity check failed. */
export interface Mismatch {
  /** An offset in the units that breaks an equation. */
  readonly position: number;
  /** Every offset before this one passed. */
  readonly checkedBytes: number;
}

/** Quicker than a Buffer's `subarray`. */
function windowOf(unit: Uint8Array, start: number, length: number): Uint8Array {
  return length === unit.length ? unit : new Uint8Array(unit.buffer, unit.byteOffset + start, length);
}

function checkUnchanged(units: readonly Uint8Array[], unitBytes: number): void {
  if (units.every((unit) => unit.length === unitBytes)) return;
  throw new ShardsmithError('ERR_INVALID_ARGUMENT', 'a shard was detached or resized during the call');
}

/** Recomputes parity units from the other units, a window at a time, and compares the bytes. */
export class ParityCheck {
  readonly #sources: readonly number[];
  readonly #checked: readonly number[];
  readonly #matrix: Matrix;

  /** Each row of `columns` that is not zero is an equation for the parity unit of that number. */
  constructor(code: Code, columns: readonly Column[], backend: string) {
    const dataUnits = code.dataShards * code.parts;
    const rows = range(0, columns[0]!.length).filter((row) => columns[dataUnits + row]![row] !== 0);
    this.#checked = rows.map((row) => dataUnits + row);
    this.#sources = range(0, columns.length).filter((unit) => !this.#checked.includes(unit));
    const coefficients = Uint8Array.from(rows.flatMap((row) => this.#sources.map((unit) => columns[unit]![row]!)));
    this.#matrix = new Matrix({ inputs: this.#sources.length, outputs: rows.length, coefficients, backend });
  }

  findMismatchSync(units: readonly Uint8Array[], from: number, options: ApplyOptions): Mismatch | undefined {
    const unitBytes = units[0]!.length;
    const step = syncScratch.windowBytes(this.#checked.length);
    for (let start = from; start < unitBytes; start += step) {
      const end = Math.min(start + step, unitBytes);
      const computed = syncScratch.views(this.#checked.length, end - start);
      this.#matrix.applySync(this.#window(units, start, end), computed, options);
      const mismatch = this.#compare(units, start, computed);
      if (mismatch) return mismatch;
    }
    return undefined;
  }

  /** `unitBytes` is the length that the units had when the caller's call began. */
  async findMismatch(units: readonly Uint8Array[], unitBytes: number, from: number, options: ApplyOptions) {
    const step = asyncScratch.windowBytes(this.#checked.length);
    for (let start = from; start < unitBytes; start += step) {
      const mismatch = await asyncScratch.borrow(async () => {
        const end = Math.min(start + step, unitBytes);
        const computed = asyncScratch.views(this.#checked.length, end - start);
        checkUnchanged(units, unitBytes);
        await this.#matrix.apply(this.#window(units, start, end), computed, options);
        checkUnchanged(units, unitBytes);
        return this.#compare(units, start, computed);
      });
      if (mismatch) return mismatch;
    }
    return undefined;
  }

  #window(units: readonly Uint8Array[], start: number, end: number): Uint8Array[] {
    return this.#sources.map((unit) => windowOf(units[unit]!, start, end - start));
  }

  #compare(units: readonly Uint8Array[], start: number, computed: readonly Buffer[]): Mismatch | undefined {
    for (let row = 0; row < computed.length; row++) {
      const expected = computed[row]!;
      const stored = units[this.#checked[row]!]!;
      if (expected.equals(windowOf(stored, start, expected.length))) continue;
      let offset = 0;
      while (offset < expected.length - 1 && expected[offset] === stored[start + offset]) offset++;
      return { position: start + offset, checkedBytes: start };
    }
    return undefined;
  }
}
