import { type Column, cancel, checkColumns, isZero } from './check-columns.js';
import { type Code, range, unitsOf } from './code.js';

/** How a code fares when `losses` shards go at once. */
export interface Survival {
  readonly losses: number;
  /** The share of all such patterns that decode, from 0 to 1. */
  readonly share: number;
  /** False if the patterns were too many to try them all, and a fixed sample stood in. */
  readonly exact: boolean;
}

// Budgets in field multiplications. Each is a fraction of a second.
const SURVIVAL_BUDGET = 50_000_000;
const TOLERANCE_BUDGET = 10_000_000;
const SAMPLE_COUNTS = { least: 100, most: 20_000 };

export function binomial(n: number, k: number): number {
  return Math.round(range(0, k).reduce((product, i) => (product * (n - i)) / (i + 1), 1));
}

/** What the later columns become once the shard at `start` is lost. Undefined if that loss is one too many. */
function lose(columns: readonly Column[], start: number, parts: number): readonly Column[] | undefined {
  let rest = columns.slice(start);
  for (let part = 0; part < parts; part++) {
    const lost = rest.shift()!;
    if (isZero(lost)) return undefined;
    rest = cancel(rest, lost);
  }
  return rest;
}

/** For each number of losses from 0 to `mostLosses`, how many patterns decode. */
export function countDecodable(code: Code, mostLosses: number): number[] {
  const { parts } = code;
  const counts = Array<number>(mostLosses + 1).fill(0);
  const visit = (columns: readonly Column[], losses: number) => {
    counts[losses]!++;
    if (losses === mostLosses) return;
    for (let start = 0; start < columns.length; start += parts) {
      const isLast = losses + 1 === mostLosses;
      const rest = lose(isLast ? columns.slice(start, start + parts) : columns, isLast ? 0 : start, parts);
      if (rest) visit(rest, losses + 1);
    }
  };
  visit(checkColumns(code), 0);
  return counts;
}

/** The most losses for which `countDecodable` stays within the budget. */
function countableLosses({ parityShards, totalShards, parts }: Code, budget: number): number {
  let work = 0;
  for (let losses = 1; losses <= parityShards; losses++) {
    work += binomial(totalShards, losses) * parityShards * parts ** 3;
    if (work > budget) return losses - 1;
  }
  return parityShards;
}

/** The most losses that are always survived, as far as trying patterns can prove in a moment. */
export function provenTolerance(code: Code): number {
  const counts = countDecodable(code, Math.max(1, countableLosses(code, TOLERANCE_BUDGET)));
  return counts.findLastIndex((count, losses) => count === binomial(code.totalShards, losses));
}

/** Loses shards in seeded random orders, and gives the share of orders that survive each number of losses. */
function sampleDecodable(code: Code): number[] {
  const { parityShards, totalShards, parts } = code;
  const affordable = Math.floor(SURVIVAL_BUDGET / (parityShards * parts) ** 3);
  const samples = Math.min(Math.max(affordable, SAMPLE_COUNTS.least), SAMPLE_COUNTS.most);
  const columns = checkColumns(code);
  const counts = Array<number>(parityShards + 1).fill(0);
  let state = 1;
  for (let sample = 0; sample < samples; sample++) {
    const intact = range(0, totalShards);
    const lost = range(0, parityShards).flatMap(() => {
      state = (state * 48_271) % 0x7fffffff; // Park and Miller's generator.
      return intact.splice(state % intact.length, 1);
    });
    let rest: readonly Column[] | undefined = unitsOf(code, lost).map((unit) => columns[unit]!);
    for (let losses = 0; rest; losses++) {
      counts[losses]!++;
      rest = rest.length > 0 ? lose(rest, 0, parts) : undefined;
    }
  }
  return counts.map((count) => count / samples);
}

/** One entry for each number of losses past the code's tolerance, up to its count of parity shards. */
export function survivalPastTolerance(code: Code): Survival[] {
  const { tolerance, parityShards, totalShards } = code;
  if (tolerance === parityShards) return [];
  const countable = countableLosses(code, SURVIVAL_BUDGET);
  const counts = countable > tolerance ? countDecodable(code, countable) : [];
  const sampled = countable < parityShards ? sampleDecodable(code) : [];
  return range(tolerance + 1, parityShards + 1).map((losses) => {
    const exact = losses <= countable;
    return { losses, share: exact ? counts[losses]! / binomial(totalShards, losses) : sampled[losses]!, exact };
  });
}
