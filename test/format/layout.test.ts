import { expect, test } from 'vitest';
import { allShards, dataRanges, shardContentBytes, stripeAt, stripesOf, unitOffset } from '../../lib/format/layout.js';
import { loadVectors } from '../support/bytes.js';

function hdfsLayout({ k, m, cellBytes }) {
  return { dataShards: k, totalShards: k + m, parts: 1, cellBytes, spanBytes: 65536, keepCellSize: true };
}

test("shard lengths equal Hadoop's", () => {
  const cases = loadVectors('hadoop/layout.json');
  expect(cases.length).toBeGreaterThan(100);
  for (const vector of cases) {
    const layout = hdfsLayout(vector);
    const lengths = allShards(layout).map((shard) => shardContentBytes(layout, vector.groupBytes, shard));
    expect(lengths, JSON.stringify(vector)).toEqual(vector.blockBytes);
  }
});

test("the ranges of a read equal Hadoop's", () => {
  const cases = loadVectors('hadoop/read-ranges.json');
  expect(cases.length).toBeGreaterThan(90);
  for (const vector of cases) {
    const layout = hdfsLayout(vector);
    const [from, to] = [vector.offset, vector.offset + vector.length];
    const ranges = new Array(vector.k).fill(null);
    for (const stripe of stripesOf(layout, vector.groupBytes, from, to)) {
      for (const range of dataRanges(stripe, from, to)) {
        ranges[range.unit] ??= [unitOffset(layout, stripe, range.unit) + range.from, 0];
        ranges[range.unit][1] += range.to - range.from;
      }
    }
    expect(ranges, JSON.stringify(vector)).toEqual(vector.blockRanges);
  }
});

test('a short stripe shrinks its cells, to a multiple of the parts', () => {
  const layout = { dataShards: 4, totalShards: 6, parts: 2, cellBytes: 100, spanBytes: 16 };
  expect(stripeAt(layout, 409, 1)).toEqual({ index: 1, offset: 400, bytes: 9, cellBytes: 4, partBytes: 2 });
  expect(allShards(layout).map((shard) => shardContentBytes(layout, 409, shard))).toEqual([
    104, 104, 101, 100, 104, 104,
  ]);
});
