import { once } from 'node:events';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { createStripedWriter, openStripedReader } from '../../lib/index.js';
import { seededBytes } from '../support/bytes.js';
import { FaultyTarget, never, systemError } from '../support/faulty-target.js';
import { readAllFrom, targetsFor, writeTo } from '../support/groups.js';
import { VirtualClock } from '../support/virtual-clock.js';

const SMALL = { cellBytes: 100 };
const bytes = seededBytes('writer', 6000);
const namesIn = (targets) => targets.flatMap((target) => [...target.shards.keys()]);

function failInThirdStripe(target) {
  target.on('write', ({ position, length }, proceed) =>
    position + length > 300 ? Promise.reject(systemError('ENOSPC')) : proceed(),
  );
}

test('two targets may fail in mid-write, and the result names them', async () => {
  const targets = targetsFor('rs-6-3');
  for (const shard of [1, 7]) failInThirdStripe(targets[shard]);
  const dropped = [];
  const writer = createStripedWriter(targets, SMALL).on('failure', ({ shard }) => dropped.push(shard));
  await pipeline(Readable.from([bytes]), writer);
  expect(writer.result).toMatchObject({ missing: [1, 7], length: 6000, survivesTargetLoss: true });
  expect(writer.result.failures.map(({ error }) => error.code)).toEqual(['ERR_NO_SPACE', 'ERR_NO_SPACE']);
  expect(dropped).toEqual([1, 7]);
  expect(await readAllFrom(targets)).toEqual(bytes);
});

test('a third is one too many, and nothing is left', async () => {
  const targets = targetsFor('rs-6-3');
  for (const shard of [1, 7]) failInThirdStripe(targets[shard]);
  targets[4].on('commit', () => Promise.reject(systemError('EIO')));
  await expect(writeTo(targets, [bytes], SMALL)).rejects.toMatchObject({
    code: 'ERR_WRITE_QUORUM',
    details: { missing: [1, 4, 7] },
  });
  expect(namesIn(targets)).toEqual([]);
});

test('a stalled target holds the writer back until its deadline, and is then dropped', async () => {
  const [targets, clock] = [targetsFor('rs-6-3'), new VirtualClock()];
  targets[2].on('write', never);
  let taken = 0;
  const chunks = (function* () {
    for (; taken < 400; taken++) yield Buffer.alloc(60_000, taken);
  })();
  const writing = writeTo(targets, chunks, { cellBytes: 10_000, clock, timeoutMs: 5000 });
  await clock.run(clock.sleep(4000));
  expect(taken).toBeLessThan(100);
  expect((await clock.run(writing)).missing).toEqual([2]);
});

test('the size of the writes does not matter, and their buffer can be reused', async () => {
  const targets = targetsFor('rs-6-3');
  const writer = createStripedWriter(targets, { ...SMALL, label: Buffer.from('mine') });
  const reused = Buffer.alloc(1);
  for (const byte of bytes) await promisify(writer.write).call(writer, reused.fill(byte));
  await once(writer.end(), 'finish');
  expect(await readAllFrom(targets)).toEqual(bytes);
  expect(String((await openStripedReader(targets)).label)).toBe('mine');
});

test.each([
  ['a failing input', (source) => source.destroy(new Error('input broke')), 'input broke'],
  ['an abort', (_, controller) => controller.abort(), 'aborted'],
])('%s leaves nothing', async (_, interrupt, message) => {
  const [targets, controller] = [targetsFor('rs-6-3'), new AbortController()];
  const source = new Readable({ read() {} });
  source.push(bytes);
  targets[8].on('write', (_, proceed) => proceed().then(() => interrupt(source, controller)));
  await expect(pipeline(source, createStripedWriter(targets, { ...SMALL, signal: controller.signal }))).rejects.toThrow(
    message,
  );
  expect(namesIn(targets)).toEqual([]);
});

test('an abort is prompt even while a target hangs before the first byte', async () => {
  const [targets, controller] = [targetsFor('rs-6-3'), new AbortController()];
  targets[0].on('list', () => Promise.resolve(controller.abort()).then(never));
  await expect(writeTo(targets, [bytes], { signal: controller.signal })).rejects.toMatchObject({ code: 'ERR_ABORTED' });
});

test.each([0, 1])('a plain destroy after %i turns is no error, and leaves nothing', async (turns) => {
  const targets = targetsFor('rs-6-3');
  const errors = [];
  const writer = createStripedWriter(targets, SMALL).on('error', (error) => errors.push(error));
  writer.write(bytes);
  if (turns > 0) await setImmediate();
  await new Promise((resolve) => writer.destroy().on('close', resolve));
  expect([errors, namesIn(targets)]).toEqual([[], []]);
});

test('small cells that wait for a target share one request', async () => {
  const [targets, clock] = [targetsFor('rs-6-3'), new VirtualClock()];
  let requests = 0;
  targets[0].on('write', (_, proceed) => {
    requests++;
    return clock.sleep(10).then(proceed);
  });
  await clock.run(writeTo(targets, [bytes], { ...SMALL, clock }));
  expect(requests).toBeLessThanOrEqual(3);
  expect(await readAllFrom(targets.slice(0, 6))).toEqual(bytes);
});

test('parity counts towards what may wait in memory', async () => {
  const targets = targetsFor('rs-1-17');
  const stalled = [];
  targets[0].on('write', () => stalled.push(1) && never());
  const writer = createStripedWriter(targets, { code: 'rs-1-17' });
  let taken = 0;
  const offer = () => writer.write(Buffer.alloc(2 ** 20), (error) => error || (++taken && offer()));
  offer();
  await expect.poll(() => stalled.length).toBe(1);
  await new Promise((resolve) => setTimeout(resolve, 100));
  expect(taken).toBe(2);
  await once(writer.destroy(), 'close');
});

test('bad options are refused at once', () => {
  const targets = targetsFor('rs-6-3');
  const bad = [
    { code: 'rs-0-2' },
    { cellBytes: 0 },
    { cellBytes: 2 ** 27 },
    { name: '../x' },
    { label: Buffer.alloc(5000) },
    { timeoutMs: -1 },
    { signal: {} },
    { clock: {} },
    { force: 'false' },
    null,
  ];
  for (const options of bad) {
    expect(() => createStripedWriter(targets, options)).toThrow(
      expect.objectContaining({ code: 'ERR_INVALID_ARGUMENT' }),
    );
  }
  for (const list of [[], ['/tmp'], undefined]) expect(() => createStripedWriter(list)).toThrow(/targets/);
});

describe('replacing a set', () => {
  test('is refused without force', async () => {
    const targets = [new FaultyTarget()];
    await writeTo(targets, [bytes]);
    await expect(writeTo(targets, [Buffer.of(1)])).rejects.toMatchObject({ code: 'ERR_EXISTS' });
    expect(await readAllFrom(targets)).toEqual(bytes);
  });

  test.each(['list', 'delete', 'rename'])('goes on when one target fails to %s at the end', async (kind) => {
    const targets = targetsFor('rs-6-3');
    await writeTo(targets, [Buffer.from('old')]);
    targets[4].on('commit', (_, proceed) => {
      targets[4].on(kind, () => Promise.reject(systemError('EIO')));
      return proceed();
    });
    const { shards } = await writeTo(targets, [bytes], { force: true });
    targets[4].on('none');
    expect(shards.map(({ name }) => name).slice(3, 5)).toEqual(['data.03.shard', 'data.04.shard.1.staged']);
    expect(await readAllFrom(targets.slice(3))).toEqual(bytes);

    // The shard of a silent target is still found, although the names are now mixed.
    const clock = new VirtualClock();
    targets[4].shards.delete('data.04.shard');
    targets[0].on('list', never);
    const reader = await clock.run(openStripedReader(targets, { clock }));
    for (const target of targets.slice(6)) target.shards.clear();
    expect(await buffer(reader.createReadStream())).toEqual(bytes);
  });

  test('an old set that comes back whole does not rival the new one', async () => {
    const targets = targetsFor('rs-1-2');
    await writeTo(targets, [Buffer.from('old')], { code: 'rs-1-2' });
    targets[0].on('list', () => Promise.reject(systemError('ECONNREFUSED')));
    await writeTo(targets, [bytes], { code: 'rs-1-2', force: true });
    targets[0].on('none');
    expect(await readAllFrom(targets)).toEqual(bytes);
    const clock = new VirtualClock();
    for (const target of targets.slice(1)) target.on('list', (_, proceed) => clock.sleep(1000).then(proceed));
    expect(await clock.run(readAllFrom(targets, { clock }))).toEqual(bytes);
  });

  test('an abort that comes after the old set has gone is not reported as a failure', async () => {
    const [target, controller] = [new FaultyTarget(), new AbortController()];
    await writeTo([target], [Buffer.from('old')]);
    target.on('delete', (_, proceed) => proceed().then(() => controller.abort()));
    expect(await writeTo([target], [bytes], { force: true, signal: controller.signal })).toMatchObject({
      length: 6000,
    });
  });

  test.each([
    ['rs-6-3', 'rs-6-3'],
    ['rs-10-4', 'rs-4-2'],
    ['rs-2-6', 'rs-2-1'],
    ['rs-2-1', 'lrc-6-2-2'],
  ])('%s by %s: a crash at any step, even twice, leaves the old set or the new', async (oldCode, newCode) => {
    /** Lets `steps` changes through, and then none, as if the process had died. */
    const crashingWrite = async (target, content, steps) => {
      let left = steps;
      target.intercept = (call, proceed) => {
        const changes = ['commit', 'delete', 'rename'].includes(call.kind);
        return changes && left-- <= 0 ? Promise.reject(new Error('dead')) : proceed();
      };
      await writeTo([target], [content], { code: newCode, force: true }).catch(() => {});
      target.on('none');
      return left >= 0;
    };
    for (let steps = 0, finished = false; !finished; steps++) {
      const target = new FaultyTarget();
      await writeTo([target], [Buffer.from('old')], { code: oldCode });
      finished = await crashingWrite(target, Buffer.from('new'), steps);
      const afterFirst = String(await readAllFrom([target]));
      expect(finished ? ['new'] : ['old', 'new']).toContain(afterFirst);
      await crashingWrite(target, Buffer.from('newer'), (steps * 7) % 23);
      expect([afterFirst, 'newer']).toContain(String(await readAllFrom([target])));
      const { shards } = await writeTo([target], [Buffer.from('last')], { code: newCode, force: true });
      expect(namesIn([target]).sort()).toEqual(shards.map((_, i) => `data.0${i}.shard`));
    }
  });
});
