import { invalidArgument, ShardsmithError } from '../base/errors.js';
import { type Code, range, shardsOf, unitsOf } from '../codes/code.js';
import { unrecoverableUnits } from '../codes/planner.js';
import { checkCount } from './arguments.js';
import type { UnitPlan } from './plan-cache.js';
import type { UnitCoder } from './unit-coder.js';

/** Cut the shard into `parts` equal pieces, and read piece number `part`. A whole shard is part 0 of 1. */
export interface ShardRead {
  shard: number;
  part: number;
  parts: number;
}

/** What to read, in order to rebuild some shards. */
export interface ReadPlan {
  reads: ShardRead[];
  /** The amount read, in shards, each weighted by its cost. */
  cost: number;
}

// More than all the other shards together.
const LAST_RESORT = 1024;

function unrecoverable(code: Code, wanted: readonly number[], costs: readonly number[]): ShardsmithError {
  const shards = shardsOf(code, unrecoverableUnits(code, unitsOf(code, wanted), costs));
  const missing = range(0, code.totalShards).filter((shard) => costs[shard * code.parts] === Infinity);
  const list = (indexes: number[]) => `shard${indexes.length > 1 ? 's' : ''} ${indexes.join(', ')}`;
  const message = `${code.name} cannot rebuild ${list(shards)} without ${list(missing)}`;
  return new ShardsmithError('ERR_UNRECOVERABLE', message, { code: code.name, wanted, shards, missing });
}

function forEachUnit(shardCosts: readonly number[], parts: number): number[] {
  const costs = [];
  for (const cost of shardCosts) for (let part = 0; part < parts; part++) costs.push(cost);
  return costs;
}

function planShards(coder: UnitCoder, wanted: readonly number[], shardCosts: readonly number[]): UnitPlan {
  const { code } = coder;
  const costs = code.parts === 1 ? shardCosts : forEachUnit(shardCosts, code.parts);
  const plan = coder.plan(unitsOf(code, wanted), costs);
  if (!plan) throw unrecoverable(code, wanted, costs);
  return plan;
}

/**
 * The plan that `decode` runs. `costs` is 1 for each shard at hand and Infinity for the rest, and is changed. A wanted
 * shard at hand is probably being replaced, so it is trusted only if the others cannot give it.
 */
export function planDecode(coder: UnitCoder, wanted: readonly number[], costs: number[]): UnitPlan {
  for (let i = 0; i < wanted.length; i++) costs[wanted[i]!]! *= LAST_RESORT;
  return planShards(coder, wanted, costs);
}

function costsOf(code: Code, available: readonly number[], costs?: readonly number[]): number[] {
  const all = Array<number>(code.totalShards).fill(Infinity);
  if (costs !== undefined) checkCount('costs', costs, code.totalShards);
  for (const shard of available) {
    const cost = costs ? costs[shard] : 1;
    if (typeof cost !== 'number' || !(cost >= 0))
      throw invalidArgument(`costs[${shard}]`, 'a number of 0 or more', cost);
    // A sum of finite costs must stay finite, or the plan would look impossible.
    if (cost !== Infinity) all[shard] = Math.min(cost, Number.MAX_SAFE_INTEGER);
  }
  return all;
}

export function planReads(
  coder: UnitCoder,
  wanted: readonly number[],
  available: readonly number[],
  costs: readonly number[] | undefined,
): ReadPlan {
  const { code } = coder;
  const { parts } = code;
  const shardCosts = costsOf(code, available, costs);
  let { reads } = planShards(coder, wanted, shardCosts);
  let shards = shardsOf(code, reads);
  // `decode` sees which shards it is given, but not which of their parts were read. Name the parts that it will use.
  for (let offered = Infinity; parts > 1 && shards.length < offered; shards = shardsOf(code, reads)) {
    offered = shards.length;
    ({ reads } = planDecode(coder, wanted, costsOf(code, shards)));
  }
  const shardReads = shards.flatMap((shard) => {
    const read = range(0, parts).filter((part) => reads.includes(shard * parts + part));
    return read.length === parts ? [{ shard, part: 0, parts: 1 }] : read.map((part) => ({ shard, part, parts }));
  });
  return { reads: shardReads, cost: shardReads.reduce((sum, read) => sum + shardCosts[read.shard]! / read.parts, 0) };
}
