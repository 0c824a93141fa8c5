import { type Code, range } from './code.js';

/** `unit` is the sum of `factors[i] * sources[i]`. */
export interface Recipe {
  readonly unit: number;
  readonly sources: readonly number[];
  readonly factors: readonly number[];
}

/** One matrix product: recipes that are best computed in one pass over their sources. */
export type Step = readonly Recipe[];

/**
 * Recipes that share no source go into separate steps, so that a local repair stays a small XOR. The parts of one
 * shard stay together, so that a step can write whole shards.
 */
export function toSteps({ totalShards, parts }: Code, recipes: readonly Recipe[]): Step[] {
  // A union-find forest over the units that are read, and after them the shards that are written.
  const units = totalShards * parts;
  const parents = range(0, units + totalShards);
  const rootOf = (start: number) => {
    let node = start;
    while (parents[node] !== node) {
      parents[node] = parents[parents[node]!]!;
      node = parents[node]!;
    }
    return node;
  };
  const rootOfRecipe = ({ unit }: Recipe) => rootOf(units + Math.floor(unit / parts));

  for (const recipe of recipes) {
    const root = rootOfRecipe(recipe);
    for (const source of recipe.sources) parents[rootOf(source)] = root;
  }
  const steps = new Map<number, Recipe[]>();
  for (const recipe of recipes) {
    const root = rootOfRecipe(recipe);
    steps.set(root, [...(steps.get(root) ?? []), recipe]);
  }
  return [...steps.values()];
}
