import { expect, onTestFinished, test, vi } from 'vitest';
import { getUnitCoder, resolveCode } from '../../lib/coder/index.js';
import { reconstruct } from '../../lib/index.js';
import { FaultyTarget, never, systemError } from '../support/faulty-target.js';
import { shardIn, writeGroup } from '../support/groups.js';
import { VirtualClock } from '../support/virtual-clock.js';

async function groupWithout(lost, { length = 600_000, ...options } = {}) {
  const { targets } = await writeGroup(length, { cellBytes: 10_000, spanBytes: 4096, ...options });
  const originals = targets.map((target) => Buffer.from(shardIn(target)));
  for (const shard of lost) targets[shard].shards.clear();
  const spares = Object.fromEntries(lost.map((shard) => [shard, new FaultyTarget()]));
  const isRebuilt = (shard) => originals[shard].equals(shardIn(spares[shard]) ?? Buffer.of());
  const shardsRead = () => targets.reduce((sum, { bytesRead }) => sum + bytesRead, 0) / originals[0].length;
  return { targets, originals, spares, isRebuilt, shardsRead };
}

test.each([
  ['lrc-12-2-2', 6],
  ['hhxor-10-4', 7],
  ['rs-10-4', 10],
])('%s rebuilds a data shard from %i shards', async (code, cost) => {
  const { targets, spares, isRebuilt, shardsRead, originals } = await groupWithout([9], { code, length: 2_400_000 });
  const result = await reconstruct(targets, spares, { hedge: false });
  expect(isRebuilt(9)).toBe(true);
  expect(shardsRead()).toBeCloseTo(cost, 1);
  expect(result).toMatchObject({ rebuilt: [9], failures: [], bytesWritten: originals[9].length });
  expect(result.bytesRead / originals[0].length).toBe(shardsRead());
});

test.each([0, 1, 7, 60_001])('data and parity of a group of %i bytes are rebuilt together', async (length) => {
  const { targets, spares, isRebuilt } = await groupWithout([0, 5, 8], { code: 'hhxor-6-3', length });
  await reconstruct(targets, new Map(Object.entries(spares)));
  expect([0, 5, 8].map(isRebuilt)).toEqual([true, true, true]);
});

test('several lost shards take one pass', async () => {
  const { targets, spares, shardsRead } = await groupWithout([0, 5, 8]);
  await reconstruct(targets, spares, { hedge: false });
  expect(shardsRead()).toBeLessThan(6.1);
});

test('a shard with a bad span is mended from itself and that column alone', async () => {
  const { targets, originals, shardsRead } = await groupWithout([]);
  shardIn(targets[2])[30_500] ^= 1;
  const spare = new FaultyTarget();
  await reconstruct(targets, { 2: spare }, { hedge: false });
  expect(originals[2].equals(shardIn(spare))).toBe(true);
  expect(shardsRead()).toBeLessThan(1 + (6 * 4100 + 4000) / originals[0].length);
});

test('failing sources are replaced and failing targets dropped, while the rest finish', async () => {
  const { targets, spares, isRebuilt } = await groupWithout([0, 1, 2, 13], { code: 'rs-10-6', length: 1_000_000 });
  const clock = new VirtualClock();
  const inMidShard = (fault) => (call, proceed) =>
    call.position > 30_000 && call.position < 90_000 ? fault() : proceed();
  targets[3].on('read', inMidShard(never));
  targets[4].on(
    'read',
    inMidShard(() => Promise.reject(systemError('EIO'))),
  );
  spares[0].on('create', () => Promise.reject(systemError('ECONNREFUSED')));
  spares[1].on('write', inMidShard(never));
  spares[13].on('commit', () => Promise.reject(systemError('ENOSPC')));
  const { rebuilt, failures } = await clock.run(reconstruct(targets, spares, { clock }));
  expect(rebuilt).toEqual([2]);
  expect(failures.map(({ shard, error }) => `${shard} ${error.code}`)).toEqual([
    '0 ERR_UNAVAILABLE',
    '1 ERR_TIMEOUT',
    '13 ERR_NO_SPACE',
  ]);
  expect([0, 1, 2, 13].map(isRebuilt)).toEqual([false, false, true, false]);
});

test('one wrong byte from the decoder is refused by the footer', async () => {
  const { targets, spares } = await groupWithout([1]);
  const coder = getUnitCoder(resolveCode('rs-6-3').code, {});
  const run = coder.run.bind(coder);
  const spy = vi.spyOn(coder, 'run').mockImplementationOnce(async (plan, inputs, outputs) => {
    await run(plan, inputs, outputs);
    outputs[0][17] ^= 1;
  });
  onTestFinished(() => spy.mockRestore());
  await expect(reconstruct(targets, spares)).rejects.toMatchObject({ code: 'ERR_CORRUPT' });
  expect(spares[1].shards.size).toBe(0);
});

test('a bandwidth limit paces the work, and progress reaches the end', async () => {
  const { targets, spares } = await groupWithout([1]);
  const [clock, progress] = [new VirtualClock(), []];
  await clock.run(
    reconstruct(targets, spares, { clock, bytesPerSecond: 100_000, onProgress: ({ bytes }) => progress.push(bytes) }),
  );
  expect(clock.now() / 1000).toBeCloseTo(6, 1);
  expect(progress).toEqual(Array.from({ length: 10 }, (_, i) => 60_000 * (i + 1)));
});

test('an abort commits nothing', async () => {
  const { targets, spares } = await groupWithout([1]);
  const controller = new AbortController();
  const options = { signal: controller.signal, onProgress: () => controller.abort() };
  await expect(reconstruct(targets, spares, options)).rejects.toMatchObject({ code: 'ERR_ABORTED' });
  expect(spares[1].shards.size).toBe(0);
});
