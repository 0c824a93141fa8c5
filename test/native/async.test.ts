import { stat } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { allocShards, Matrix } from '../../lib/native/index.js';
import { seededBytes, sha256 } from '../support/bytes.js';
import { cauchy, modelApply, modelChecksums } from './model.js';

// So much arithmetic for so few bytes that a call outlasts many slices, on any CPU.
const SLOW = new Matrix({ inputs: 100, outputs: 100, coefficients: cauchy(100, 100) });
const SLOW_BYTES = 2 ** 19;
const SPEC = { inputs: 4, outputs: 2, coefficients: cauchy(4, 2) };
const INVALID = { code: 'ERR_INVALID_ARGUMENT' };

const allocOrdinary = (count, bytes) => Array.from({ length: count }, () => Buffer.alloc(bytes));
const transfer = (view) => structuredClone(view.buffer, { transfer: [view.buffer] });

function slowBuffers(alloc) {
  const input = alloc(1, SLOW_BYTES)[0].fill(1);
  return [Array(100).fill(input), alloc(100, SLOW_BYTES)];
}

describe.each([
  ['ordinary', allocOrdinary],
  ['shared', allocShards],
])('on %s memory', (_, alloc) => {
  test('many calls at once are each right, although the caller empties its arrays', async () => {
    const matrix = new Matrix(SPEC);
    const calls = Array.from({ length: 24 }, async (_, call) => {
      const bytes = call % 3 === 0 ? 700_000 + call : 100 + call;
      const buffers = alloc(6, bytes).map((buffer, index) => buffer.fill(seededBytes(`${call} ${index}`, 1009)));
      const expected = [...buffers.slice(0, 4), ...modelApply(SPEC, buffers.slice(0, 4))];
      const [inputs, outputs, checksums] = [buffers.slice(0, 4), buffers.slice(4), new Uint32Array(6)];
      const done = matrix.apply(inputs, outputs, { checksums });
      inputs.length = outputs.length = 0;
      await done;
      expect(buffers.map(sha256)).toEqual(expected.map(sha256));
      expect(checksums).toEqual(modelChecksums(expected));
    });
    await Promise.all(calls);
  });

  test('calls that accumulate into the same outputs lose nothing', async () => {
    const inputs = alloc(4, 2 ** 20).map((buffer, index) => buffer.fill(seededBytes(index, 1009)));
    const outputs = alloc(2, 2 ** 20);
    const matrix = new Matrix(SPEC);
    await Promise.all(Array.from({ length: 31 }, () => matrix.apply(inputs, outputs, { accumulate: true })));
    expect(outputs.map(sha256)).toEqual(modelApply(SPEC, inputs).map(sha256));
  });

  test('files and smaller calls do not wait for eight large calls', async () => {
    const controller = new AbortController();
    const buffers = slowBuffers(alloc);
    const small = alloc(6, 800_000);
    let ended = 0;
    const large = Array.from({ length: 8 }, () =>
      SLOW.apply(...buffers, { signal: controller.signal }).finally(() => ended++),
    );
    await Promise.all([stat(__filename), new Matrix(SPEC).apply(small.slice(0, 4), small.slice(4))]);
    expect(ended).toBeLessThan(8);
    controller.abort();
    await Promise.allSettled(large);
  });

  test('an aborted call stops early, and then leaves its outputs alone', async () => {
    const controller = new AbortController();
    const [inputs, outputs] = slowBuffers(alloc);
    const done = SLOW.apply(inputs, outputs, { signal: controller.signal, threads: 1 });
    controller.abort();
    await expect(done).rejects.toMatchObject({ code: 'ERR_ABORTED' });
    const digests = outputs.map(sha256);
    expect(outputs.every((output) => output.at(-1) === 0)).toBe(true);
    await setImmediate();
    expect(outputs.map(sha256)).toEqual(digests);
    await expect(SLOW.apply(inputs, outputs, { signal: controller.signal })).rejects.toMatchObject({
      code: 'ERR_ABORTED',
    });
  });

  test('checksums that are transferred in mid-call give a typed error', async () => {
    const checksums = new Uint32Array(200);
    const done = SLOW.apply(...slowBuffers(alloc), { checksums });
    transfer(checksums);
    await expect(done).rejects.toMatchObject(INVALID);
  });
});

test('a call on shared memory goes on while JavaScript is busy', async () => {
  const [inputs, outputs] = slowBuffers(allocShards);
  const done = SLOW.apply(inputs, outputs);
  const [[expected]] = modelApply({ outputs: 1, coefficients: cauchy(100, 1) }, Array(100).fill(Uint8Array.of(1)));
  const giveUp = Date.now() + 100_000;
  while (Atomics.load(outputs[0], SLOW_BYTES - 1) === 0 && Date.now() < giveUp);
  expect(outputs[0].at(-1)).toBe(expected);
  await done;
});

test('a signal that refuses a listener fails the call before it starts', async () => {
  const { signal } = new AbortController();
  signal.addEventListener = () => {
    throw new Error('no listeners');
  };
  const [inputs, outputs] = slowBuffers(allocShards);
  await expect(SLOW.apply(inputs, outputs, { signal })).rejects.toThrow('no listeners');
  await SLOW.apply(...slowBuffers(allocShards));
  expect(outputs[0][0]).toBe(0);
});

test('a chain of small awaited calls lets the event loop turn', async () => {
  const matrix = new Matrix(SPEC);
  const shards = allocShards(6, 64);
  let hasFired = false;
  setTimeout(() => {
    hasFired = true;
  }, 2);
  for (let calls = 0; calls < 1e6 && !hasFired; calls++) await matrix.apply(shards.slice(0, 4), shards.slice(4));
  expect(hasFired).toBe(true);
});

describe('a typed error ends a call if', () => {
  const allocResizable = (count, bytes) =>
    Array.from({ length: count }, () => new Uint8Array(new ArrayBuffer(bytes, { maxByteLength: 2 * bytes })));
  const allocFixedViews = (count, bytes) =>
    allocResizable(count, bytes).map((view) => new Uint8Array(view.buffer, 0, bytes));
  const allocForged = (count, bytes) =>
    allocResizable(count, bytes).map((view) => Object.defineProperty(view, 'byteLength', { value: bytes }));
  const resize = (bytes) => (view) => view.buffer.resize(bytes);

  test.each([
    ['an input is transferred', allocOrdinary, ([first]) => transfer(first)],
    ['an output is transferred', allocOrdinary, (views) => transfer(views[50])],
    ['all buffers are transferred', allocOrdinary, (views) => views.forEach(transfer)],
    ['an output shrinks to nothing', allocResizable, (views) => resize(0)(views[50])],
    ['the memory under a view shrinks', allocFixedViews, (views) => resize(8)(views[50])],
    ['all buffers shrink alike', allocResizable, (views) => views.forEach(resize(SLOW_BYTES - 64))],
    ['all buffers grow and deny it', allocForged, (views) => views.forEach(resize(SLOW_BYTES + 64))],
    ['all buffers grow alike', allocResizable, (views) => views.forEach(resize(SLOW_BYTES + 64))],
  ])('%s', async (_, alloc, disturb) => {
    const [inputs, outputs] = slowBuffers(alloc);
    const done = SLOW.apply(inputs, outputs);
    disturb([inputs[0], ...outputs]);
    await expect(done).rejects.toMatchObject(INVALID);
  });
});
