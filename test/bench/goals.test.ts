import { describe, expect, test } from 'vitest';
import { coderGoals, lead, twoThreadGoal } from '../../bench/contenders/coder-goals.mjs';
import { atLeast, atMost, either } from '../../bench/harness/goals.mjs';
import { percentile } from '../../bench/harness/latency.mjs';

test('a goal is met at its bar, and never by a figure that is missing', () => {
  expect([1.99, 2, Number.NaN].map((value) => atLeast(2, value, '×').met)).toEqual([false, true, false]);
  expect([2.01, 2, Number.NaN].map((value) => atMost(2, value, '×').met)).toEqual([false, true, false]);
  expect(either(atLeast(2, 1, '×'), atMost(5, 4, ' ms'))).toEqual({ text: '1× (≥ 2) or 4 ms (≤ 5)', met: true });
  expect(either(atLeast(2, 1, '×'), atMost(5, 6, ' ms')).met).toBe(false);
});

test('a narrow miss is not shown as its bar', () => {
  expect(atLeast(1, 0.9996, '×')).toEqual({ text: '0.99960× (≥ 1)', met: false });
});

test('two threads answer to the memory limit only where it is below their goal', () => {
  expect([15, 16].map((memory) => twoThreadGoal('x', 14, 10, memory).met)).toEqual([true, false]);
});

test('percentiles are samples, by rank', () => {
  const samples = Array.from({ length: 200 }, (_, index) => 200 - index);
  expect([50, 99, 100].map((share) => percentile(samples, share))).toEqual([100, 198, 200]);
});

describe("the coder's goals", () => {
  const figures = { shardsmith: 60, memory: 100, 'ISA-L': 40, klauspost: 50, wasm: 1 };
  const goalsOf = (changes, hasGfni) =>
    coderGoals({ operation: 'encode', code: 'rs-10-4', shardBytes: 65536, ...changes }, figures, hasGfni).map(
      ({ text, met }) => [text, met],
    );
  const nearLimit = ['1.2× best peer (≥ 0.95) or 60% of memory (≥ 80)', true];

  test('are measured against the fastest peer, which the memory limit is not', () => {
    expect(lead(figures)).toBe(1.2);
  });

  test.each([
    [{}, false, [['1.2× best peer (≥ 1.6)', false]]],
    [{ operation: 'checksum' }, false, [['1.2× best peer (≥ 1.8)', false]]],
    [{ code: 'rs-6-3' }, false, [['1.2× best peer (≥ 1.2)', true]]],
    [{ operation: 'decode', lost: 4 }, false, [['1.2× best peer (≥ 1.2)', true]]],
    [{ operation: 'decode', lost: 1 }, false, [['1.5× ISA-L (≥ 1)', true], nearLimit]],
    [{}, true, [['1.5× ISA-L (≥ 1)', true], nearLimit]],
    [{ operation: 'checksum' }, true, [['1.5× ISA-L (≥ 1.3)', true], nearLimit]],
    [{ shardBytes: 1001 }, true, []],
  ])('for %j, with GFNI %s', (changes, hasGfni, expected) => {
    expect(goalsOf(changes, hasGfni)).toEqual(expected);
  });

  test('take a peer that passes the memory limit as the limit', () => {
    const job = { operation: 'encode', code: 'rs-10-4', shardBytes: 65536 };
    expect(coderGoals(job, { shardsmith: 60, memory: 50, klauspost: 100 }, true)).toEqual([
      { text: '0.6× best peer (≥ 0.95) or 60% of memory (≥ 80)', met: false },
    ]);
  });

  test('name only the peers that ran', () => {
    expect(goalsOf({ shardBytes: 4096 }, true).map(([text]) => text)).toEqual(['1.5× ISA-L (≥ 1)', '60× wasm (≥ 2)']);
  });
});
