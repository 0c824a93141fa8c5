import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import * as ours from '../../lib/compat/ronomon/index.js';
import { errorOf, indexes, vectorData } from '../codes/model.js';
import { loadVectors, seededBytes, sha256 } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';
import { loadPeer } from './peers.js';

const theirs = loadPeer('@ronomon/reed-solomon');
const maskOf = (shards) => shards.reduce((mask, shard) => mask | (1 << shard), 0);

/** Rebuilds `targets` from `sources`, in one buffer that holds all the shards after `offset` other bytes. */
function run(library, { k, m, shardBytes, offset = 0 }, bytes, sources, targets) {
  const ranges = [bytes, offset, k * shardBytes, bytes, offset + k * shardBytes, m * shardBytes];
  return promisify(library.encode)(library.create(k, m), maskOf(sources), maskOf(targets), ...ranges);
}

const encode = (library, shape, bytes) =>
  run(library, shape, bytes, indexes(shape.k), indexes(shape.k + shape.m).slice(shape.k));

async function roundTrips(writer, reader, seed) {
  const random = seededRandom(seed);
  for (let round = 0; round < 60; round++) {
    const shardBytes = 8 * random.pick([random.int(1, 40), random.int(1, 20_000), 2 ** random.int(10, 14)]);
    const shape = { k: random.int(1, 24), m: random.int(1, 6), shardBytes, offset: random.int(0, 9) };
    const { k, m, offset } = shape;
    const whole = seededBytes(round, offset + (k + m) * shardBytes + 3);
    await encode(writer, shape, whole);

    const order = random.shuffle(indexes(k + m));
    const lost = order.slice(0, random.int(1, m));
    const damaged = Buffer.from(whole);
    for (const shard of lost) damaged.fill(0xa5, offset + shard * shardBytes, offset + (shard + 1) * shardBytes);
    await run(reader, shape, damaged, order.slice(lost.length), lost);
    expect(damaged.equals(whole), JSON.stringify({ ...shape, lost })).toBe(true);
  }
}

it('gives the parity of every vector', async () => {
  const vectors = loadVectors('npm-peers.json').filter(({ peer }) => peer === 'ronomon');
  expect(vectors.length).toBeGreaterThan(10);
  for (const vector of vectors) {
    const { k, m, shardBytes } = vector;
    const bytes = Buffer.concat([...vectorData(vector), Buffer.alloc(m * shardBytes, 0xa5)]);
    await encode(ours, vector, bytes);
    const digests = indexes(m).map((i) => sha256(bytes.subarray((k + i) * shardBytes, (k + i + 1) * shardBytes)));
    expect(digests, vector.label).toEqual(vector.paritySha256);
  }
});

it('decodes its own parity', () => roundTrips(ours, ours, 'own'));

it('leaves alone the shards that are in neither mask', async () => {
  const shape = { k: 3, m: 2, shardBytes: 8 };
  const bytes = seededBytes('neither', 40);
  await encode(ours, shape, bytes);
  const expected = Buffer.from(bytes.fill(1, 8, 16));
  await run(ours, shape, bytes.fill(2, 0, 8), [2, 3, 4], [0]);
  expect(bytes).toEqual(expected);
});

it('takes other views, and calls back later with no arguments', async () => {
  const context = ours.create(2, 1);
  const parity = new DataView(new ArrayBuffer(8));
  const events = [];
  await new Promise((resolve) => {
    const end = (...args) => resolve(events.push(args));
    const view = new DataView(context.buffer, context.byteOffset, context.length);
    events.push(ours.encode(view, 3, 4, BigUint64Array.of(5n, 6n), 0, 16, parity, 0, 8, end));
  });
  expect(events).toEqual([undefined, []]);
  expect(parity.getBigUint64(0, true)).toBe(3n);
});

it('gives the callback an error if the memory is transferred in mid-call', async () => {
  const shape = { k: 4, m: 2, shardBytes: 2 ** 24 };
  const bytes = new Uint8Array(6 * shape.shardBytes);
  const call = encode(ours, shape, bytes);
  structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
  await expect(call).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
});

it('throws at once for a bad argument', () => {
  const bytes = Buffer.alloc(48, 1);
  const context = ours.create(4, 2);
  const good = [context, 15, 48, bytes, 0, 32, bytes, 32, 16, () => expect.unreachable()];
  const detached = new Uint8Array(context);
  structuredClone(detached.buffer, { transfer: [detached.buffer] });
  const changes = [
    [0, detached],
    [3, detached],
    [0, 'context'],
    [0, context.subarray(1)],
    [0, context.with(3, 0)],
    [1, 7],
    [1, 64],
    [2, 0],
    [2, 24],
    [3, Buffer.alloc(0)],
    [4, -1],
    [4, 17],
    [5, 0],
    [5, 16],
    [7, 0],
    [7, 31],
    [7, 33],
    [8, 8],
    [9, undefined],
  ];
  const calls = [
    ...changes.map(
      ([place, value]) =>
        () =>
          ours.encode(...good.with(place, value)),
    ),
    () => ours.encode(...good, 1),
    ...[[4], [4, 2, 1], [0, 1], [25, 1], [1, 7], ['4', 2]].map((args) => () => ours.create(...args)),
    () => ours.XOR(bytes, 0, bytes, 40, 9),
    () => ours.XOR(bytes, 0, bytes, 1, 8),
    () => ours.search(1),
  ];
  for (const call of calls) expect(errorOf(call).code).toBe('ERR_INVALID_ARGUMENT');
  expect(bytes).toEqual(Buffer.alloc(48, 1));
});

it('XORs a range', () => {
  const target = Buffer.of(1, 2, 3, 4);
  ours.XOR(Buffer.of(9, 8, 7), 1, target, 1, 2);
  ours.XOR(target, 4, target, 4, 0);
  expect(target).toEqual(Buffer.of(1, 10, 4, 4));
});

describe.skipIf(!theirs)('against @ronomon/reed-solomon', () => {
  it('has the same exports, and the same context for every shape', () => {
    expect(Object.keys(ours).sort()).toEqual(Object.keys(theirs).sort());
    for (let k = 1; k <= theirs.MAX_K; k++) {
      for (let m = 1; m <= theirs.MAX_M; m++) expect(ours.create(k, m).equals(theirs.create(k, m))).toBe(true);
    }
  });

  it('decodes its parity', () => roundTrips(theirs, ours, 'theirs'));
  it('writes parity that it decodes', () => roundTrips(ours, theirs, 'ours'));

  it('prints the table that its search produced', () => {
    const root = join(__dirname, '../..');
    const script = "require('shardsmith/compat/ronomon').search()";
    const table = execFileSync(process.execPath, ['-e', script], { cwd: root, encoding: 'utf8' });
    expect(table.split('\n').length).toBeGreaterThan(144);
    expect(readFileSync(join(root, 'bench/peers/node_modules/@ronomon/reed-solomon/binding.c'), 'utf8')).toContain(
      table,
    );
  });
});
