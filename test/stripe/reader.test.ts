import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { getEventListeners, once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseHeader } from '../../lib/format/header.js';
import { allShards, shardRanges, stripesOf, unitBytes } from '../../lib/format/layout.js';
import { openStripedReader, StripedReader } from '../../lib/index.js';
import { crc32cSpans } from '../../lib/native/index.js';
import { coderOf, describeGroup } from '../../lib/stripe/group.js';
import { storedGroup } from '../../lib/stripe/stored-group.js';
import { StripeFetcher } from '../../lib/stripe/stripe-fetcher.js';
import { FaultyTarget, never, systemError } from '../support/faulty-target.js';
import { readAllFrom, shardIn, writeGroup } from '../support/groups.js';
import { VirtualClock } from '../support/virtual-clock.js';

const SMALL = { cellBytes: 1000, spanBytes: 256 };

/** A reader on a virtual clock, over targets that answer in a millisecond unless `delays` says otherwise. */
async function openGroup(length, { lost = [], readOptions, ...options } = {}) {
  const { bytes, targets } = await writeGroup(length, { ...SMALL, ...options });
  for (const shard of lost) targets[shard].shards.clear();
  const clock = new VirtualClock();
  const reader = await openStripedReader(targets, { clock, ...readOptions });
  const delays = targets.map(() => 1);
  targets.forEach((target, shard) => {
    target.reads.length = 0;
    target.on('read', (_, proceed) => clock.sleep(delays[shard]).then(proceed));
  });
  const read = async (offset, length) => {
    const into = Buffer.alloc(length);
    return into.subarray(0, await clock.run(reader.read(into, offset)));
  };
  const shardsRead = () => targets.flatMap((target, shard) => (target.reads.splice(0).length > 0 ? [shard] : []));
  return { bytes, targets, clock, reader, delays, read, shardsRead };
}

describe('ranges', () => {
  test.each([
    ['rs-6-3', []],
    ['rs-6-3', [0, 1, 5]],
    ['hhxor-6-3', [1]],
    ['lrc-6-2-2', [0, 5]],
  ])('%s without %j: a byte either side of every kind of edge', async (code, lost) => {
    const { bytes, read } = await openGroup(13_001, { code, lost });
    const edges = [1, 256, 500, 1000, 6000, 12_000, 12_167, 13_000].flatMap((edge) => [edge - 1, edge, edge + 1]);
    for (const from of edges) {
      for (const to of edges.filter((edge) => edge >= from)) {
        expect((await read(from, to - from)).equals(bytes.subarray(from, to)), `${from} to ${to}`).toBe(true);
      }
    }
  });

  test('a range stops at the end, and a bad one is refused', async () => {
    const { bytes, read, reader } = await openGroup(100);
    expect(await read(90, 50)).toEqual(bytes.subarray(90));
    expect(await read(500, 50)).toHaveLength(0);
    expect(await buffer(reader.createReadStream({ offset: 5, length: 0 }))).toHaveLength(0);
    for (const offset of [-1, 1.5, Number.NaN, '3']) {
      await expect(reader.read(Buffer.alloc(1), offset)).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
      expect(() => reader.createReadStream({ offset })).toThrow(/offset must be a whole number/);
    }
    await expect(reader.read(new Float64Array(1), 0)).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
  });

  test('offsets past 2^31 and 2^32 reach the right spans', async () => {
    const layout = describeGroup({ code: 'xor-2-1' });
    const byteAt = (offset) => (offset + Math.floor(offset / 2 ** 31) * 101) % 251;
    const cellByte = (stripe, unit, at) => byteAt(stripe.offset + unit * stripe.cellBytes + at);
    const sourceOf = (shard) => ({
      healthKey: {},
      close: async () => {},
      async read({ stripe, firstSpan, bytes }, into) {
        expect(bytes).toBeLessThanOrEqual(unitBytes(layout, stripe, shard));
        for (let i = 0, at = firstSpan * layout.spanBytes; i < bytes; i++, at++) {
          into[i] = shard < 2 ? cellByte(stripe, shard, at) : cellByte(stripe, 0, at) ^ cellByte(stripe, 1, at);
        }
        return { checksums: crc32cSpans(into, layout.spanBytes), damaged: [], bytesRead: bytes };
      },
    });
    const sources = [undefined, sourceOf(1), sourceOf(2)];
    const reader = new StripedReader({ layout, length: 2 ** 34, coder: coderOf(layout), sources });
    for (const offset of [2 ** 31 - 5, 2 ** 32 - 5, 2 ** 33 + 2 ** 20 - 5]) {
      const into = Buffer.alloc(10);
      await reader.read(into, offset);
      expect([...into]).toEqual([...into.keys()].map((i) => byteAt(offset + i)));
    }
  });

  test('Node streams, web streams and many reads at once agree', async () => {
    const { bytes, targets } = await writeGroup(3_000_000, { cellBytes: 100_000 });
    targets[2].shards.clear();
    const reader = await openStripedReader(targets);
    const parts = Array.from({ length: 50 }, () => Buffer.alloc(60_000));
    const [node, web] = await Promise.all([
      buffer(reader.createReadStream()),
      buffer(reader.createWebStream({ offset: 7 })),
      ...parts.map((part, i) => reader.read(part, i * 60_000)),
    ]);
    expect([node.equals(bytes), web.equals(bytes.subarray(7)), Buffer.concat(parts).equals(bytes)]).toEqual([
      true,
      true,
      true,
    ]);
  });
});

describe('what is fetched', () => {
  test('a healthy read takes only the data spans that it needs', async () => {
    const { read, targets, shardsRead } = await openGroup(7_000_000, { cellBytes: 2 ** 20, spanBytes: 65_536 });
    await read(2 ** 20 + 65_000, 4096);
    expect(targets.map(({ bytesRead }) => bytesRead)).toEqual([0, 2 * 65_540, 0, 0, 0, 0, 0, 0, 0]);
    await read(0, 7_000_000);
    expect(shardsRead()).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test('empty cells are never read, and count as known', async () => {
    const { bytes, read, shardsRead } = await openGroup(2, { lost: [0, 3, 4, 5, 6] });
    expect(await read(0, 2)).toEqual(bytes);
    expect(shardsRead()).toEqual([1, 7]);
  });

  test('an LRC decodes from the local group, and only the wanted span', async () => {
    const { bytes, read, targets } = await openGroup(12_000, { code: 'lrc-12-2-2', lost: [7] });
    expect(await read(7300, 10)).toEqual(bytes.subarray(7300, 7310));
    expect(targets.map(({ bytesRead }) => bytesRead / 260)).toEqual([0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 0, 1, 0, 0]);
  });

  test('one bad span costs one more span, and is reported', async () => {
    const { bytes, read, targets, reader } = await openGroup(12_000);
    shardIn(targets[2])[1500] ^= 1;
    const [events, published] = [[], []];
    const listener = ({ shard }) => published.push(shard);
    subscribe('shardsmith:damage', listener);
    onTestFinished(() => void unsubscribe('shardsmith:damage', listener));
    reader.on('damage', (damage) => events.push(damage));
    expect(await read(0, 12_000)).toEqual(bytes);
    expect(events).toEqual([{ shard: 2, stripe: 1, offset: 1256, length: 256 }]);
    expect(published).toEqual([2]);
    expect(reader.statistics).toMatchObject({
      bytesPerShard: [2032, 2032, 2032, 2032, 2032, 2032, 260, 0, 0],
      degradedStripes: 1,
      hedges: 0,
    });
  });

  test('an LRC fetches more when the first twelve answers cannot decode', async () => {
    const { bytes, read, targets, delays } = await openGroup(12_000, { code: 'lrc-12-2-2', lost: [0, 1] });
    targets[12].on('read', () => Promise.reject(systemError('EIO')));
    delays[14] = delays[15] = 5000;
    expect(await read(0, 12_000)).toEqual(bytes);
  });

  test('parity that is wanted counts towards the read-ahead', async () => {
    const { targets } = await writeGroup(20_000, { ...SMALL, code: 'rs-1-9' });
    const group = { ...parseHeader(shardIn(targets[0])).group, length: 20_000 };
    const places = targets.map((target, shard) => ({ target, name: `data.0${shard}.shard` }));
    const fetcher = new StripeFetcher(storedGroup(group, places), { readAheadBytes: 20_000 });
    const stripes = fetcher.fetch(stripesOf(group, 20_000), (stripe) => shardRanges(group, stripe, allShards(group)));
    await stripes.next();
    expect(targets[0].reads).toHaveLength(3);
    await stripes.return();
  });

  test('read-ahead is bounded while the consumer waits', async () => {
    const { reader, targets, clock } = await openGroup(3_000_000, { readOptions: { readAheadBytes: 18_000 } });
    const stream = reader.createReadStream();
    await clock.run(once(stream, 'readable'));
    await clock.run(clock.sleep(10_000));
    expect(targets[0].reads.length).toBeLessThanOrEqual(Math.ceil(stream.readableHighWaterMark / 6000) + 4);
    stream.destroy();
  });
});

describe('slow targets', () => {
  test('a late read is hedged; its target is avoided, and later tried again', async () => {
    const { bytes, read, delays, clock, reader, shardsRead } = await openGroup(60_000);
    await read(0, 6000);
    delays[1] = 500;
    const startedMs = clock.now();
    expect(await read(1000, 1000)).toEqual(bytes.subarray(1000, 2000));
    expect(clock.now() - startedMs).toBeLessThan(50);
    expect(reader.statistics.hedges).toBe(1);
    shardsRead();
    await read(7000, 1000);
    expect(shardsRead()).not.toContain(1);
    delays[1] = 1;
    await clock.run(clock.sleep(2000));
    await read(7000, 1000);
    expect(shardsRead()).toEqual([1]);
  });

  test('whichever finishes first wins, and the rest are cancelled', async () => {
    const { bytes, read, delays, clock, targets } = await openGroup(6000);
    await read(0, 6000);
    delays.fill(900).fill(40, 1, 2);
    const startedMs = clock.now();
    expect(await read(1000, 1000)).toEqual(bytes.subarray(1000, 2000));
    expect(clock.now() - startedMs).toBe(40);
    expect(targets[6].reads.map(({ signal }) => signal.aborted)).toEqual([true]);
  });

  test('an open that never ends is made anew after the deadline', async () => {
    const { bytes, read, targets, clock } = await openGroup(6000, {
      lost: [6, 7, 8],
      readOptions: { timeoutMs: 1000 },
    });
    targets[0].on('open', never);
    await expect(read(0, 10)).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
    targets[0].on('none');
    expect(await read(0, 10)).toEqual(bytes.subarray(0, 10));
    expect(clock.now()).toBe(1000);
  });

  test('a copy that hangs does not hide one that answers, and is waited for only once', async () => {
    const { bytes, targets } = await writeGroup(6000, SMALL);
    const [clock, twin] = [new VirtualClock(), new FaultyTarget()];
    twin.shards.set('data.00.shard', shardIn(targets[0]));
    const reader = await openStripedReader([...targets.slice(0, 6), twin], { clock, timeoutMs: 1000 });
    targets[0].on('read', never);
    for (const _ of [1, 2]) expect(await clock.run(buffer(reader.createReadStream()))).toEqual(bytes);
    expect(clock.now()).toBe(500);
  });

  test('without hedging it waits', async () => {
    const { read, delays, clock } = await openGroup(6000, { readOptions: { hedge: false } });
    delays[1] = 5000;
    await read(0, 6000);
    expect(clock.now()).toBe(5000);
  });

  test('with three shards gone, a slow fourth is waited for each time', async () => {
    const { bytes, read, delays } = await openGroup(30_000, { lost: [0, 4, 8] });
    delays[2] = 30_000;
    expect(await read(0, 30_000)).toEqual(bytes);
    expect(await read(0, 30_000)).toEqual(bytes);
  });

  test('an answer that comes after the read has returned changes no buffer of the caller', async () => {
    const { bytes, read, targets } = await openGroup(12_000);
    const stalled = [];
    targets[3].on('read', ({ buffers }) => {
      buffers[0].fill(0xee);
      stalled.push(...buffers);
      return never();
    });
    const first = await read(0, 12_000);
    targets[0].on('read', (_, proceed) => proceed().finally(() => stalled.map((view) => view.fill(0xee))));
    expect(await read(0, 12_000)).toEqual(bytes);
    expect(first).toEqual(bytes);
  });

  test.each(['list', 'open'])(
    'opening does not wait for a target that hangs in %s, and can still use it',
    async (kind) => {
      const { bytes, targets } = await writeGroup(6000, SMALL);
      const clock = new VirtualClock();
      targets[0].on(kind, never);
      const reader = await clock.run(openStripedReader(targets, { clock }));
      expect(clock.now()).toBeLessThan(1000);
      targets[0].on('none');
      for (const shard of [1, 2, 3]) targets[shard].shards.clear();
      expect(await clock.run(buffer(reader.createReadStream()))).toEqual(bytes);
    },
  );
});

describe('ending early', () => {
  test('an abort cancels every read and decodes nothing', async () => {
    const { reader, targets } = await openGroup(60_000, { lost: [0] });
    const controller = new AbortController();
    const reading = reader.read(Buffer.alloc(60_000), 0, { signal: controller.signal });
    await setImmediate();
    controller.abort();
    await expect(reading).rejects.toMatchObject({ code: 'ERR_ABORTED' });
    expect(new Set(targets.flatMap(({ reads }) => reads.map(({ signal }) => signal.aborted)))).toEqual(new Set([true]));
    expect(reader.statistics.degradedStripes).toBe(0);
  });

  test('destroying a stream stops reads that hang, and closing ends all else', async () => {
    const { reader, targets, clock } = await openGroup(60_000);
    const stream = reader.createReadStream().resume();
    await setImmediate();
    await once(stream.destroy(), 'close');
    expect(clock.timers.size).toBe(targets.flatMap(({ reads }) => reads).length);
    const reading = reader.read(Buffer.alloc(10), 0).catch((error) => error.code);
    await reader.close();
    expect(await reading).toBe('ERR_CLOSED');
    expect(targets.map(({ openHandles }) => openHandles)).toEqual(targets.map(() => 0));
  });

  test('a web stream can be cancelled at any moment', async () => {
    const reader = await openStripedReader((await writeGroup(300_000)).targets);
    for (let run = 0; run < 42; run++) {
      const web = reader.createWebStream().getReader();
      for (let chunk = 0; chunk < run % 7; chunk++) await web.read().then(() => run % 2 && setTimeout(1));
      const pending = run % 3 === 0 && web.read();
      await Promise.all([web.cancel(), pending]);
      expect(await web.read()).toEqual({ done: true, value: undefined });
    }
  });

  test('a web stream passes errors on, and cancelling it stops reads that hang', async () => {
    const { reader, targets } = await openGroup(6000);
    await expect(buffer(reader.createWebStream({ signal: AbortSignal.abort() }))).rejects.toMatchObject({
      code: 'ERR_ABORTED',
    });
    const web = reader.createWebStream();
    await setImmediate();
    await web.cancel();
    expect(targets[0].reads.map(({ signal }) => signal.aborted)).toEqual([true]);
  });

  test('no listener stays on a signal', async () => {
    const { signal } = new AbortController();
    const reader = await openStripedReader((await writeGroup(10, { signal })).targets, { signal });
    await reader.read(Buffer.alloc(1), 0, { signal });
    await reader.close();
    await setImmediate();
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('a stripe beyond repair fails only the reads that need it', async () => {
    const { bytes, read, targets } = await openGroup(18_000);
    for (const shard of [0, 1, 2, 3]) shardIn(targets[shard])[1200] ^= 1;
    expect(await read(12_000, 6000)).toEqual(bytes.subarray(12_000));
    expect(await read(10_000, 2000)).toEqual(bytes.subarray(10_000, 12_000));
    await expect(read(0, 18_000)).rejects.toMatchObject({
      code: 'ERR_UNRECOVERABLE',
      details: { stripe: 1, damaged: [0, 1, 2, 3] },
    });
  });

  test('a stream gives every stripe before the one that is beyond repair, and no more', async () => {
    const { bytes, targets } = await writeGroup(18_000, SMALL);
    for (const shard of [0, 1, 2, 3]) shardIn(targets[shard])[1200] ^= 1;
    const received = [];
    const stream = (await openStripedReader(targets)).createReadStream().on('data', (chunk) => received.push(chunk));
    await expect(once(stream, 'end')).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
    expect(Buffer.concat(received)).toEqual(bytes.subarray(0, 6000));
  });
});

test.each([{ health: {} }, { clock: {} }, { hedge: 'no' }, { readAheadBytes: -1 }])(
  '%j is refused',
  async (options) => {
    const { targets } = await writeGroup(10);
    await expect(openStripedReader(targets, options)).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
  },
);

test('finding nothing says what was sought, and where', async () => {
  const target = new FaultyTarget();
  target.shards.set('a.00.shard.0123abcd.partial', Buffer.of(1));
  await expect(openStripedReader([target], { name: 'a' })).rejects.toThrow(
    `found no shards of a in ${target.location}, only .partial files`,
  );
});

test('a lone stale shard is not read because the current ones cannot be', async () => {
  const [current, stale] = [await writeGroup(600), await writeGroup(601)];
  const targets = [stale.targets[0], ...current.targets.slice(1)];
  for (const target of targets.slice(1)) target.on('open', () => Promise.reject(systemError('EIO')));
  await expect(openStripedReader(targets)).rejects.toMatchObject({
    code: 'ERR_UNRECOVERABLE',
    message: expect.stringContaining('EIO'),
  });
});

test('a name picks one of several sets, and without it the reader refuses to', async () => {
  const [first, second] = [await writeGroup(10, { name: 'a' }), await writeGroup(20, { name: 'a.b' })];
  const targets = [...first.targets, ...second.targets];
  expect(await readAllFrom(targets, { name: 'a' })).toEqual(first.bytes);
  await expect(readAllFrom(targets)).rejects.toMatchObject({ code: 'ERR_AMBIGUOUS' });
});
