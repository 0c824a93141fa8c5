import { type Code, range, unitsOf } from './code.js';
import { findPlan } from './planner.js';
import { type Survival, survivalPastTolerance } from './survival.js';

/** What a code costs, and what it survives. */
export interface CodeDescription {
  readonly name: string;
  readonly dataShards: number;
  readonly parityShards: number;
  readonly totalShards: number;
  /** Bytes stored for each byte of data. */
  readonly overhead: number;
  /** Any this many shards can be lost. */
  readonly tolerance: number;
  /** The larger losses that are survived in some patterns. Empty for an MDS code. */
  readonly largerLosses: readonly Survival[];
  /** Bytes read for each byte rebuilt, when one data shard is lost: over all the data shards. */
  readonly repairReads: { readonly mean: number; readonly max: number };
}

function repairReads(code: Code, lost: number): number {
  const wanted = unitsOf(code, [lost]);
  const costs = range(0, code.totalShards * code.parts).map((unit) => (wanted.includes(unit) ? Infinity : 1));
  return findPlan(code, wanted, costs)!.cost / code.parts;
}

export function describe(code: Code): CodeDescription {
  const { name, dataShards, parityShards, totalShards, tolerance } = code;
  const reads = range(0, dataShards).map((lost) => repairReads(code, lost));
  return {
    name,
    dataShards,
    parityShards,
    totalShards,
    overhead: totalShards / dataShards,
    tolerance,
    largerLosses: survivalPastTolerance(code).filter(({ share }) => share > 0),
    repairReads: { mean: reads.reduce((sum, cost) => sum + cost) / dataShards, max: Math.max(...reads) },
  };
}
