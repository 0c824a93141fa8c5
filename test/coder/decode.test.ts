import { describe, expect, it } from 'vitest';
import { allocShards, createCoder, getUnitCoder, resolveCode } from '../../lib/coder/index.js';
import { crc32c, crc32cSpans } from '../../lib/native/index.js';
import {
  determines,
  encodedShards,
  errorOf,
  indexes,
  outputsOf,
  sameBytes,
  subsets,
  unitsIn,
  without,
} from '../codes/model.js';
import { loadVectors } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';

function rebuilds(coder, shards, given, wanted) {
  const outputs = outputsOf(wanted.length, shards[0].length);
  coder.decodeSync(given, wanted, outputs);
  return sameBytes(
    outputs,
    wanted.map((index) => shards[index]),
  );
}

it.each(['rs-6-3', 'rs-10-4'])('%s decodes every loss pattern, with wanted in any order', (spec) => {
  const coder = createCoder(spec);
  const shards = encodedShards(coder, 97);
  const random = seededRandom(spec);
  for (let losses = 1; losses <= coder.parityShards; losses++) {
    for (const lost of subsets(coder.totalShards, losses)) {
      expect(rebuilds(coder, shards, without(shards, lost), random.shuffle(lost)), `${lost}`).toBe(true);
    }
  }
});

it.each(['rs-1-1', 'rs-4-3', 'rs-vandermonde-4-3', 'rs-legacy-4-3', 'xor-4-1', 'hhxor-4-3', 'lrc-4-2-1', 'lrc-5-2-2'])(
  '%s: every pattern gives the right bytes, or is refused and rank agrees',
  (spec) => {
    const coder = createCoder(spec);
    const { code } = resolveCode(spec);
    const shards = encodedShards(coder, 66);
    const all = indexes(coder.totalShards);
    for (let mask = 1; mask < 2 ** all.length; mask++) {
      const lost = all.filter((index) => (mask >> index) & 1);
      const kept = all.filter((index) => !lost.includes(index));
      const beyondHelp = lost.filter((index) => !determines(code, unitsIn(code, kept), unitsIn(code, [index])));
      const curable = lost.filter((index) => !beyondHelp.includes(index));
      expect(rebuilds(coder, shards, without(shards, lost), curable), `${lost}`).toBe(true);
      expect(getUnitCoder(code).canDecode(kept), `${lost}`).toBe(beyondHelp.length === 0);
      if (beyondHelp.length === 0) continue;
      expect(errorOf(() => rebuilds(coder, shards, without(shards, lost), lost))).toMatchObject({
        code: 'ERR_UNRECOVERABLE',
        details: { shards: beyondHelp, missing: lost },
      });
    }
  },
);

it('decodes as many LRC patterns as the vectors count', () => {
  const vectors = loadVectors('lrc.json').filter(({ k, l, r, decodable }) => decodable && k + l + r <= 16);
  expect(vectors.length).toBeGreaterThan(3);
  for (const { k, l, r, decodable } of vectors) {
    const coder = getUnitCoder(resolveCode(`lrc-${k}-${l}-${r}`).code);
    for (const [losses, [count]] of Object.entries(decodable)) {
      expect([...subsets(k + l + r, k + l + r - Number(losses))].filter((kept) => coder.canDecode(kept)).length).toBe(
        count,
      );
    }
  }
});

it.each([
  'rs-255-1',
  'rs-128-128',
  'rs-4-6',
  'rs-vandermonde-200-56',
  'rs-legacy-200-55',
  'hhxor-192-64',
  'lrc-200-20-8',
  'lrc-127-127-2',
])('%s decodes at its limit', (spec) => {
  const coder = createCoder(spec);
  const shards = encodedShards(coder, 34);
  const all = indexes(coder.totalShards);
  for (const order of [all, seededRandom(spec).shuffle(all)]) {
    const lost = order.slice(0, resolveCode(spec).code.tolerance);
    expect(rebuilds(coder, shards, without(shards, lost), lost)).toBe(true);
  }
});

it('rebuilds a wanted shard that is still there, and copies it only if it must', () => {
  const coder = createCoder('rs-4-2');
  const shards = encodedShards(coder, 50);
  expect(rebuilds(coder, shards, shards.with(1, Buffer.alloc(50)), [1])).toBe(true);
  expect(rebuilds(coder, shards, without(shards, [0, 5]), [0, 1, 2, 3])).toBe(true);
  expect(rebuilds(coder, shards, without(shards, [0, 3, 4, 5]), [2, 1])).toBe(true);
});

it('tells apart different requests on one pattern of losses', () => {
  const coder = createCoder('rs-4-2');
  const shards = encodedShards(coder, 50);
  const given = without(shards, [0, 5]);
  const wanted = [0, 5];
  for (const change of [() => {}, () => wanted.reverse(), () => wanted.pop(), () => wanted.fill(0)]) {
    change();
    expect(rebuilds(coder, shards, given, wanted)).toBe(true);
  }
});

it('runs a thousand different decodes at once', async () => {
  const coder = createCoder('lrc-12-2-2');
  const shards = encodedShards(coder, 3000);
  const before = shards.map((shard) => Buffer.from(shard));
  const random = seededRandom('many');
  const results = indexes(1000).map(async () => {
    const lost = random.shuffle(indexes(16)).slice(0, random.int(1, 3));
    const outputs = outputsOf(lost.length, 3000);
    await coder.decode(without(shards, lost), lost, outputs);
    return sameBytes(
      outputs,
      lost.map((index) => before[index]),
    );
  });
  expect(await Promise.all(results)).not.toContain(false);
  expect(sameBytes(shards, before)).toBe(true);
});

describe('plan', () => {
  it('counts the shards that one lost data shard costs', () => {
    const costs = ['rs-12-4', 'lrc-12-2-2', 'rs-10-4', 'hhxor-10-4'].map((spec) => createCoder(spec).plan([9]).cost);
    expect(costs).toEqual([12, 6, 10, 7]);
  });

  it('names whole shards and halves', () => {
    expect(createCoder('hhxor-4-3').plan([0], [1, 2, 3, 4, 5, 6]).reads).toEqual([
      { shard: 1, part: 0, parts: 1 },
      ...[2, 3, 4, 5].map((shard) => ({ shard, part: 1, parts: 2 })),
    ]);
  });

  it('prefers cheap shards', () => {
    const { reads, cost } = createCoder('rs-2-3').plan([0], [1, 2, 3, 4], { costs: [1, 50, 0.5, Infinity, 0] });
    expect([reads.map(({ shard }) => shard), cost]).toEqual([[2, 4], 0.5]);
  });

  it('takes the largest finite costs for costs, and not for losses', () => {
    expect(createCoder('rs-2-1').plan([0], [1, 2], { costs: Array(3).fill(Number.MAX_VALUE) }).reads).toHaveLength(2);
  });

  it('names the shards at fault', () => {
    const { message } = errorOf(() => createCoder('lrc-4-2-1').plan([0, 2], [3, 5, 6]));
    expect(message).toBe('lrc-4-2-1 cannot rebuild shard 0 without shards 0, 1, 2, 4');
  });

  it.each(['rs-5-3', 'lrc-7-3-2', 'hhxor-2-2', 'hhxor-4-2', 'hhxor-4-4', 'hhxor-6-3', 'hhxor-10-4'])(
    '%s: decode needs only what the plan reads, whatever the costs',
    (spec) => {
      const coder = createCoder(spec);
      const shards = encodedShards(coder, 20);
      const random = seededRandom(spec);
      for (let round = 0; round < 500; round++) {
        const order = random.shuffle(indexes(coder.totalShards));
        const available = order.slice(random.int(0, 2));
        const wanted = order.slice(0, random.int(1, 3));
        const costs = order.map(() => random.pick([0, 1, 1, 3, 100]));
        const given = shards.map(() => null);
        for (const { shard, part, parts } of coder.plan(wanted, available, { costs }).reads) {
          expect(available).toContain(shard);
          given[shard] ??= Buffer.alloc(20, 0xee);
          shards[shard].copy(given[shard], (20 * part) / parts, (20 * part) / parts, (20 * (part + 1)) / parts);
        }
        expect(rebuilds(coder, shards, given, wanted)).toBe(true);
      }
    },
  );
});

describe('the unit coder', () => {
  const { code } = resolveCode('hhxor-6-3');

  it('encodes halves to the same bytes, with a checksum for each span, and runs plans', async () => {
    const coder = getUnitCoder(code);
    const halves = encodedShards(createCoder(code.name), 500).flatMap((s) => [s.subarray(0, 250), s.subarray(250)]);
    const parity = outputsOf(6, 250);
    const checksums = new Uint32Array(18 * 3);
    await coder.encode(halves.slice(0, 12), parity, { checksums, spanBytes: 100 });
    expect(parity).toEqual(halves.slice(12));
    expect([...checksums]).toEqual(halves.flatMap((half) => [...crc32cSpans(half, 100)]));

    const random = seededRandom('units');
    for (let round = 0; round < 200; round++) {
      const lost = random.shuffle(indexes(18)).slice(0, 3);
      const costs = halves.map((_, unit) => (lost.includes(unit) ? Infinity : random.pick([0, 1, 1e3, 1e6])));
      const wanted = random.shuffle(indexes(18)).slice(0, random.int(0, 18));
      const plan = coder.plan(wanted, costs);
      const outputs = outputsOf(wanted.length, 250);
      await coder.run(
        plan,
        plan.reads.map((unit) => halves[unit]),
        outputs,
      );
      expect(
        sameBytes(
          outputs,
          wanted.map((unit) => halves[unit]),
        ),
      ).toBe(true);
    }
  });

  it('shares plans, tells close costs apart, and forgets old plans', () => {
    const costsWith = (cost) => [Infinity, Infinity, cost, ...Array(15).fill(1)];
    const first = getUnitCoder(code).plan([0], costsWith(1));
    expect(getUnitCoder(code).plan([0], costsWith(1))).toBe(first);
    for (let cost = 2; cost < 5000; cost++) getUnitCoder(code).plan([0], costsWith(cost));
    expect(getUnitCoder(code).plan([0], costsWith(1))).not.toBe(first);
    expect(getUnitCoder(code).plan([0], costsWith(1.001)).reads).not.toContain(2);
  });
});

it.each(['rs-10-4', 'hhxor-10-4', 'lrc-12-2-2'])('%s codes large shared shards, with checksums', async (spec) => {
  const coder = createCoder(spec);
  const expected = encodedShards(coder, 300_002);
  const shards = allocShards(coder.totalShards, 300_002);
  const data = shards.slice(0, coder.dataShards);
  for (const [index, shard] of data.entries()) shard.set(expected[index]);
  const checksums = new Uint32Array(coder.totalShards);
  await coder.encode(data, shards.slice(coder.dataShards), { checksums });
  expect([...checksums]).toEqual(expected.map((shard) => crc32c(shard)));

  const outputs = [shards[7].fill(1), shards[0].fill(1)];
  await coder.decode(without(shards, [0, 7]), [7, 0], outputs);
  expect(sameBytes(shards, expected)).toBe(true);
});
