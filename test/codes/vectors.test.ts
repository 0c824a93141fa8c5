import { describe, expect, it } from 'vitest';
import { createCoder, listBackends, resolveCode } from '../../lib/coder/index.js';
import { binomial, countDecodable } from '../../lib/codes/survival.js';
import { loadVectors, sha256 } from '../support/bytes.js';
import { outputsOf, vectorData } from './model.js';

const lrcSpec = ({ k, l, r }) => `lrc-${k}-${l}-${r}`;
const SPECS = {
  'hadoop/coders.json': ({ codec, k, m }) => `${codec}-${k}-${m}`,
  'klauspost.json': ({ matrix, k, m }) => `${matrix === 'cauchy' ? 'rs' : 'rs-vandermonde'}-${k}-${m}`,
  'lrc.json': lrcSpec,
};

describe.each(listBackends())('on %s', (backend) => {
  it.each(Object.keys(SPECS))('parity equals every case in %s', (file) => {
    const vectors = loadVectors(file);
    expect(vectors.length).toBeGreaterThan(10);
    for (const vector of vectors) {
      const coder = createCoder(SPECS[file](vector), { backend });
      const parity = outputsOf(coder.parityShards, vector.shardBytes);
      coder.encodeSync(vectorData(vector), parity);
      expect(parity.map(sha256), vector.label).toEqual(vector.paritySha256);
    }
  });
});

it.each(loadVectors('lrc.json').filter(({ decodable }) => decodable))('counts the patterns of $label', (vector) => {
  const { code } = resolveCode(lrcSpec(vector));
  const losses = Object.keys(vector.decodable).map(Number);
  const counts = countDecodable(code, Math.max(...losses));
  const found = losses.map((count) => [count, [counts[count], binomial(code.totalShards, count)]]);
  expect(Object.fromEntries(found)).toEqual(vector.decodable);
});
