import { createHash } from 'node:crypto';
import { expect, it } from 'vitest';
import { createCoder } from '../../lib/coder/index.js';
import { join, split } from '../../lib/compat/split.js';
import { errorOf, without } from '../codes/model.js';
import { loadVectors, seededBytes, sha256 } from '../support/bytes.js';

it.each(loadVectors('klauspost-split.json'))(
  'gives the shards of Go: $matrix $k+$m, $length bytes',
  ({ matrix, k, m, length, label, ...go }) => {
    const coder = createCoder(`${matrix === 'cauchy' ? 'rs' : 'rs-vandermonde'}-${k}-${m}`);
    const bytes = createHash('shake256', { outputLength: length }).update(label).digest();
    const shards = split(bytes, coder);
    coder.encodeSync(shards.slice(0, k), shards.slice(k));
    expect(shards.map((shard) => shard.length)).toEqual(Array(k + m).fill(go.shardBytes));
    expect(sha256(Buffer.concat(shards))).toBe(go.shardsSha256);
    expect(join(shards, coder, length).equals(bytes)).toBe(true);
  },
);

it('cuts runs and pads with zeros, never with the bytes around the view', () => {
  const backing = Buffer.of(0xff, 1, 2, 3, 4, 5, 0xff, 0xff, 0xff);
  const shards = split(backing.subarray(1, 6), 'rs-vandermonde-4-2');
  expect(shards.map((shard) => shard.toString('hex'))).toEqual(['0102', '0304', '0500', '0000', '0000', '0000']);
  shards[0].fill(0);
  expect(backing[1]).toBe(1);
});

it.each(['rs-vandermonde-5-3', 'hhxor-4-3'])('%s: split, encode, lose, decode and join give the bytes back', (spec) => {
  const coder = createCoder(spec);
  for (const length of [1, 4, 5, 6, 1001, 100_000]) {
    const bytes = seededBytes(length, length);
    const shards = split(bytes, coder);
    coder.encodeSync(shards.slice(0, coder.dataShards), shards.slice(coder.dataShards));
    coder.decodeSync(without(shards, [0, 2]), [0, 2], [shards[0].fill(9), shards[2].fill(9)]);
    expect(join(shards, coder, length).equals(bytes)).toBe(true);
  }
});

it('joins without the shards that it does not need, and refuses to guess', () => {
  const shards = split(Buffer.from('abcdefgh'), 'rs-4-2');
  expect(join(without(shards, [2, 3, 4, 5]), 'rs-4-2', 3).toString()).toBe('abc');
  expect(errorOf(() => join(without(shards, [1]), 'rs-4-2', 3)).code).toBe('ERR_UNRECOVERABLE');
  const calls = [
    () => split(Buffer.alloc(0), 'rs-4-2'),
    () => split('text', 'rs-4-2'),
    () => join(shards.slice(0, 3), 'rs-4-2', 1),
    () => join(shards.with(1, Buffer.of(1)), 'rs-4-2', 6),
    () => join(shards.with(0, Buffer.from('a')).with(1, Buffer.from('c')), 'rs-4-2', 2),
    () => join(shards, 'rs-4-2', 9),
    () => join(shards, 'rs-4-2'),
  ];
  for (const call of calls) expect(errorOf(call).code).toBe('ERR_INVALID_ARGUMENT');
});
