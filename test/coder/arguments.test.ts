import { describe, expect, it } from 'vitest';
import { createCoder } from '../../lib/coder/index.js';
import { encodedShards, errorOf, outputsOf, sameBytes, without } from '../codes/model.js';

// Shards 0 and 2 are in different groups, so rebuilding them takes two steps. Neither reads shard 6.
const coder = createCoder('lrc-4-2-1');
const BYTES = 128;

function detached() {
  const bytes = new Uint8Array(BYTES);
  structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
  return bytes;
}

function fixture() {
  const block = Buffer.alloc(BYTES + 1, 7);
  const shards = encodedShards(coder, BYTES);
  const outputs = outputsOf(3, BYTES);
  return {
    memory: [block, ...shards, ...outputs],
    shards,
    data: shards.slice(0, 4),
    given: without(shards, [0, 2]),
    outputs,
    two: outputs.slice(0, 2),
    early: block.subarray(0, BYTES),
    late: block.subarray(1),
  };
}

const BAD_CALLS = [
  ['encode', 'data must', (f) => [null, f.outputs]],
  ['encode', 'parity.length must', (f) => [f.data, f.two]],
  ['encode', 'data[1]', (f) => [f.data.with(1, Buffer.alloc(BYTES - 1)), f.outputs]],
  ['encode', 'data[3]', (f) => [f.data.with(3, new Float64Array(BYTES)), f.outputs]],
  ['encode', 'parity[2]', (f) => [f.data, f.outputs.with(2, detached())]],
  ['encode', 'parity[0]', (f) => [f.data.with(0, f.early), f.outputs.with(0, f.late)]],
  ['encode', 'checksums', (f) => [f.data, f.outputs, { checksums: new Uint32Array(6) }]],
  ['encode', 'options must', (f) => [f.data, f.outputs, null]],
  ['decode', 'shards.length must', (f) => [f.given.slice(1), [0, 2], f.two]],
  ['decode', 'wanted must', (f) => [f.given, 0, f.two]],
  ...[-1, 1.5, 7, '2', 2n, Number.NaN, undefined].map((bad) => [
    'decode',
    'wanted[1]',
    (f) => [f.given, [0, bad], f.two],
  ]),
  ['decode', 'repeats', (f) => [f.given, [0, 0], f.two]],
  ['decode', 'outputs.length must', (f) => [f.given, [0, 2], f.outputs]],
  ['decode', 'outputs[1]', (f) => [f.given, [0, 2], f.two.with(1, Buffer.alloc(BYTES + 1))]],
  ['decode', 'outputs[1]', (f) => [f.given, [0, 2], [f.early, f.late]]],
  ['decode', 'shards[1]', (f) => [f.given, [0, 2], f.two.with(1, f.shards[1])]],
  ['decode', 'shards[6]', (f) => [f.given, [0], [f.shards[6]]]],
  ['decode', 'shards[5]', (f) => [f.given.with(5, detached()), [0, 2], f.two]],
  ['decode', 'shards[6]', (f) => [f.given.with(6, 'text'), [0, 2], f.two]],
  ['verify', 'shards[0]', (f) => [f.given]],
  ['verify', 'shards.length must', (f) => [f.data]],
  ['verify', 'shards[6]', (f) => [f.shards.with(6, Buffer.alloc(BYTES + 1))]],
  ['verify', 'shards[6]', (f) => [f.shards.with(6, Object.create(Uint8Array.prototype))]],
  ['verify', 'shards[0]', (f) => [f.shards.map(detached)]],
  ['update', 'index must', (f) => [4, f.data[0], f.data[1], f.outputs]],
  ['update', 'oldData', (f) => [0, [1], f.data[1], f.outputs]],
  ['update', 'newData', (f) => [0, f.data[0], f.outputs[1], f.outputs]],
  ['update', 'parity.length must', (f) => [0, f.data[0], f.data[1], f.two]],
];

it.each(BAD_CALLS)('%s names %j and writes nothing (%#)', async (method, culprit, argumentsFor) => {
  const f = fixture();
  const refusal = { name: 'ShardsmithError', code: 'ERR_INVALID_ARGUMENT', message: expect.stringContaining(culprit) };
  expect(errorOf(() => coder[`${method}Sync`](...argumentsFor(f)))).toMatchObject(refusal);
  await expect(coder[method](...argumentsFor(f))).rejects.toMatchObject(refusal);
  expect(sameBytes(f.memory, fixture().memory)).toBe(true);
});

it('plan checks its arguments', () => {
  const calls = [
    [[7]],
    [[0], [1, 1]],
    [[0], 'all'],
    [[0], [1, 4], Array(7).fill(1)],
    [[0], [1, 4], { costs: [1] }],
    ...[-1, Number.NaN, '1'].map((cost) => [[0], [1, 4], { costs: Array(7).fill(cost) }]),
  ];
  for (const args of calls) expect(errorOf(() => coder.plan(...args)).code).toBe('ERR_INVALID_ARGUMENT');
});

it('hhxor needs an even length', () => {
  const hhxor = createCoder('hhxor-2-2');
  const shards = outputsOf(4, 3);
  expect(() => hhxor.encodeSync(shards.slice(0, 2), shards.slice(2))).toThrow('multiple of');
  expect(() => hhxor.decodeSync(without(shards, [0]), [0], [shards[0]])).toThrow('multiple of');
  expect(() => hhxor.verifySync(shards)).toThrow('multiple of');
});

it('takes empty shards, and an empty list of wanted shards', async () => {
  const shards = outputsOf(7, 0);
  await coder.encode(shards.slice(0, 4), shards.slice(4));
  await coder.decode(without(shards, [0, 2]), [0, 2], outputsOf(2, 0));
  await coder.decode(shards, [], []);
  expect([coder.verifySync(shards), await coder.verify(shards)]).toEqual([true, true]);
  expect(coder.plan([])).toEqual({ reads: [], cost: 0 });
});

describe('during an async call', () => {
  const LARGE = 8_000_000;
  const rs = createCoder('rs-2-2');
  const lrcShards = encodedShards(coder, LARGE);
  const rsShards = encodedShards(rs, LARGE);
  const own = (shards) => shards.map((shard) => new Uint8Array(shard));
  // Each gives its arrays, a way to start, and a test of the result.
  const CALLS = {
    encode() {
      const arrays = [own(rsShards.slice(0, 2)), outputsOf(2, LARGE)];
      const parity = [...arrays[1]];
      return [arrays, (options) => rs.encode(...arrays, options), () => sameBytes(parity, rsShards.slice(2))];
    },
    decode() {
      const arrays = [without(own(lrcShards), [1, 2, 6]), [2, 1], outputsOf(2, LARGE)];
      const outputs = [...arrays[2]];
      return [
        arrays,
        (options) => coder.decode(...arrays, options),
        () => sameBytes(outputs, [lrcShards[2], lrcShards[1]]),
      ];
    },
    verify() {
      const shards = own(rsShards);
      return [[shards], (options) => rs.verify(shards, options), (result) => result === true];
    },
    locate() {
      const shards = own(rsShards);
      shards[3][0] ^= 1;
      return [[shards], (options) => rs.locate(shards, options), (result) => `${result}` === '3'];
    },
  };

  it.each(Object.keys(CALLS))('%s does not mind its arrays being emptied', async (method) => {
    const [arrays, start, isRight] = CALLS[method]();
    const call = start();
    for (const array of arrays) array.length = 0;
    expect(isRight(await call)).toBe(true);
  });

  it.each(Object.keys(CALLS))('%s rejects when a buffer is transferred', async (method) => {
    const [[[{ buffer }]], start] = CALLS[method]();
    const call = start();
    structuredClone(buffer, { transfer: [buffer] });
    await expect(call).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
  });

  it.each(Object.keys(CALLS))('%s stops when its signal aborts', async (method) => {
    const [, start] = CALLS[method]();
    const controller = new AbortController();
    const call = start({ signal: controller.signal });
    controller.abort();
    await expect(call).rejects.toMatchObject({ code: 'ERR_ABORTED' });
    await expect(start({ signal: controller.signal })).rejects.toMatchObject({ code: 'ERR_ABORTED' });
  });
});
