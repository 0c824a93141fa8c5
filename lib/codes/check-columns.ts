import { type Code, range } from './code.js';
import { addScaled, divide } from './field.js';

/** One entry for each parity unit. */
export type Column = readonly number[];

/**
 * The columns of [parity rows | identity], one for each unit. An error in a unit adds a multiple of its column to the
 * syndrome, and a set of lost units can be rebuilt if and only if their columns are independent.
 */
export function checkColumns({ dataShards, parityShards, totalShards, parts, parityRows }: Code): Column[] {
  const width = dataShards * parts;
  const rows = range(0, parityShards * parts);
  return range(0, totalShards * parts).map((unit) =>
    rows.map((row) => (unit < width ? parityRows[row * width + unit]! : Number(unit === width + row))),
  );
}

export function isZero(column: Column): boolean {
  return column.every((entry) => entry === 0);
}

/**
 * The columns modulo `direction`, which must not be zero: its multiples become zero, and so does the first row in which
 * it has an entry.
 */
export function cancel(columns: readonly Column[], direction: Column): Column[] {
  const row = direction.findIndex((entry) => entry !== 0);
  return columns.map((column) => {
    if (column[row] === 0) return column;
    const reduced = column.slice();
    addScaled(reduced, direction, divide(column[row]!, direction[row]!));
    return reduced;
  });
}
