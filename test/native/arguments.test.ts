import { describe, expect, test } from 'vitest';
import { addon } from '../../lib/native/addon.js';
import { allocShards, crc32cSpans, Matrix } from '../../lib/native/index.js';
import { seededBytes } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';
import { cauchy, modelApply } from './model.js';

const SPEC = { inputs: 3, outputs: 2, coefficients: cauchy(3, 2) };
const BYTES = 96;

function detached(view) {
  structuredClone(view.buffer, { transfer: [view.buffer] });
  return view;
}

const set = (list, index, make) => (call) => {
  call[list][index] = make(call);
};
const replace = (key, make) => (call) => {
  call[key] = make(call);
};
const options = (values) => replace('options', () => values);
const shifted = (view, by) => new Uint8Array(view.buffer, view.byteOffset + by, view.length);

const FAULTS = [
  ['inputs must be an array of 3 buffers', replace('inputs', () => null)],
  ['outputs must be an array of 2 buffers', replace('outputs', ({ outputs }) => ({ ...outputs, length: 2 }))],
  ['inputs.length must be 3, got 2', ({ inputs }) => inputs.pop()],
  ['inputs[0] must be a Uint8Array', set('inputs', 0, () => undefined)],
  ['inputs[1] must be a Uint8Array', set('inputs', 1, () => new Float64Array(BYTES))],
  ['inputs[2] must be a Uint8Array', set('inputs', 2, ({ inputs }) => [...inputs[2]])],
  ['outputs[0] must be a Uint8Array', set('outputs', 0, () => new DataView(new ArrayBuffer(BYTES)))],
  ['outputs[1] must be a Uint8Array', set('outputs', 1, () => Object.create(Uint8Array.prototype))],
  ['outputs[1] must have 96 bytes, like inputs[0], got 95', set('outputs', 1, () => new Uint8Array(BYTES - 1))],
  ['outputs[0] must have 96 bytes, like inputs[0], got 64', replace('outputs', () => allocShards(2, 64))],
  ['inputs[1] is detached', set('inputs', 1, () => detached(new Uint8Array(BYTES)))],
  ['inputs[0] is detached', set('inputs', 0, () => detached(new Uint8Array(BYTES)))],
  ['outputs[0] overlaps inputs[1]', set('outputs', 0, ({ inputs }) => shifted(inputs[1], BYTES - 1))],
  ['outputs[1] overlaps inputs[2]', set('outputs', 1, ({ inputs }) => shifted(inputs[2], 1 - BYTES))],
  ['outputs[0] overlaps inputs[2]', replace('outputs', ({ inputs, outputs }) => [inputs[2], outputs[0]])],
  ['outputs[1] overlaps outputs[0]', set('outputs', 1, ({ outputs }) => outputs[0])],
  ['checksums must be a Uint32Array', options({ checksums: [0, 0, 0, 0, 0] })],
  ['checksums must be a Uint32Array, got null', options({ checksums: null })],
  ['checksums must have 5 elements, got 6', options({ checksums: new Uint32Array(6) })],
  ['checksums must have 10 elements, got 5', options({ checksums: new Uint32Array(5), spanBytes: 64 })],
  ['checksums is detached', options({ checksums: detached(new Uint32Array(5)) })],
  [
    'checksums overlaps inputs[1]',
    replace('options', ({ inputs }) => ({
      checksums: new Uint32Array(inputs[1].buffer, inputs[1].byteOffset - 16, 5),
    })),
  ],
  ['inputs[0].length must be a multiple of 7', options({ chunkBytes: 7 })],
  ['spanBytes must be', options({ spanBytes: 0 })],
  ['threads must be', options({ threads: 1.5 })],
  ['signal must be', options({ signal: {} })],
  ['options must be', options(null)],
];

describe.each(['applySync', 'apply'])('%s', (method) => {
  test.each(FAULTS)('says "%s", and writes nothing', async (message, spoil) => {
    const matrix = new Matrix(SPEC);
    const shards = allocShards(5, BYTES);
    matrix.applySync(shards.slice(0, 3), shards.slice(3));
    const memory = Buffer.from(shards[0].buffer).fill(0xa5);
    const call = { inputs: shards.slice(0, 3), outputs: shards.slice(3), options: {} };
    spoil(call);
    await expect(async () => matrix[method](call.inputs, call.outputs, call.options)).rejects.toMatchObject({
      name: 'ShardsmithError',
      code: 'ERR_INVALID_ARGUMENT',
      message: expect.stringContaining(message),
    });
    expect(memory.every((byte) => byte === 0xa5)).toBe(true);
  });
});

test("errors use the caller's names for its buffers", () => {
  const name = (role, index) => `${role === 'inputs' ? 'data' : 'parity'}[${index}]`;
  const [a, b, c, d] = allocShards(4, 8);
  expect(() => new Matrix(SPEC).applySync([a, b, c], [d, b], {}, name)).toThrow('parity[1] overlaps data[1]');
  expect(() => new Matrix(SPEC).applySync([a, b], [c, d], {}, name)).toThrow('data.length must be 3');
});

test('a comparison takes buffers that overlap, or are empty, but not parts', () => {
  const copy = new Matrix({ inputs: 1, outputs: 1, coefficients: Uint8Array.of(1) });
  const bytes = Uint8Array.of(7, 7, 7, 8);
  expect(copy.findMismatchSync([bytes.subarray(0, 3)], [bytes.subarray(1)])).toBe(2);
  expect(copy.findMismatchSync([new Uint8Array(0)], [new Uint8Array(0)])).toBe(-1);
  expect(() => copy.findMismatchSync([bytes], [bytes.subarray(1)])).toThrow('outputs[0] must have 4 bytes');
  const halves = new Matrix({ inputs: 1, outputs: 1, parts: 2, coefficients: new Uint8Array(4) });
  expect(() => halves.findMismatchSync([bytes], [bytes])).toThrow('one part');
});

test('a buffer must divide into its parts', () => {
  const matrix = new Matrix({ inputs: 1, outputs: 1, parts: 2, coefficients: new Uint8Array(4) });
  const apply = (bytes, options) => () => matrix.applySync(allocShards(1, bytes), allocShards(1, bytes), options);
  expect(apply(7)).toThrow('inputs[0].length must be a multiple of 2, got 7');
  expect(apply(6, { chunkBytes: 3 })).toThrow('chunkBytes must be a multiple of 2, got 3');
});

test.each([{ inputs: 0 }, { outputs: -1 }, { inputs: 1025 }, { parts: 0 }, { outputs: 3 }, { coefficients: [1] }])(
  'a matrix with %o is refused',
  (change) => {
    expect(() => new Matrix({ ...SPEC, ...change })).toThrow(expect.objectContaining({ code: 'ERR_INVALID_ARGUMENT' }));
  },
);

test('shards from allocShards are coded rightly in any order, from any blocks, and as repeated inputs', () => {
  const matrix = new Matrix(SPEC);
  const random = seededRandom('runs');
  const [a, b] = [allocShards(6, 300), allocShards(6, 300)];
  const layouts = [
    [a.slice(0, 3), a.slice(3, 5)],
    [a.slice(3), a.slice(1, 3)],
    [a.slice(2, 5), b.slice(4)],
    [[a[0], b[1], a[2]], a.slice(4)],
    [[a[0], a[0], a[1]], b.slice(0, 2)],
    [a.slice(0, 3), [b[1], b[0]]],
  ];
  for (const [inputs, outputs] of [...layouts, ...layouts]) {
    for (const shard of [...a, ...b]) shard.set(seededBytes(random.next(), 300));
    const expected = modelApply(SPEC, inputs);
    matrix.applySync(inputs, outputs);
    expect(outputs).toEqual(expected);
  }
});

test('a matrix still works after newer ones have pushed it out of the addon', () => {
  const coefficients = cauchy(3, 2);
  const first = new Matrix({ ...SPEC, coefficients });
  const shards = allocShards(5, 64).map((shard, index) => shard.fill(index + 1));
  const [inputs, outputs] = [shards.slice(0, 3), shards.slice(3)];
  first.applySync(inputs, outputs);
  coefficients.fill(1);
  for (let i = 0; i < 5000; i++) new Matrix({ ...SPEC, coefficients }).applySync(inputs, outputs);
  first.applySync(inputs, outputs);
  expect(outputs).toEqual(modelApply(SPEC, inputs));
});

test('no value crashes the addon, even when it is called directly', () => {
  const random = seededRandom('junk');
  const handle = addon.prepare(0, 1, 1, 1, Uint8Array.of(7));
  const numbers = [handle, handle, 0, 1, 2, 64, -1, 0.5, 2 ** 31, 2 ** 32, 2 ** 53, 1e300, Number.NaN];
  const views = [...allocShards(2, 64), new Uint8Array(64), new Uint8Array(1), new Uint32Array(2)];
  const others = [undefined, null, 'text', 1n, {}, () => {}, Symbol(), detached(new Uint8Array(8))];
  const values = [...numbers, ...views, ...others];
  const shapes = [
    [handle, 1, () => {}, undefined, 0, 0, 0, views[0], views[1]],
    [handle, 1, 0, views[4], 0, 0, 0, views[0], views[1]],
    [handle, 1, 0, views[4], 0, 0, 2, views[0], views[1]],
    [handle, 1, 32, 32, views[0], 1, views[1], 1],
    [0, 1, 1, 1, views[3]],
    [views[0], 32, views[4]],
  ];
  const functions = Object.values(addon).filter((value) => typeof value === 'function');
  let thrown = 0;
  for (let round = 0; round < 30_000; round++) {
    const args = random.pick(shapes).map((value) => (random.chance(0.2) ? random.pick(values) : value));
    try {
      random.pick(functions)(...args);
    } catch {
      thrown++;
    }
  }
  expect(thrown).toBeGreaterThan(0);
});

test('an array that shrinks after its check does not send a call to the neighbouring shard', () => {
  const matrix = new Matrix(SPEC);
  const shards = allocShards(5, BYTES).map((shard) => shard.fill(1));
  const [inputs, outputs] = [shards.slice(0, 3), shards.slice(3)];
  matrix.applySync(inputs, outputs);
  shards[4].fill(0xa5);
  Object.defineProperty(inputs, 0, {
    get() {
      outputs.length = 1;
      return shards[0];
    },
  });
  expect(() => matrix.applySync(inputs, outputs)).toThrow('outputs[1] must be a Uint8Array');
  expect(shards[4]).toEqual(Buffer.alloc(BYTES, 0xa5));
});

test('a forged length changes nothing', () => {
  const forge = (view) => Object.defineProperties(view, { length: { value: 8 }, byteLength: { value: 8 } });
  const inputs = [0, 1, 2].map((seed) => seededBytes(seed, BYTES));
  const outputs = [Buffer.alloc(BYTES), Buffer.alloc(BYTES)];
  const forged = inputs.map((input) => forge(new Uint8Array(input)));
  new Matrix(SPEC).applySync(forged, outputs);
  expect(outputs).toEqual(modelApply(SPEC, inputs));
  expect(crc32cSpans(forged[0], 32)).toEqual(crc32cSpans(inputs[0], 32));
  expect(() => new Matrix(SPEC).applySync(inputs, [outputs[0], forge(new Uint8Array(9))])).toThrow('got 9');
});
