export const MAX_SHARDS = 256;

/** For each shard, sets of units that rebuild it. They only order the planner's search. */
export type Hints = readonly (readonly (readonly number[])[])[];

/**
 * A systematic linear code over GF(256). Each shard is `parts` equal parts. A unit is one part of one shard, and its
 * number is `shard * parts + part`.
 */
export interface Code {
  /** The canonical spec: lower-case ASCII, 64 characters at most. */
  readonly name: string;
  readonly dataShards: number;
  readonly parityShards: number;
  readonly totalShards: number;
  readonly parts: number;
  /** One row for each parity unit, of one coefficient for each data unit, row by row. */
  readonly parityRows: Uint8Array;
  /** Any this many shards can be lost. The code is MDS if it equals `parityShards`. */
  readonly tolerance: number;
  readonly hints: Hints;
}

/** The mathematics of a code. By default a shard is one part, the code is MDS, and it has no hints. */
export interface Construction {
  dataShards: number;
  parityShards: number;
  parts?: number;
  tolerance?: number;
  hints?: Hints;
  /** The weight of data unit `column` in the parity unit that is `row` places after the data. */
  coefficient(row: number, column: number): number;
}

/** Codes whose specs are a prefix and some numbers. */
export interface Family {
  readonly prefix: string;
  /** The numbers in a spec, as users see them. They add up to the count of shards. */
  readonly parameters: readonly string[];
  /** Why there is no such code, if so. Each number is at least 1, and their sum is at most `MAX_SHARDS`. */
  objection?(...shape: number[]): string | undefined;
  construct(...shape: number[]): Construction;
}

export function buildCode(name: string, construction: Construction): Code {
  const { dataShards, parityShards, parts = 1, tolerance = parityShards, hints = [], coefficient } = construction;
  const width = dataShards * parts;
  const parityRows = new Uint8Array(parityShards * parts * width);
  for (let at = 0; at < parityRows.length; at++) parityRows[at] = coefficient(Math.floor(at / width), at % width);
  const totalShards = dataShards + parityShards;
  return { name, dataShards, parityShards, totalShards, parts, parityRows, tolerance, hints };
}

/** The whole numbers from `start` up to, but without, `end`. */
export function range(start: number, end: number): number[] {
  const numbers = [];
  for (let number = start; number < end; number++) numbers.push(number);
  return numbers;
}

/** Every unit of these shards, in their order. */
export function unitsOf({ parts }: Pick<Code, 'parts'>, shards: readonly number[]): readonly number[] {
  if (parts === 1) return shards;
  const units = [];
  for (const shard of shards) for (let part = 0; part < parts; part++) units.push(shard * parts + part);
  return units;
}

export function shardOf({ parts }: Pick<Code, 'parts'>, unit: number): number {
  return Math.floor(unit / parts);
}

/** The shards that these units belong to, each once. */
export function shardsOf(code: Code, units: readonly number[]): number[] {
  return [...new Set(units.map((unit) => shardOf(code, unit)))];
}
