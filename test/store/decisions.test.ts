import { describe, expect, test } from 'vitest';
import { getUnitCoder, resolveCode } from '../../lib/coder/index.js';
import { range } from '../../lib/codes/code.js';
import { domainOf, Placement } from '../../lib/store/decisions/placement.js';
import { decodableStripes } from '../../lib/store/decisions/safe-length.js';
import { assemble, chooseVersion } from '../../lib/store/decisions/salvage.js';
import { binsOf, lossesSurvived, spareShards } from '../../lib/store/decisions/tolerance.js';
import { loadVectors } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';

const coderFor = (spec) => getUnitCoder(resolveCode(spec).code);

describe('safe length', () => {
  test("agrees with Hadoop's for Reed-Solomon", () => {
    const vectors = loadVectors('hadoop/safe-length.json');
    expect(vectors.length).toBeGreaterThan(20);
    for (const { k, m, cellBytes, blockBytes, safeBytes } of vectors) {
      const stripes = blockBytes.map((bytes) => (bytes === null ? undefined : Math.floor(bytes / cellBytes)));
      expect(decodableStripes(coderFor(`rs-${k}-${m}`), stripes) * k * cellBytes).toBe(safeBytes);
    }
  });

  test('for LRC, counts only stripes whose shards can be decoded', () => {
    const random = seededRandom('lrc');
    // Each local parity makes up for one loss in its group, and the global ones for the rest.
    const isDecodable = (lost) => {
      const excess = (local) =>
        Math.max(0, lost.filter((i) => Math.floor(i / 6) === local || i === 12 + local).length - 1);
      return excess(0) + excess(1) + lost.filter((i) => i >= 14).length <= 2;
    };
    for (let trial = 0; trial < 500; trial++) {
      const stripes = range(0, 16).map(() => random.pick([undefined, 1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 4]));
      const expected = range(0, 5).findLast((n) => isDecodable(range(0, 16).filter((i) => (stripes[i] ?? 0) < n)));
      expect(decodableStripes(coderFor('lrc-12-2-2'), stripes)).toBe(expected);
    }
    expect(
      decodableStripes(
        coderFor('lrc-12-2-2'),
        range(0, 16).map((i) => (i < 4 ? 1 : 5)),
      ),
    ).toBe(1);
  });
});

describe('tolerance', () => {
  test.each(['rs-4-3', 'lrc-6-2-2', 'xor-4-1'])('of %s is what trying every loss gives', (spec) => {
    const coder = coderFor(spec);
    const random = seededRandom(spec);
    for (let trial = 0; trial < 100; trial++) {
      const binCount = random.int(1, 12);
      const bins = binsOf(
        range(0, coder.code.totalShards).map(() => (random.chance(0.1) ? undefined : random.int(1, binCount))),
      );
      const fatalCounts = range(0, 2 ** bins.length)
        .map((mask) => bins.filter((_, i) => mask & (1 << i)))
        .filter((left) => !coder.canDecode(left.flat()))
        .map((left) => bins.length - left.length);
      expect(lossesSurvived(coder, bins)).toBe(Math.min(...fatalCounts) - 1);
    }
  });

  test('of LRC is less than its count of parities', () => {
    expect(spareShards(coderFor('lrc-12-2-2'), range(0, 16))).toBe(3);
  });
});

describe('placement', () => {
  const sitesIn = (...sizes) =>
    sizes.flatMap((size, domain) =>
      range(0, size).map((i) => ({
        id: `${domain}.${i}`,
        domain: `d${domain}`,
        type: 'disk',
        state: 'active',
        free_bytes: 1e9,
      })),
    );
  const anywhere = (seed) => ({ seed: String(seed), isUsable: () => true });
  const survived = (coder, spread, binOf) => lossesSurvived(coder, binsOf(spread.map((site) => site && binOf(site))));

  test.each([
    ['rs-6-3', [3, 3, 3], 1, 3],
    ['rs-6-3', [10, 3, 3], 1, 3],
    ['rs-6-3', [1, 1, 1], 1, 1],
    ['rs-6-3', [3, 1, 1], 1, 1],
    ['rs-6-3', [9], 0, 3],
    ['rs-6-3', [6, 6], 0, 3],
    ['rs-10-4', [4, 4, 4, 2], 1, 4],
    ['lrc-12-2-2', [4, 4, 4, 4], 1, 3],
    ['lrc-6-2-2', [4, 3, 3], 1, 3],
  ])('%s over domains of %j survives %i domains and %i targets', (spec, sizes, domains, targets) => {
    const coder = coderFor(spec);
    const placement = new Placement(coder, sitesIn(...sizes));
    for (let seed = 0; seed < 50; seed++) {
      const spread = placement.fill([], anywhere(seed));
      expect(spread.every(Boolean)).toBe(true);
      expect([survived(coder, spread, domainOf), survived(coder, spread, ({ id }) => id)]).toEqual([domains, targets]);
      expect(placement.relieve(spread, [...spread.keys()], anywhere(seed))).toEqual(spread);
    }
  });

  test('an outage does not pile shards on the targets that are left', () => {
    const placement = new Placement(coderFor('rs-6-3'), sitesIn(9));
    const spread = placement.fill([], { seed: '', isUsable: ({ id }) => id !== '0.0' });
    expect(spread.filter(Boolean)).toHaveLength(8);
  });

  test('a target with three times the space gets more shards, and equal ones get about as many', () => {
    const sites = sitesIn(12).map((site, i) => ({ ...site, free_bytes: i === 0 ? 3e9 : 1e9 }));
    const placement = new Placement(coderFor('rs-2-1'), sites);
    const chosen = range(0, 3000).flatMap((seed) => placement.fill([], anywhere(seed)));
    const [large, ...others] = sites.map((site) => chosen.filter((other) => other === site).length);
    expect(large).toBeGreaterThan(2 * Math.max(...others));
    expect(Math.max(...others)).toBeLessThan(1.25 * Math.min(...others));
  });

  test('when targets are added, as few shards move as will spread the group', () => {
    const coder = coderFor('rs-6-3');
    const sites = sitesIn(1, 1, 1);
    const piled = range(0, 9).map(() => sites[0]);
    const spread = new Placement(coder, sites).relieve(piled, range(0, 9), anywhere(0));
    expect(sites.map((site) => spread.filter((other) => other === site).length)).toEqual([3, 3, 3]);
  });
});

describe('salvage', () => {
  const piece = (epoch, offset, length, more = {}) => ({
    length,
    label: { version: 1, epoch, offset, groupBytes: 100, ...more },
  });

  test('what a fenced writer sealed yields to what came after its recovery', () => {
    const [synced, fenced, copy, appended] = [piece(1, 0, 10), piece(1, 10, 90), piece(2, 10, 60), piece(3, 70, 5)];
    expect(assemble([appended, fenced, synced, copy])).toMatchObject({
      pieces: [synced, copy, appended],
      length: 75,
      gaps: [],
    });
  });

  test('a missing group is a gap', () => {
    expect(assemble([piece(1, 0, 100), piece(1, 200, 5)]).gaps).toEqual([{ offset: 100, length: 100 }]);
  });

  test('a put with no end is no object, and does not hide the version before it', () => {
    const unfinished = assemble([piece(2, 0, 100, { version: 2, isPut: true })]);
    const older = assemble([piece(1, 0, 7)]);
    expect(chooseVersion([unfinished])).toBeUndefined();
    expect(chooseVersion([unfinished, older])).toBe(older);
  });
});
