import { describe, expect, it } from 'vitest';
import { createCoder, describeCode, registerCode, resolveCode } from '../../lib/coder/index.js';
import { encodedShards, errorOf, outputsOf, without } from '../codes/model.js';

describe('specs', () => {
  it.each([
    ['rs-10-4', 'rs-10-4', undefined],
    [' LRC-12-2-2\r\n', 'lrc-12-2-2', undefined],
    ['rs-06-03', 'rs-6-3', undefined],
    ['RS-6-3-1024k', 'rs-6-3', 2 ** 20],
    ['rs-3-2-64KiB', 'rs-3-2', 2 ** 16],
    ['RS-LEGACY-6-3-1024K', 'rs-legacy-6-3', 2 ** 20],
    ['XOR-2-1-1024k', 'xor-2-1', 2 ** 20],
    ['lrc-6-2-2-4m', 'lrc-6-2-2', 2 ** 22],
  ])('%j is %s', (spec, name, cellBytes) => {
    const resolved = resolveCode(spec);
    expect([resolved.code.name, resolved.cellBytes]).toEqual([name, cellBytes]);
    expect(resolveCode(name)).toEqual({ code: resolved.code });
  });

  it.each([
    ['raptor-3-2', 'neither built in nor registered'],
    ['constructor', 'neither built in nor registered'],
    ['rs-1.5-2', 'neither built in nor registered'],
    ['rs-10', 'does not fit rs-K-M'],
    ['rs-6-3-1024', 'does not fit rs-K-M'],
    ['rs-0-2', '1 or more'],
    ['lrc-4-2-0', '1 or more'],
    ['rs-200-57', '257 shards'],
    ['rs-legacy-200-56', 'at most 255'],
    ['xor-4-2', 'exactly one parity'],
    ['lrc-2-3-1', 'more groups'],
    ['hhxor-5-4', 'Hadoop needs'],
    ['hhxor-4-1', 'Hadoop needs'],
    ['RS-6-3-0k', 'cell size'],
  ])('%s is refused with a reason and the forms', (spec, reason) => {
    const error = errorOf(() => createCoder(spec));
    expect(error.code).toBe('ERR_INVALID_ARGUMENT');
    expect(error.message).toContain(reason);
    expect(error.message).toContain('lrc-K-L-R');
  });

  it('defaults to rs-6-3', () => {
    expect(createCoder()).toMatchObject({ name: 'rs-6-3', dataShards: 6, parityShards: 3, totalShards: 9, parts: 1 });
  });

  it('checks the other arguments', () => {
    for (const args of [[null], [6], [''], ['rs-2-1', null], ['rs-2-1', { threads: 0 }], ['rs-2-1', { backend: 1 }]]) {
      expect(errorOf(() => createCoder(...args)).code).toBe('ERR_INVALID_ARGUMENT');
    }
    expect(errorOf(() => createCoder('rs-2-1', { backend: 'abacus' })).code).toBe('ERR_BACKEND_UNAVAILABLE');
  });
});

describe('registerCode', () => {
  it('makes a working code from a copy of the matrix', () => {
    const matrix = [[1, 1, 1, 1], Uint8Array.of(1, 2, 4, 8)];
    registerCode({ name: 'RAID6-4', matrix });
    matrix[1].fill(0);
    const coder = createCoder('raid6-4');
    const parity = outputsOf(2, 1);
    coder.encodeSync(
      [1, 1, 0, 0x80].map((byte) => Buffer.of(byte)),
      parity,
    );
    expect(parity).toEqual([Buffer.of(0x80), Buffer.of(1 ^ 2 ^ 0x74)]);

    const shards = encodedShards(coder, 100);
    const outputs = outputsOf(2, 100);
    coder.decodeSync(without(shards, [0, 3]), [0, 3], outputs);
    expect(outputs).toEqual([shards[0], shards[3]]);
    shards[2][7] ^= 1;
    expect(coder.locateSync(shards)).toEqual([2]);
  });

  it('measures what a weaker matrix survives, and follows its hints', () => {
    const matrix = [
      [1, 2, 3, 4],
      [1, 1, 0, 0],
    ];
    registerCode({ name: 'weak', matrix, hints: [[[1, 5]]] });
    expect(describeCode('weak').tolerance).toBe(1);
    expect(createCoder('weak').plan([0]).cost).toBe(2);
  });

  it('takes a code over parts', () => {
    const { parityRows } = resolveCode('hhxor-4-3').code;
    const matrix = [0, 1, 2, 3, 4, 5].map((row) => parityRows.subarray(row * 8, row * 8 + 8));
    registerCode({ name: 'halves', parts: 2, matrix });
    expect(describeCode('halves')).toMatchObject({ dataShards: 4, parityShards: 3, tolerance: 3 });
    expect(encodedShards(createCoder('halves'), 10, 'x')).toEqual(encodedShards(createCoder('hhxor-4-3'), 10, 'x'));
  });

  it('refuses a name that is taken', () => {
    registerCode({ name: 'once', matrix: [[1]] });
    for (const name of ['ONCE', 'rs-6-3', 'rs-300-1', 'XOR-2-1-1024k']) {
      expect(errorOf(() => registerCode({ name, matrix: [[1]] })).code).toBe('ERR_EXISTS');
    }
  });

  it.each([
    [{ name: 'a b' }, 'name must'],
    [{ name: 'x'.repeat(65) }, 'name must'],
    [{ matrix: undefined }, 'matrix must'],
    [{ matrix: [] }, 'at least one row'],
    [{ matrix: [1, 2] }, 'matrix[0] must'],
    [{ matrix: [[1, 2], [1]] }, 'matrix[1] must be 2 coefficients'],
    [{ matrix: [[1, 256]] }, 'matrix[0][1] must'],
    [{ matrix: [[1], [0]] }, 'not all zeros'],
    [{ matrix: [[1, 0, 1]] }, 'column 1 is all zeros'],
    [{ matrix: [Array(256).fill(1)] }, 'at most 256'],
    [{ parts: 2 }, 'multiple of parts'],
    [{ parts: 2, matrix: Array(2).fill([1, 1]) }, 'dependent'],
    [{ hints: [[[3]]] }, 'hints[0][0][0] must'],
  ])('refuses %j', (change, message) => {
    const error = errorOf(() => registerCode({ name: 'bad', matrix: [[1, 1]], ...change }));
    expect(error.code).toBe('ERR_INVALID_ARGUMENT');
    expect(error.message).toContain(message);
    expect(() => createCoder('bad')).toThrow('neither built in nor registered');
  });
});
