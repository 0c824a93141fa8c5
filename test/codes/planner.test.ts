import { describe, expect, it } from 'vitest';
import { resolveCode } from '../../lib/coder/index.js';
import { divide, multiply } from '../../lib/codes/field.js';
import { findPlan, unrecoverableUnits } from '../../lib/codes/planner.js';
import { seededRandom } from '../support/random.js';
import { determines, generatorRow, indexes, PRODUCTS } from './model.js';

function planFor(spec, wanted, otherCosts = {}) {
  const { code } = resolveCode(spec);
  const costs = indexes(code.totalShards * code.parts).map((u) => otherCosts[u] ?? (wanted.includes(u) ? Infinity : 1));
  return findPlan(code, wanted, costs);
}

it('multiplies and divides as shift-and-add does', () => {
  expect(indexes(256).map((a) => Uint8Array.from(indexes(256), (b) => multiply(a, b)))).toEqual(PRODUCTS);
  for (const b of indexes(256).slice(1))
    expect([...PRODUCTS[b]].map((product) => divide(product, b))).toEqual(indexes(256));
});

it.each(['rs-5-3', 'rs-legacy-4-4', 'xor-3-1', 'hhxor-6-3', 'lrc-7-3-2', 'lrc-12-2-2'])(
  '%s: random requests are refused only when rank says so, and otherwise add up to the wanted rows',
  (spec) => {
    const { code } = resolveCode(spec);
    const units = indexes(code.totalShards * code.parts);
    const random = seededRandom(spec);
    const outcomes = new Set();
    for (let round = 0; round < 300; round++) {
      const costs = units.map(() => random.pick([0, 1, 1, 1e3, 1e6, Infinity, Infinity]));
      const wanted = random.shuffle(units).slice(0, random.int(1, 4));
      const available = units.filter((unit) => costs[unit] !== Infinity);
      const beyondHelp = wanted.filter((unit) => !determines(code, available, [unit]));
      expect(unrecoverableUnits(code, wanted, costs)).toEqual(beyondHelp);
      const plan = findPlan(code, wanted, costs);
      outcomes.add(plan === undefined);
      expect(plan === undefined).toBe(beyondHelp.length > 0);
      if (!plan) continue;

      const recipes = plan.steps.flatMap(({ inputs, outputs, rows }) =>
        outputs.map((unit, r) => ({ unit, sources: inputs, factors: rows[r] })),
      );
      expect(recipes.map(({ unit }) => unit).sort()).toEqual([...wanted].sort());
      expect(new Set(recipes.flatMap(({ sources }) => sources))).toEqual(new Set(plan.reads));
      expect(available).toEqual(expect.arrayContaining(plan.reads));
      expect(plan.cost).toBeLessThanOrEqual(wanted.reduce((sum, unit) => sum + costs[unit], 0));
      for (const { unit, sources, factors } of recipes) {
        const terms = sources.map((source, i) =>
          generatorRow(code, source).map((entry) => PRODUCTS[entry][factors[i]]),
        );
        expect(terms.reduce((sum, term) => sum.map((entry, i) => entry ^ term[i]))).toEqual(generatorRow(code, unit));
      }
    }
    expect(outcomes.size).toBe(2);
  },
);

describe('local repair', () => {
  it('rebuilds a data shard or a local parity from its group, by XOR', () => {
    const groups = [
      [0, 1, 2, 7],
      [3, 4, 8],
      [5, 6, 9],
    ];
    for (const group of groups) {
      for (const lost of group) {
        const sources = group.filter((shard) => shard !== lost);
        expect(planFor('lrc-7-3-2', [lost]).steps).toEqual([
          { inputs: sources, outputs: [lost], rows: [sources.map(() => 1)] },
        ]);
      }
    }
  });

  it('repairs single losses in different groups in separate XOR steps', () => {
    const { steps, reads } = planFor('lrc-12-3-2', [9, 0]);
    expect(reads).toEqual([1, 2, 3, 8, 10, 11, 12, 14]);
    expect(steps.map(({ rows }) => rows)).toEqual([[[1, 1, 1, 1]], [[1, 1, 1, 1]]]);
  });

  it('repairs one group while another is beyond help', () => {
    const gone = Object.fromEntries([6, 7, 8, 9, 10].map((shard) => [shard, Infinity]));
    expect(planFor('lrc-12-2-2', [0], gone).reads).toEqual([1, 2, 3, 4, 5, 12]);
  });

  it('stays local past a slightly costly shard, and goes round a very costly one', () => {
    expect(planFor('lrc-12-2-2', [0], { 3: 2 }).reads).toEqual([1, 2, 3, 4, 5, 12]);
    expect(planFor('lrc-12-2-2', [0], { 3: 1e3 }).reads).not.toContain(3);
  });

  it('works in a wide code', () => {
    expect(planFor('lrc-200-20-8', [0, 199]).cost).toBe(20);
  });
});

describe('a wanted unit that is available', () => {
  it('is read if that is cheaper', () => {
    expect(planFor('rs-6-3', [8], { 8: 5 }).reads).toEqual([8]);
  });

  it('is rebuilt if that is cheaper', () => {
    expect(planFor('rs-6-3', [0], { 0: 1e3 }).reads).toEqual([1, 2, 3, 4, 5, 6]);
  });
});

it('reads halves for hhxor, and no more than one half needs', () => {
  expect(indexes(10).map((lost) => planFor('hhxor-10-4', [2 * lost, 2 * lost + 1]).cost / 2)).toEqual([
    6.5, 6.5, 6.5, 6.5, 6.5, 6.5, 7, 7, 7, 7,
  ]);
  expect(planFor('hhxor-10-4', [0], { 1: Infinity }).cost).toBe(10);
});

it('lets a wrong hint cost nothing but time', () => {
  const { code } = resolveCode('rs-4-2');
  const costs = [Infinity, 1, 1, 1, 1, 1];
  expect(findPlan({ ...code, hints: [[[5], [], [0]]] }, [0], costs)).toEqual(findPlan(code, [0], costs));
});
