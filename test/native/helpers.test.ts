import { afterEach, describe, expect, test, vi } from 'vitest';
import { addon } from '../../lib/native/addon.js';
import { allocShards, crc32c, crc32cSpans, isalVersion, listBackends, resolveBackend } from '../../lib/native/index.js';
import { seededBytes } from '../support/bytes.js';
import { cut, modelCrc } from './model.js';

const withCode = (code) => expect.objectContaining({ code });

describe('backends', () => {
  afterEach(() => vi.unstubAllEnvs());

  test('ISA-L comes last, and has a version', () => {
    expect(listBackends().at(-1)).toBe('isal');
    expect(isalVersion).toMatch(/^2\.\d+\.\d+$/);
  });

  test('the option beats the environment, which beats the best', () => {
    const [best] = listBackends();
    vi.stubEnv('SHARDSMITH_BACKEND', '');
    expect(resolveBackend()).toBe(best);
    vi.stubEnv('SHARDSMITH_BACKEND', ' ISAL ');
    expect(resolveBackend()).toBe('isal');
    expect(resolveBackend(best.toUpperCase())).toBe(best);
  });

  test('a backend that is missing is named, with where it was asked for', () => {
    expect(() => resolveBackend('abacus')).toThrow(withCode('ERR_BACKEND_UNAVAILABLE'));
    expect(() => resolveBackend(5)).toThrow(withCode('ERR_INVALID_ARGUMENT'));
    vi.stubEnv('SHARDSMITH_BACKEND', 'abacus');
    expect(() => resolveBackend()).toThrow(/"abacus" \(from SHARDSMITH_BACKEND\).*isal/);
  });
});

describe('crc32c', () => {
  const bytes = seededBytes('crc', 200_000);

  test('gives the standard check value', () => {
    expect(crc32c(Buffer.from('123456789'))).toBe(0xe3069283);
  });

  test('agrees with the model at any length and address, and can be continued', () => {
    for (let length = 0; length < 199_000; length += 1 + (length >> 2)) {
      const view = bytes.subarray(length % 61, (length % 61) + length);
      expect(crc32c(view)).toBe(modelCrc(view));
      expect(crc32c(view.subarray(length >> 2), crc32c(view.subarray(0, length >> 2)))).toBe(modelCrc(view));
    }
  });

  test.each([1, 512, 65_536, 200_000, 2 ** 40])('gives one checksum for each span of %d', (spanBytes) => {
    const view = spanBytes === 1 ? bytes.subarray(0, 99) : bytes;
    expect([...crc32cSpans(view, spanBytes)]).toEqual(cut(view, spanBytes).map(modelCrc));
    expect(crc32cSpans(new Uint8Array(0), spanBytes)).toHaveLength(0);
  });

  test('refuses bad arguments', () => {
    const calls = [
      () => crc32c('text'),
      () => crc32c(bytes, -1),
      () => crc32cSpans(bytes, 0),
      () => crc32cSpans([1], 1),
    ];
    for (const call of calls) expect(call).toThrow(withCode('ERR_INVALID_ARGUMENT'));
  });
});

describe('allocShards', () => {
  test.each([0, 1, 64, 100, 2048, 4096, 4097, 65_536, 100_000])(
    'gives separate, aligned shards of %d bytes',
    (bytes) => {
      const shards = allocShards(14, bytes);
      expect(shards).toHaveLength(14);
      for (const shard of shards) {
        expect(shard.buffer).toBeInstanceOf(SharedArrayBuffer);
        expect(shard.equals(Buffer.alloc(bytes))).toBe(true);
        if (bytes > 0) expect(addon.bytesToAlignment(shard)).toBe(0);
        shard.fill(1);
      }
      expect(new Set(shards.map((shard) => shard.byteOffset % 4096)).size).toBe(14);
    },
  );

  test('its shards look like any other Buffer', () => {
    expect(allocShards(1, 3)).toStrictEqual([Buffer.alloc(3)]);
    expect(allocShards(0, 3)).toEqual([]);
  });

  test.each([
    [-1, 1],
    [1.5, 1],
    [1, -1],
    [1, '64'],
    [1, 2 ** 50],
    [1e9, 1],
  ])('refuses %s shards of %s bytes', (count, bytes) => {
    expect(() => allocShards(count, bytes)).toThrow(withCode('ERR_INVALID_ARGUMENT'));
  });
});
