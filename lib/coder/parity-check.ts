import type { Column } from '../codes/check-columns.js';
import { type Code, range } from '../codes/code.js';
import { type ApplyOptions, type BufferNamer, Matrix } from '../native/index.js';

const nameUnit: BufferNamer = () => 'a shard';

/** Compares parity units with what the other units make of them. */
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

  /** The first offset in the units that breaks an equation, or -1. */
  findMismatch(units: readonly Uint8Array[], options: ApplyOptions): Promise<number> {
    return this.#matrix.findMismatch(pick(units, this.#sources), pick(units, this.#checked), options, nameUnit);
  }

  findMismatchSync(units: readonly Uint8Array[], options: ApplyOptions): number {
    return this.#matrix.findMismatchSync(pick(units, this.#sources), pick(units, this.#checked), options, nameUnit);
  }
}

function pick(units: readonly Uint8Array[], numbers: readonly number[]): Uint8Array[] {
  return numbers.map((unit) => units[unit]!);
}
