import { describe, expect, it } from 'vitest';
import { allocShards, createCoder } from '../../lib/coder/index.js';
import { encodedShards, errorOf, indexes, sameBytes, subsets } from '../codes/model.js';
import { seededBytes } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';

const SPECS = ['rs-10-4', 'xor-3-1', 'lrc-7-3-2', 'hhxor-6-3'];
const copyOf = (shards) => shards.map((shard) => Buffer.from(shard));

describe('verify', () => {
  it.each(SPECS)('%s sees one flipped bit in any shard, wherever it lies', async (spec) => {
    const coder = createCoder(spec);
    const shards = encodedShards(coder, 1_100_002);
    expect([coder.verifySync(shards), await coder.verify(shards)]).toEqual([true, true]);
    for (const shard of shards) {
      for (const position of [0, 131_071, 131_072, 524_287, 524_288, 1_100_001]) {
        shard[position] ^= 4;
        expect([coder.verifySync(shards), await coder.verify(shards)]).toEqual([false, false]);
        shard[position] ^= 4;
      }
    }
  });

  it('reads views at their own offsets', async () => {
    const coder = createCoder('rs-10-4');
    const views = encodedShards(coder, 600_001).map((shard, i) =>
      Buffer.concat([Buffer.alloc(i, 7), shard]).subarray(i),
    );
    expect([coder.verifySync(views), await coder.verify(views)]).toEqual([true, true]);
    views[11][600_000] ^= 1;
    expect([coder.locateSync(views), await coder.locate(views)]).toEqual([[11], [11]]);
  });

  it('sees damage that leaves the CRC32C as it was', () => {
    const coder = createCoder('rs-4-2');
    const shards = encodedShards(coder, 64);
    for (const [i, byte] of [0xf1, 0x76, 0xec, 0x05, 0x01].entries()) shards[5][i] ^= byte;
    expect(coder.verifySync(shards)).toBe(false);
  });

  it('keeps calls in flight apart', async () => {
    const sets = indexes(40).map((i) => {
      const coder = createCoder(SPECS[i % SPECS.length]);
      const shards = encodedShards(coder, 10_000 + 2 * i, `set ${i}`);
      if (i % 3 === 0) shards[0][9000] ^= 1;
      return { coder, shards };
    });
    const results = Promise.all(sets.map(({ coder, shards }) => coder.verify(shards)));
    expect(sets[1].coder.verifySync(sets[1].shards)).toBe(true);
    expect(await results).toEqual(indexes(40).map((i) => i % 3 !== 0));
  });
});

describe('locate', () => {
  const DAMAGE = {
    'one byte each, at one position': (shard, random) => {
      shard[3] ^= random.int(1, 255);
    },
    'one byte each, anywhere': (shard, random) => {
      shard[random.int(0, shard.length - 1)] ^= random.int(1, 255);
    },
    'the same bytes in both halves': (shard) => {
      shard[1] ^= 9;
      shard[1 + shard.length / 2] ^= 9;
    },
    'every byte': (shard, random) => shard.set(seededBytes(random.next(), shard.length)),
  };

  describe.each(['rs-6-3', 'rs-10-4', 'rs-vandermonde-4-6', 'rs-legacy-5-2', 'hhxor-6-4', 'lrc-5-1-3'])(
    '%s',
    (spec) => {
      it.each(Object.keys(DAMAGE))('finds every small enough set: %s', (kind) => {
        const coder = createCoder(spec);
        const healthy = encodedShards(coder, 40);
        const random = seededRandom(`${spec} ${kind}`);
        for (let count = 0; count <= coder.parityShards / 2; count++) {
          for (const corrupt of subsets(coder.totalShards, count)) {
            const shards = copyOf(healthy);
            for (const index of corrupt) DAMAGE[kind](shards[index], random);
            expect(coder.locateSync(shards)).toEqual(corrupt);
          }
        }
      });
    },
  );

  it('judges far-apart positions jointly', async () => {
    const coder = createCoder('rs-10-4');
    const shards = encodedShards(coder, 1_200_000);
    shards[12][5] ^= 1;
    shards[3][1_199_999] ^= 1;
    expect([coder.locateSync(shards), await coder.locate(shards)]).toEqual([
      [3, 12],
      [3, 12],
    ]);
    shards[7][600_000] ^= 1;
    expect(errorOf(() => coder.locateSync(shards))).toMatchObject({ code: 'ERR_UNRECOVERABLE', details: { limit: 2 } });
    await expect(coder.locate(shards)).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
  });

  it.each(['rs-6-3', 'hhxor-6-3'])('%s never blames one shard for the damage of two', (spec) => {
    const coder = createCoder(spec);
    const random = seededRandom('two');
    for (const corrupt of subsets(9, 2)) {
      const shards = encodedShards(coder, 8);
      for (const index of corrupt) shards[index][0] ^= random.int(1, 255);
      expect(errorOf(() => coder.locateSync(shards)).code).toBe('ERR_UNRECOVERABLE');
    }
  });

  it('finds many shards of a wide code, and gives up where it would have to search for long', () => {
    const coder = createCoder('rs-128-128');
    const shards = encodedShards(coder, 300);
    const sameByte = copyOf(shards);
    const corrupt = indexes(64).map((i) => 4 * i);
    for (const index of corrupt) {
      shards[index][index] ^= 1;
      sameByte[index][0] ^= 1;
    }
    expect(coder.locateSync(shards)).toEqual(corrupt);
    expect(() => coder.locateSync(sameByte)).toThrow('too wide to search');
  });

  it.each(['hhxor-12-6', 'hhxor-24-8', 'rs-24-8'])(
    '%s finds the most shards that it can, hurt at one place',
    (spec) => {
      const coder = createCoder(spec);
      const shards = encodedShards(coder, 64);
      const corrupt = indexes(coder.parityShards / 2).map((i) => 5 * i + 1);
      for (const index of corrupt) {
        shards[index][0] ^= index;
        shards[index][32] ^= index + 9;
      }
      expect(coder.locateSync(shards)).toEqual(corrupt);
    },
  );

  it('refuses with one parity shard, and for a code that is not MDS', () => {
    const xor = createCoder('xor-3-1');
    const shards = encodedShards(xor, 8);
    expect(xor.locateSync(shards)).toEqual([]);
    shards[0][0] ^= 1;
    expect(errorOf(() => xor.locateSync(shards)).code).toBe('ERR_UNRECOVERABLE');
    const lrc = createCoder('lrc-6-2-2');
    expect(errorOf(() => lrc.locateSync(encodedShards(lrc, 8))).code).toBe('ERR_INVALID_ARGUMENT');
  });
});

describe.each(SPECS)('update of %s', (spec) => {
  const coder = createCoder(spec);
  const k = coder.dataShards;

  it('equals a fresh encode', () => {
    const before = encodedShards(coder, 1002, 'before');
    const after = encodedShards(coder, 1002, 'after');
    const parity = before.slice(k);
    for (const index of indexes(k)) coder.updateSync(index, before[index], after[index], parity);
    expect(parity).toEqual(after.slice(k));
  });

  it('loses no change when all the shards change at once', async () => {
    const expected = encodedShards(coder, 600_000);
    const [zeros, ...shards] = allocShards(coder.totalShards + 1, 600_000);
    for (const index of indexes(k)) shards[index].set(expected[index]);
    await Promise.all(indexes(k).map((index) => coder.update(index, zeros, shards[index], shards.slice(k))));
    expect(sameBytes(shards, expected)).toBe(true);
  });
});
