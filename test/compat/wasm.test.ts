import { describe, expect, it } from 'vitest';
import { ReedSolomonErasure as Ours } from '../../lib/compat/wasm.js';
import { errorOf, indexes, vectorData } from '../codes/model.js';
import { loadVectors, seededBytes, sha256 } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';
import { loadPeer } from './peers.js';

const Theirs = loadPeer('@subspace/reed-solomon-erasure.wasm')?.ReedSolomonErasure;

async function roundTrips(Writer, Reader, seed) {
  const random = seededRandom(seed);
  for (let round = 0; round < 40; round++) {
    const [k, m, shardBytes] = [random.int(1, 40), random.int(1, 12), random.int(1, 3000)];
    const whole = seededBytes(round, 1 + (k + m) * shardBytes).subarray(1);
    expect((await Writer.fromCurrentDirectory()).encode(whole, k, m)).toBe(0);

    const lost = random.shuffle(indexes(k + m)).slice(0, random.int(0, m));
    const damaged = Buffer.from(whole);
    for (const shard of lost) damaged.fill(0xa5, shard * shardBytes, (shard + 1) * shardBytes);
    const expected = Buffer.concat([whole.subarray(0, k * shardBytes), damaged.subarray(k * shardBytes)]);
    const flags = indexes(k + m).map((shard) => !lost.includes(shard));
    expect((await Reader.fromCurrentDirectory()).reconstruct(damaged, k, m, flags)).toBe(0);
    expect(damaged.equals(expected), JSON.stringify({ k, m, shardBytes, lost })).toBe(true);
  }
}

it('gives the parity of every vector', () => {
  const vectors = loadVectors('npm-peers.json').filter(({ peer }) => peer === 'wasm');
  expect(vectors.length).toBeGreaterThan(10);
  for (const vector of vectors) {
    const { k, m, shardBytes } = vector;
    const bytes = Buffer.concat([...vectorData(vector), Buffer.alloc(m * shardBytes, 0xa5)]);
    expect(Ours.fromBytes().encode(bytes, k, m)).toBe(Ours.RESULT_OK);
    const digests = indexes(m).map((i) => sha256(bytes.subarray((k + i) * shardBytes, (k + i + 1) * shardBytes)));
    expect(digests, vector.label).toEqual(vector.paritySha256);
  }
});

it('rebuilds data shards, and leaves parity as it was', () => roundTrips(Ours, Ours, 'own'));

it('returns result codes without writing, and reconstructs again and again', async () => {
  const coder = await Ours.fromResponse(Promise.resolve(new Response('')));
  const bytes = Buffer.of(1, 2, 3, 4, 0, 0);
  expect(coder.encode(bytes.subarray(1), 2, 1)).toBe(Ours.RESULT_ERROR_INCORRECT_SHARD_SIZE);
  expect(coder.reconstruct(bytes, 2, 1, [1, 0, 0])).toBe(Ours.RESULT_ERROR_TOO_FEW_SHARDS_PRESENT);
  expect(coder.reconstruct(bytes, 2, 1, [1, 0])).toBe(Ours.RESULT_ERROR_INVALID_SHARD_FLAGS);
  expect(bytes).toEqual(Buffer.of(1, 2, 3, 4, 0, 0));
  coder.encode(bytes, 2, 1);
  expect(coder.reconstruct(bytes.fill(0, 0, 2), 2, 1, [0, 1, 1])).toBe(0);
  expect(coder.reconstruct(bytes.fill(0, 2, 4), 2, 1, [1, 0, 1])).toBe(0);
  expect(bytes.subarray(0, 4)).toEqual(Buffer.of(1, 2, 3, 4));
});

it('throws where the original traps', () => {
  const coder = Ours.fromBytes();
  const bytes = Buffer.alloc(257);
  for (const args of [
    [bytes, 0, 1],
    [bytes, 1, 0],
    [bytes, 200, 57],
    [Buffer.alloc(2), 2, 1],
    [[1, 2], 1, 1],
  ]) {
    expect(errorOf(() => coder.encode(...args)).code).toBe('ERR_INVALID_ARGUMENT');
  }
  expect(errorOf(() => coder.reconstruct(Buffer.alloc(2), 1, 1, null)).code).toBe('ERR_INVALID_ARGUMENT');
});

describe.skipIf(!Theirs)('against @subspace/reed-solomon-erasure.wasm', () => {
  it('has the same result codes', () => expect({ ...Ours }).toEqual({ ...Theirs }));
  it('decodes its parity', () => roundTrips(Theirs, Ours, 'theirs'));
  it('writes parity that it decodes', () => roundTrips(Ours, Theirs, 'ours'));
});
