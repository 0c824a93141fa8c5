import { types } from 'node:util';
import { checkInteger } from '../base/arguments.js';
import { invalidArgument, ShardsmithError } from '../base/errors.js';
import { checkColumns, isZero } from './check-columns.js';
import { buildCode, type Code, type Hints, MAX_SHARDS } from './code.js';
import { provenTolerance } from './survival.js';

const MAX_PARTS = 8;
const MAX_UNITS = 2 * MAX_SHARDS;

/** A code of your own. A unit is one part of one shard, and its number is `shard * parts + part`. */
export interface CodeDefinition {
  /** Up to 64 letters, digits, dots, dashes and underscores, starting with a letter. Letter case does not matter. */
  name: string;
  /** One row for each parity unit, of one coefficient for each data unit, in GF(256) with the polynomial 0x11d. */
  matrix: readonly (readonly number[] | Uint8Array)[];
  /** How many equal parts a shard has, up to 8. Default: 1. */
  parts?: number;
  /** For each shard, sets of units that rebuild it cheaply. A wrong hint costs reads, never bytes. */
  hints?: Hints;
}

function checkList<T>(argument: string, value: readonly T[] | Uint8Array, most: number): T[] {
  if ((Array.isArray(value) || types.isUint8Array(value)) && value.length <= most) return [...value] as T[];
  throw invalidArgument(argument, `an array of at most ${most} entries`, value);
}

function checkNumbers(argument: string, value: readonly number[] | Uint8Array, max: number): number[] {
  return checkList(argument, value, MAX_UNITS).map((entry, i) => checkInteger(`${argument}[${i}]`, entry, 0, max));
}

function checkMatrix(matrix: CodeDefinition['matrix'], parts: number): number[][] {
  const rows = checkList('matrix', matrix, MAX_UNITS).map((row, r) => checkNumbers(`matrix[${r}]`, row, 255));
  const width = rows[0]?.length ?? 0;
  if (width === 0) throw invalidArgument('matrix', 'at least one row of at least one coefficient', matrix);
  for (const [r, row] of rows.entries()) {
    if (row.length !== width) throw invalidArgument(`matrix[${r}]`, `${width} coefficients, like matrix[0]`, row);
    if (isZero(row)) throw invalidArgument(`matrix[${r}]`, 'a row that is not all zeros', row);
  }
  const size = `${rows.length} by ${width}`;
  if (rows.length % parts !== 0 || width % parts !== 0) {
    throw invalidArgument("the matrix's size", `a multiple of parts (${parts}) both ways`, size);
  }
  const mostUnits = Math.min(MAX_SHARDS * parts, MAX_UNITS);
  if (rows.length + width > mostUnits) {
    throw invalidArgument("the matrix's size", `at most ${mostUnits} rows and columns together`, size);
  }
  return rows;
}

function checkHints(hints: Hints, totalShards: number, parts: number): Hints {
  return checkList('hints', hints, totalShards).map((sets = [], shard) =>
    checkList(`hints[${shard}]`, sets, MAX_UNITS).map((units, set) =>
      checkNumbers(`hints[${shard}][${set}]`, units, totalShards * parts - 1),
    ),
  );
}

/** Checks and copies a user's definition. */
export function buildCustomCode(name: string, { matrix, parts = 1, hints = [] }: CodeDefinition): Code {
  const rows = checkMatrix(matrix, checkInteger('parts', parts, 1, MAX_PARTS));
  const dataShards = rows[0]!.length / parts;
  const parityShards = rows.length / parts;
  const code = buildCode(name, {
    dataShards,
    parityShards,
    parts,
    hints: checkHints(hints, dataShards + parityShards, parts),
    coefficient: (row, column) => rows[row]![column]!,
  });
  const tolerance = provenTolerance(code);
  if (tolerance > 0) return { ...code, tolerance };
  const column = checkColumns(code).findIndex(isZero);
  const cause = column < 0 ? "the columns of some shard's parts are dependent" : `column ${column} is all zeros`;
  const message = `matrix must survive the loss of any one shard, but ${cause}`;
  throw new ShardsmithError('ERR_INVALID_ARGUMENT', message, { argument: 'matrix', value: matrix });
}
