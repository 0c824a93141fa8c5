import { mkdirSync, renameSync, rmSync, statSync, truncateSync } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { expect, test, vi } from 'vitest';
import { DirectoryTarget } from '../../lib/targets/directory.js';
import { seededBytes } from '../support/bytes.js';
import {
  databaseAt,
  manualClock,
  newStore,
  onEachDatabase,
  SMALL,
  STRIPE,
  shardFiles,
  withCode,
} from '../support/stores.js';

const BYTES = seededBytes('log', 3 * SMALL.groupBytes);
const SOON = { timeout: 30_000, interval: 20 };

/** A writer that has synced 10 bytes, and then sent two stripes and a bit to its targets. */
async function stalledWriter({ reopen, disks }, limits = {}) {
  const writer = await (await reopen({ clock: manualClock().clock, ...limits })).create('log');
  await writer.write(BYTES.subarray(0, 10));
  await writer.sync();
  const synced = shardFiles(...disks);
  await writer.write(BYTES.subarray(10, 10 + 2 * STRIPE + 99));
  const openFiles = () => shardFiles(...disks).filter((path) => !synced.includes(path));
  await vi.waitUntil(() => openFiles().filter((path) => statSync(path).size > 2048).length === 9, SOON);
  return { writer, openFiles: openFiles() };
}

onEachDatabase((database) => {
  test('the same bytes come back however they are written and synced', async () => {
    const { store } = await newStore(database);
    const writer = await store.create('log');
    expect(await writer.sync()).toEqual({ length: 0 });
    for (let at = 0; at < 50; at++) await writer.write(BYTES.subarray(at, at + 1));
    expect(await Promise.all([writer.sync(), writer.sync()])).toEqual([{ length: 50 }, { length: 50 }]);
    await writer.write(BYTES.subarray(50, 50 + SMALL.groupBytes));
    expect(await store.get('log')).toEqual(BYTES.subarray(0, 50));
    const [first, second] = await Promise.all([writer.close(), writer.close()]);
    expect([first.length, second.length]).toEqual([50 + SMALL.groupBytes, 50 + SMALL.groupBytes]);
    await expect(writer.write(BYTES)).rejects.toMatchObject(withCode('ERR_CLOSED'));
    await pipeline(Readable.from([BYTES.subarray(first.length)]), (await store.append('log')).createWriteStream());
    await store.heal({ deleteGraceMs: 0 });
    expect(await store.get('log')).toEqual(BYTES);
  });

  test('create replaces the old version at its first sync, and never if it dies or aborts before', async () => {
    const { store } = await newStore(database);
    await store.put('k', Buffer.from('old'));
    for (const end of [(writer) => writer.abort(), () => store.recoverLease('k')]) {
      const writer = await store.create('k');
      await writer.write(BYTES);
      await end(writer);
      expect(String(await store.get('k'))).toBe('old');
    }
    const writer = await store.create('k');
    await writer.write(Buffer.from('new'));
    await writer.sync();
    expect(String(await store.get('k'))).toBe('new');
  });

  test('a live lease keeps out everyone else, for as long as it is renewed', async () => {
    const { clock, fire } = manualClock();
    const { store, reopen, location } = await newStore(database, { clock });
    const [other, catalog] = [await reopen(), await databaseAt(location)];
    const writer = await store.append('k', { create: true });
    await catalog.write(({ db }) => db.updateTable('leases').set({ soft_at: 0 }).execute());
    fire(15_000);
    const readLease = (db) => db.selectFrom('leases').selectAll().executeTakeFirst();
    await vi.waitUntil(async () => (await catalog.read(readLease)).soft_at > 0, SOON);
    for (const one of [store, other]) {
      for (const call of [
        () => one.create('k'),
        () => one.append('k'),
        () => one.put('k', BYTES),
        () => one.delete('k'),
      ]) {
        await expect(call()).rejects.toMatchObject(withCode('ERR_LEASE_HELD'));
      }
    }
    await writer.close();
    await (await other.append('k')).close();
  });

  test('a put does not commit over a lease that was taken while it ran', async () => {
    const { store } = await newStore(database);
    async function* input() {
      yield BYTES;
      await store.create('k');
    }
    await expect(store.put('k', input())).rejects.toMatchObject(withCode('ERR_LEASE_HELD'));
  });

  test('past the soft limit the next writer recovers the object, and the old one is fenced', async () => {
    const setup = await newStore(database);
    const { writer } = await stalledWriter(setup, { leaseSoftMs: 1 });
    const next = await setup.store.append('log');
    expect(next.length).toBe(10 + 2 * STRIPE);
    await expect(writer.close()).rejects.toMatchObject(withCode('ERR_LEASE_LOST'));
    await next.write(BYTES.subarray(next.length));
    await next.close();
    await setup.store.heal({ deleteGraceMs: 0 });
    expect(await setup.store.get('log')).toEqual(BYTES);
  });

  test('past the hard limit an open store recovers by itself', async () => {
    const setup = await newStore(database);
    await stalledWriter(setup, { leaseHardMs: 1 });
    const watcher = await setup.reopen({ background: 'cleanup', heartbeatMs: 20 });
    await vi.waitUntil(async () => (await watcher.stat('log')).length === 10 + 2 * STRIPE, SOON);
  });

  test('recovery keeps the stripes that can be decoded, and two at once agree', async () => {
    const setup = await newStore(database);
    const { openFiles } = await stalledWriter(setup);
    for (const path of openFiles.slice(0, 3)) rmSync(path);
    truncateSync(openFiles[3], statSync(openFiles[3]).size - 1);
    const other = await setup.reopen();
    const results = await Promise.all([setup.store.recoverLease('log'), other.recoverLease('log')]);
    expect(results).toEqual([{ length: 10 + STRIPE }, { length: 10 + STRIPE }]);
    expect(await other.get('log')).toEqual(BYTES.subarray(0, 10 + STRIPE));
    expect(await other.status()).toMatchObject({ status: 'healthy', leases: [] });
  });

  test('the next writer waits for a recovery that is under way', async () => {
    const setup = await newStore(database);
    await stalledWriter(setup);
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    let isUnderWay = false;
    const openTarget = (location) =>
      Object.assign(new DirectoryTarget(location), {
        async create(...args) {
          isUnderWay = true;
          await released;
          return DirectoryTarget.prototype.create.apply(this, args);
        },
      });
    const recovered = (await setup.reopen({ openTarget })).recoverLease('log');
    await vi.waitUntil(() => isUnderWay, SOON);
    setTimeout(release, 300);
    expect((await setup.store.append('log')).length).toBe(10 + 2 * STRIPE);
    expect(await recovered).toEqual({ length: 10 + 2 * STRIPE });
  });

  test('bytes that were never written are not recovered, however long the shards are', async () => {
    const setup = await newStore(database);
    const { openFiles } = await stalledWriter(setup);
    for (const path of openFiles) truncateSync(path, 10_000);
    expect(await setup.store.recoverLease('log')).toEqual({ length: 10 + 2 * STRIPE });
  });

  test.each(['waits', 'is forced'])('with too many targets down, recovery %s', async (course) => {
    const setup = await newStore(database);
    const { store, disks } = setup;
    await stalledWriter(setup, { leaseSoftMs: 1 });
    for (const disk of disks.slice(0, 4)) {
      renameSync(disk, `${disk}.away`);
      mkdirSync(disk);
    }
    await expect(store.append('log')).rejects.toMatchObject(withCode('ERR_UNAVAILABLE'));
    if (course === 'is forced') expect(await store.recoverLease('log')).toEqual({ length: 10 });
    for (const disk of disks.slice(0, 4)) renameSync(`${disk}.away`, disk);
    const { length } = await (await store.append('log')).close();
    expect(length).toBe(course === 'waits' ? 10 + 2 * STRIPE : 10);
    expect(await store.get('log')).toEqual(BYTES.subarray(0, length));
  });

  test("a client's own date plays no part", async () => {
    const { store, reopen } = await newStore(database);
    await store.create('k');
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_600_000 });
    try {
      const late = await reopen();
      await expect(late.create('k')).rejects.toMatchObject(withCode('ERR_LEASE_HELD'));
      expect(await late.heal()).toMatchObject({ recovered: [] });
    } finally {
      vi.useRealTimers();
    }
  });
});
