import { describe, expect, test } from 'vitest';
import { allocShards, listBackends, Matrix } from '../../lib/native/index.js';
import { seededBytes, sha256 } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';
import { cauchy, modelApply, modelChecksums } from './model.js';

const ALL_BACKENDS = ['gfni512', 'gfni256', 'avx512', 'avx2', 'neon-sha3', 'neon', 'isal'];
const GUARD = 0xa5;
const GUARD_BYTES = 64;

/** A view with guard bytes on both sides, `skew` bytes past a multiple of 64. */
function guarded(length, skew, isShared) {
  const [shard] = allocShards(1, length + skew + 2 * GUARD_BYTES);
  const whole = (isShared ? shard : Buffer.alloc(shard.length)).fill(GUARD);
  const start = GUARD_BYTES + skew;
  const guards = [whole.subarray(0, start), whole.subarray(start + length)];
  const isIntact = () => guards.every((guard) => guard.every((byte) => byte === GUARD));
  return { view: whole.subarray(start, start + length), isIntact };
}

async function check(spec, length, { skew = () => 0, isShared, isAsync, hasChecksums, ...options } = {}) {
  const label = JSON.stringify({ ...spec, coefficients: undefined, length, isShared, isAsync, hasChecksums, options });
  const buffers = Array.from({ length: spec.inputs + spec.outputs }, () => guarded(length, skew(), isShared));
  const views = buffers.map(({ view }) => view);
  const [inputs, outputs] = [views.slice(0, spec.inputs), views.slice(spec.inputs)];
  for (const [index, view] of views.entries()) view.set(seededBytes(`${label} ${index}`, length));
  const initial = options.accumulate ? outputs : undefined;
  const expected = [...inputs, ...modelApply(spec, inputs, { ...options, initial })];
  const digests = expected.map(sha256);
  const sums = hasChecksums ? modelChecksums(expected, { ...spec, ...options }) : undefined;
  const checksums = sums?.map(() => GUARD);

  await new Matrix(spec)[isAsync ? 'apply' : 'applySync'](inputs, outputs, { ...options, checksums });
  expect(views.map(sha256), label).toEqual(digests);
  expect(checksums?.join(), label).toEqual(sums?.join());
  expect(buffers.every(({ isIntact }) => isIntact())).toBe(true);
}

function randomCoefficients(random, rows, columns) {
  const kinds = {
    dense: () => random.int(0, 255),
    ones: () => random.int(0, 1),
    sparse: () => (random.chance(0.2) ? random.int(1, 255) : 0),
    zeros: () => 0,
    // The same value at (row, column) and (row ^ j, column ^ j), with few enough values that blocks also tie.
    dyadic: (row, column) => ((row ^ column) % 5) * 37,
  };
  const allowed = random.shuffle(Object.values(kinds)).slice(0, random.pick([1, 1, 3]));
  const rowOf = (row, kind) => Array.from({ length: columns }, (_, column) => kind(row, column));
  return Uint8Array.from(Array.from({ length: rows }, (_, row) => rowOf(row, random.pick(allowed))).flat());
}

test('every backend of this CPU is among those tested', () => {
  expect(ALL_BACKENDS).toEqual(expect.arrayContaining(listBackends()));
});

for (const backend of ALL_BACKENDS) {
  describe.skipIf(!listBackends().includes(backend))(backend, () => {
    const reedSolomon = (inputs, outputs) => ({ inputs, outputs, coefficients: cauchy(inputs, outputs), backend });

    test('multiplies every byte by every coefficient', async () => {
      const bytes = Uint8Array.from({ length: 256 }, (_, byte) => byte);
      const spec = { inputs: 1, outputs: 256, coefficients: bytes, backend };
      const outputs = allocShards(256, 256);
      new Matrix(spec).applySync([bytes], outputs);
      expect(outputs.map(sha256)).toEqual(modelApply(spec, [bytes]).map(sha256));
    });

    test('codes any length at odd addresses, and touches nothing else', async () => {
      const random = seededRandom(backend);
      for (const length of [0, 1, 8, 15, 31, 63, 64, 65, 255, 256, 257, 511, 1000, 4097, 20_001]) {
        for (const hasChecksums of [false, true]) {
          await check(reedSolomon(10, 4), length, { hasChecksums, skew: () => random.int(0, 63) });
          await check(reedSolomon(6, 3), length, { hasChecksums, skew: () => 17 });
        }
      }
    });

    test('codes Cauchy matrices of every small shape', async () => {
      for (let inputs = 1; inputs <= 17; inputs++) {
        for (let outputs = 1; outputs <= 9; outputs++) {
          await check(reedSolomon(inputs, outputs), 700, { hasChecksums: (inputs + outputs) % 2 === 0 });
        }
      }
    });

    test('codes the widest matrices', async () => {
      await check(reedSolomon(128, 128), 1100, { hasChecksums: true });
      await check(reedSolomon(255, 1), 1100);
      await check({ inputs: 256, outputs: 256, parts: 2, coefficients: seededBytes('wide', 512 * 512), backend }, 130);
    });

    test('agrees with the model on random matrices, layouts and options', async () => {
      const random = seededRandom(`random ${backend}`);
      for (let round = 0; round < 250; round++) {
        const [inputs, outputs, parts] = [random.int(1, 12), random.int(0, 7), random.pick([1, 1, 1, 2, 4])];
        const coefficients = randomCoefficients(random, outputs * parts, inputs * parts);
        const chunkBytes = parts * random.int(1, random.pick([70, 1500]));
        const chunks = random.pick([1, 1, 3]);
        await check({ inputs, outputs, parts, coefficients, backend }, chunks * chunkBytes, {
          chunkBytes: chunks > 1 ? chunkBytes : undefined,
          skew: () => random.int(0, 63),
          isAsync: random.chance(0.3),
          accumulate: random.chance(0.3),
          hasChecksums: random.chance(0.6),
          spanBytes: random.pick([undefined, undefined, 100, 512]),
        });
      }
    });

    test.each([
      ['threads', { isAsync: false }],
      ['slices', { isAsync: true }],
      ['the background', { isAsync: true, isShared: true }],
    ])('joins the checksums of a large call that is split over %s', async (_, mode) => {
      const options = { ...mode, hasChecksums: true, skew: () => 16 };
      await check(reedSolomon(4, 2), 700_001, options);
      await check(reedSolomon(2, 7), 400_000, { ...options, spanBytes: 65_536, accumulate: true });
      const halves = { inputs: 2, outputs: 1, parts: 2, coefficients: Uint8Array.of(1, 0, 1, 0, 9, 7, 0, 3), backend };
      await check(halves, 1_500_006, { ...options, spanBytes: 65_536 });
      await check(halves, 1_500_006, { ...options, chunkBytes: 500_002 });
    });

    test('codes two inputs with the same coefficients', async () => {
      for (let outputs = 1; outputs <= 9; outputs++) {
        const coefficients = Uint8Array.from([...cauchy(1, outputs)].flatMap((factor) => [factor, factor]));
        for (const options of [{}, { accumulate: true }, { accumulate: true, hasChecksums: true }])
          await check({ inputs: 2, outputs, coefficients, backend }, 2500, { ...options, skew: () => 5 });
      }
    });

    test.each([
      ['findMismatchSync', Buffer.from],
      ['findMismatch', Buffer.from],
      ['findMismatch', (shard) => shard],
    ])('%s finds the first byte that differs, and writes none', async (method, place) => {
      const random = seededRandom('mismatch');
      for (const [k, m, length] of [
        [1, 1, 1],
        [10, 4, 9001],
        [3, 100, 700],
        [4, 3, 900_001],
      ]) {
        const matrix = new Matrix(reedSolomon(k, m));
        const shards = allocShards(k + m, length).map((shard, index) => place(shard.fill(seededBytes(index, 1009))));
        const [inputs, outputs] = [shards.slice(0, k), shards.slice(k)];
        matrix.applySync(inputs, outputs);
        expect(await matrix[method](inputs, outputs)).toBe(-1);
        const offsets = new Set([length - 1, ...[0, 1, 2].map(() => random.int(0, length - 1)), 0]);
        for (const offset of [...offsets].sort((a, b) => b - a).flatMap((at) => (at > 1 ? [at, at - 1] : [at]))) {
          random.pick(shards)[offset] ^= 0x10;
          expect(await matrix[method](inputs, outputs)).toBe(offset);
        }
        const digests = shards.map(sha256);
        await matrix[method](inputs, outputs);
        expect(shards.map(sha256)).toEqual(digests);
      }
    });

    test('codes calls too large for the cache', async () => {
      await check(reedSolomon(2, 2), 9_000_001, { hasChecksums: true, isShared: true, skew: () => 16, threads: 1 });
    });
  });
}
