import { invalidArgument } from '../base/errors.js';
import { type Code, range, shardsOf } from '../codes/code.js';
import { findPlan, type Plan } from '../codes/planner.js';
import type { Matrix } from '../native/index.js';
import { BoundedMap } from './bounded-map.js';
import { compile } from './compile.js';

// Enough for every loss pattern of 10+4. Wide codes, whose plans are large, keep fewer.
const MOST_PLANS = 2048;
const MOST_COEFFICIENTS = 2 ** 18;

/** A plan, and the matrices that run it. */
export class UnitPlan {
  /** The units to read, in rising order. */
  readonly reads: readonly number[];
  /** The sum of the reads' costs. */
  readonly cost: number;
  readonly #steps: Plan['steps'];
  readonly #request: PlanRequest;
  readonly #cache: PlanCache;
  #overUnits?: Matrix;
  #overShards?: Matrix;

  constructor(plan: Plan, request: PlanRequest, cache: PlanCache) {
    this.reads = plan.reads;
    this.cost = plan.cost;
    this.#steps = plan.steps;
    this.#request = request;
    this.#cache = cache;
  }

  /** Takes one buffer for each read, and fills one for each wanted unit. */
  get overUnits(): Matrix {
    const { wanted } = this.#request;
    this.#overUnits ??= compile(this.#steps, { inputs: this.reads, outputs: wanted, parts: 1 }, this.#cache.backend);
    return this.#overUnits;
  }

  /** For a plan that wants whole shards: takes every available shard, read or not, and fills each wanted one. */
  get overShards(): Matrix {
    this.#overShards ??= this.#compileOverShards();
    return this.#overShards;
  }

  #compileOverShards(): Matrix {
    const { code, backend } = this.#cache;
    const { wanted, costs } = this.#request;
    const inputs = range(0, code.totalShards).filter((shard) => costs[shard * code.parts] !== Infinity);
    return compile(this.#steps, { inputs, outputs: shardsOf(code, wanted), parts: code.parts }, backend);
  }
}

interface PlanRequest {
  readonly wanted: readonly number[];
  readonly costs: readonly number[];
}

// Hashing and comparing the numbers is several times faster than building a string key.
function hashOf(wanted: readonly number[], costs: readonly number[]): number {
  let hash = 0;
  for (let i = 0; i < wanted.length; i++) hash = mix(hash, wanted[i]! + 1);
  for (let i = 0; i < costs.length; i++) hash = mix(hash, costs[i] === Infinity ? -1 : costs[i]! * 16);
  return hash >> 2; // Small enough that V8 never boxes it.
}

function mix(hash: number, value: number): number {
  const product = Math.imul(hash ^ value, 0x9e3779b1);
  return product ^ (product >>> 15);
}

function sameNumbers(a: readonly number[], b: readonly number[]): boolean {
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return a.length === b.length;
}

/** Remembers the latest plans of one code on one backend, and the requests that had none. */
export class PlanCache {
  readonly #entries: BoundedMap<number, PlanRequest & { plan: UnitPlan | undefined }>;

  constructor(
    readonly code: Code,
    readonly backend: string,
  ) {
    this.#entries = new BoundedMap(Math.min(MOST_PLANS, Math.ceil(MOST_COEFFICIENTS / code.parityRows.length)));
  }

  get(wanted: readonly number[], costs: readonly number[]): UnitPlan | undefined {
    const hash = hashOf(wanted, costs);
    const entry = this.#entries.get(hash);
    if (entry && sameNumbers(entry.wanted, wanted) && sameNumbers(entry.costs, costs)) return entry.plan;

    const request = this.#check({ wanted: [...wanted], costs: [...costs] });
    const found = findPlan(this.code, request.wanted, request.costs);
    return this.#entries.remember(hash, { ...request, plan: found && new UnitPlan(found, request, this) }).plan;
  }

  #check({ wanted, costs }: PlanRequest): PlanRequest {
    const units = this.code.totalShards * this.code.parts;
    if (costs.length !== units || !costs.every((cost) => cost >= 0)) {
      throw invalidArgument('costs', `${units} numbers of 0 or more`, costs);
    }
    if (new Set(wanted).size !== wanted.length || !wanted.every((unit) => unit in costs)) {
      throw invalidArgument('wanted', `different units from 0 to ${units - 1}`, wanted);
    }
    return { wanted, costs };
  }
}
