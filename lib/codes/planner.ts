import { type Code, range, shardOf } from './code.js';
import { addScaled, divide } from './field.js';

/** One matrix product: `outputs[r]` is the sum of `rows[r][i] * inputs[i]`. No coefficient is zero. */
export interface Step {
  readonly inputs: readonly number[];
  readonly outputs: number[];
  readonly rows: (readonly number[])[];
}

/** `unit` is the sum of `factors[i] * sources[i]`. */
interface Recipe {
  readonly unit: number;
  readonly sources: readonly number[];
  readonly factors: readonly number[];
}

/** Which units to read, and the matrix steps that turn them into the wanted ones. */
export interface Plan {
  /** In rising order. */
  readonly reads: readonly number[];
  /** The sum of the reads' costs. */
  readonly cost: number;
  readonly steps: readonly Step[];
}

/** The rows of [parity rows | identity]. Each is an equation: that sum of units is zero. */
function checkEquations({ dataShards, parityShards, totalShards, parts, parityRows }: Code): Uint8Array[] {
  const width = dataShards * parts;
  return range(0, parityShards * parts).map((row) => {
    const equation = new Uint8Array(totalShards * parts);
    for (let unit = 0; unit < width; unit++) equation[unit] = parityRows[row * width + unit]!;
    equation[width + row] = 1;
    return equation;
  });
}

/**
 * Takes each unit of `order` into a basis unless the earlier ones determine it. Returns, for each unit left out, an
 * equation in that unit and the basis alone. The same basis is what remains when the check equations are solved for the
 * last units first, and that costs one elimination for each data unit left out, however wide the code is.
 */
function solve(code: Code, order: readonly number[]): Map<number, Uint8Array> {
  const equations = checkEquations(code);
  const unused = [...equations];
  const solved = new Map<number, Uint8Array>();
  for (let place = order.length - 1; unused.length > 0; place--) {
    const unit = order[place]!;
    const found = unused.findIndex((equation) => equation[unit] !== 0);
    if (found < 0) continue;
    const pivot = unused.splice(found, 1)[0]!;
    for (const equation of equations) {
      if (equation !== pivot && equation[unit] !== 0) addScaled(equation, pivot, divide(equation[unit]!, pivot[unit]!));
    }
    solved.set(unit, pivot);
  }
  return solved;
}

function recipesFor(code: Code, wanted: readonly number[], order: readonly number[]): Recipe[] {
  const solved = solve(code, order);
  return wanted.map((unit) => {
    const equation = solved.get(unit);
    if (!equation) return { unit, sources: [unit], factors: [1] };
    const sources = [];
    for (let other = 0; other < equation.length; other++) if (other !== unit && equation[other]) sources.push(other);
    return { unit, sources, factors: sources.map((source) => divide(equation[source]!, equation[unit]!)) };
  });
}

/** One step for each set of inputs, so that a local repair stays a pure XOR. */
function toSteps(recipes: readonly Recipe[]): Step[] {
  const steps = new Map<string, Step>();
  for (const { unit, sources, factors } of recipes) {
    const key = String.fromCharCode(...sources);
    const step = steps.get(key) ?? { inputs: sources, outputs: [], rows: [] };
    steps.set(key, step);
    step.outputs.push(unit);
    step.rows.push(factors);
  }
  return [...steps.values()];
}

function byRisingCost(costs: readonly number[]): number[] {
  return range(0, costs.length).sort((a, b) => (costs[a] === costs[b] ? a - b : costs[a]! - costs[b]!));
}

function costOf(units: readonly number[], costs: readonly number[]): number {
  return units.reduce((sum, unit) => sum + costs[unit]!, 0);
}

/** For each wanted unit, the cheapest of reading it and its shard's hints. Units already picked are free. */
function pickHints(code: Code, wanted: readonly number[], costs: readonly number[]): Set<number> {
  const picked = new Set<number>();
  const remaining = [...costs];
  for (const unit of wanted) {
    const hints = code.hints[shardOf(code, unit)] ?? [];
    const cheapest = hints.reduce((a, b) => (costOf(b, remaining) < costOf(a, remaining) ? b : a), [unit]);
    if (costOf(cheapest, remaining) === Infinity) continue;
    for (const pick of cheapest) {
      picked.add(pick);
      remaining[pick] = 0;
    }
  }
  return picked;
}

function candidate(code: Code, wanted: readonly number[], costs: readonly number[], order: readonly number[]) {
  const recipes = recipesFor(code, wanted, order);
  const isRead = new Uint8Array(costs.length);
  for (const { sources } of recipes) for (const source of sources) isRead[source] = 1;
  const reads = range(0, costs.length).filter((unit) => isRead[unit]);
  return { recipes, reads, cost: costOf(reads, costs) };
}

/**
 * The cheaper of two plans: one from the cheapest units, and one that starts from the code's hints. (The cheapest of
 * all is NP-hard to find.) `costs` has an entry for each unit: Infinity if it cannot be read. `wanted` has no repeats.
 * Returns undefined only if no plan exists.
 */
export function findPlan(code: Code, wanted: readonly number[], costs: readonly number[]): Plan | undefined {
  const order = byRisingCost(costs);
  let best = candidate(code, wanted, costs, order);
  if (best.cost === Infinity) return undefined;
  const picked = pickHints(code, wanted, costs);
  if (picked.size > 0) {
    const pickedFirst = [...order.filter((unit) => picked.has(unit)), ...order.filter((unit) => !picked.has(unit))];
    const hinted = candidate(code, wanted, costs, pickedFirst);
    if (hinted.cost < best.cost || (hinted.cost === best.cost && hinted.reads.length < best.reads.length))
      best = hinted;
  }
  return { reads: best.reads, cost: best.cost, steps: toSteps(best.recipes) };
}

/** The wanted units that no plan can give. */
export function unrecoverableUnits(code: Code, wanted: readonly number[], costs: readonly number[]): number[] {
  return recipesFor(code, wanted, byRisingCost(costs))
    .filter(({ sources }) => costOf(sources, costs) === Infinity)
    .map(({ unit }) => unit);
}
