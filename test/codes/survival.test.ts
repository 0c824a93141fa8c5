import { expect, it } from 'vitest';
import { describeCode, getUnitCoder, resolveCode } from '../../lib/coder/index.js';
import { provenTolerance } from '../../lib/codes/survival.js';
import { seededRandom } from '../support/random.js';
import { indexes } from './model.js';

it('every small shape survives exactly the losses that its family claims', () => {
  const specs = ['hhxor-2-2', 'hhxor-4-4', 'hhxor-6-3', 'hhxor-10-4'];
  for (let k = 1; k <= 9; k++) {
    specs.push(`xor-${k}-1`);
    for (let m = 1; m <= 4; m++) {
      specs.push(...['rs', 'rs-legacy', 'rs-vandermonde'].map((family) => `${family}-${k}-${m}`));
      for (let l = 1; l <= Math.min(k, 4); l++) specs.push(`lrc-${k}-${l}-${m}`);
    }
  }
  for (const spec of specs) {
    const { code } = resolveCode(spec);
    expect(provenTolerance(code), spec).toBe(code.tolerance);
  }
});

it('describes an MDS code and an LRC', () => {
  expect(describeCode('RS-10-4-1024k')).toEqual({
    name: 'rs-10-4',
    dataShards: 10,
    parityShards: 4,
    totalShards: 14,
    overhead: 1.4,
    tolerance: 4,
    largerLosses: [],
    repairReads: { mean: 10, max: 10 },
  });
  expect(describeCode('lrc-6-2-2')).toMatchObject({
    tolerance: 3,
    largerLosses: [{ losses: 4, share: 180 / 210, exact: true }],
    repairReads: { mean: 3, max: 3 },
  });
});

it('marks the shares of a wide code as estimates, which agree with the planner', () => {
  const { code } = resolveCode('lrc-60-6-3');
  const { share, exact } = describeCode(code.name).largerLosses.find(({ losses }) => losses === 8);
  const random = seededRandom('wide');
  const decoded = indexes(2000).filter(() => getUnitCoder(code).canDecode(random.shuffle(indexes(69)).slice(8)));
  expect(exact).toBe(false);
  expect(Math.abs(share - decoded.length / 2000)).toBeLessThan(0.04);
});
