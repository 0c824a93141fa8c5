import { mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createStore } from '../../lib/store/index.js';
import { openStoreIn } from '../../lib/store/open.js';
import { DirectoryTarget } from '../../lib/targets/directory.js';
import { seededBytes } from '../support/bytes.js';
import { never, systemError } from '../support/faulty-target.js';
import { scratchDirectory } from '../support/files.js';
import {
  corrupt,
  databaseAt,
  filesOfShard,
  manualClock,
  newCatalogLocation,
  newStore,
  onEachDatabase,
  SMALL,
  STRIPE,
  shardFiles,
  withCode,
} from '../support/stores.js';

const BYTES = seededBytes('heal', 2 * SMALL.groupBytes + 5000);
const ONE_GROUP = BYTES.subarray(0, 3 * STRIPE);
const FULL = { status: 'healthy', tolerance: { shards: 3, targets: 3 } };
const SOON = { timeout: 30_000, interval: 20 };

/** Directories whose first `failures.left` uploads fail at their second write. */
function failingUploads(failures) {
  return (location) => {
    const target = new DirectoryTarget(location);
    const create = target.create.bind(target);
    target.create = async (name, options) => {
      const upload = await create(name, options);
      if (failures.left-- <= 0) return upload;
      const write = upload.write.bind(upload);
      let writes = 0;
      upload.write = (buffers) => (++writes > 1 ? Promise.reject(new Error('bad sector')) : write(buffers));
      return upload;
    };
    return target;
  };
}

/** Directories where `handler(name, proceed)` sees each call of one method first. */
function intercepting(method, handler) {
  return (location) => {
    const target = new DirectoryTarget(location);
    const original = target[method].bind(target);
    target[method] = (name, options) => handler(name, () => original(name, options));
    return target;
  };
}

onEachDatabase((database) => {
  test('heal rebuilds what three lost targets held, and then three more can go', async () => {
    const { store, disks } = await newStore(database, { count: 12 });
    await store.put('k', BYTES);
    const lost = shardFiles(...disks.slice(0, 3)).length;
    for (const disk of disks.slice(0, 3)) rmSync(disk, { recursive: true });
    const result = await store.heal();
    expect(result).toMatchObject({ shardsRebuilt: lost, unrecoverable: [], degraded: [], errors: [] });
    expect(result.bytesRead).toBeGreaterThan(result.bytesWritten);
    expect(await store.status()).toMatchObject({ degradedGroups: 0, jobs: 0, tolerance: FULL.tolerance });
    for (const disk of disks.slice(3, 6)) rmSync(disk, { recursive: true });
    expect(await store.get('k')).toEqual(BYTES);
  });

  test('one heal mends a missing shard and the corrupt one that it meets', async () => {
    const { store, disks } = await newStore(database);
    await store.put('k', ONE_GROUP);
    rmSync(filesOfShard(disks, 0)[0]);
    corrupt(filesOfShard(disks, 1)[0]);
    expect(await store.status()).toMatchObject({ status: 'damaged', tolerance: { shards: 2 } });
    expect(await store.heal()).toMatchObject({ shardsRebuilt: 2 });
    expect(await store.scrub()).toMatchObject({ status: 'healthy' });
  });

  test('damage that a reader finds is queued, and a healing store mends it unasked', async () => {
    const { store, disks, reopen } = await newStore(database);
    await store.put('k', ONE_GROUP);
    corrupt(filesOfShard(disks, 2)[0]);
    expect(await store.get('k')).toEqual(ONE_GROUP);
    await vi.waitUntil(async () => (await store.status()).jobs === 1, SOON);
    await reopen({ background: 'heal', heartbeatMs: 20 });
    await vi.waitUntil(async () => (await store.status()).status === 'healthy', SOON);
    expect(await store.scrub()).toMatchObject({ status: 'healthy' });
  });

  test('scrub finds damage that no read meets, goes on from where it stopped, and keeps to its limit', async () => {
    const { store, disks, reopen } = await newStore(database);
    await store.put('k', BYTES);
    for (const path of filesOfShard(disks, 8)) corrupt(path);
    const first = await store.scrub({ maxBytes: 1 });
    expect(first).toMatchObject({ status: 'damaged', groupsChecked: 1, isComplete: false, wasResumed: false });
    const startedMs = performance.now();
    const rest = await (await reopen()).scrub({ bytesPerSecond: 200_000 });
    expect(performance.now() - startedMs).toBeGreaterThan(rest.bytesRead / 220);
    expect(rest).toMatchObject({ groupsChecked: 2, isComplete: true, wasResumed: true });
    expect(rest.damaged.map(({ error }) => error.details.shards)).toEqual([[8], [8]]);
    expect(await store.heal()).toMatchObject({ shardsRebuilt: 3 });
    expect(await store.scrub()).toMatchObject({ status: 'healthy', groupsChecked: 3, wasResumed: false });
  });

  test('an object beyond repair is named and kept, and the others are mended', async () => {
    const { store, disks } = await newStore(database);
    await store.put('first', ONE_GROUP);
    const doomed = shardFiles(...disks);
    for (const key of ['second', 'third']) await store.put(key, ONE_GROUP);
    for (const path of [...shardFiles(disks[0]), ...doomed.slice(1, 4)]) rmSync(path);
    const result = await store.heal({ deleteGraceMs: 0 });
    expect(result).toMatchObject({ shardsRebuilt: 2, unrecoverable: [{ key: 'first', offset: 0 }] });
    expect(shardFiles(...disks)).toEqual(expect.arrayContaining(doomed.slice(4)));
    expect(await store.status()).toMatchObject({ status: 'unrecoverable', degradedGroups: 0 });
    expect(await store.scrub()).toMatchObject({ status: 'unrecoverable' });
  });

  test('heal deletes nothing of a put that is under way, nor any shard that it does not know', async () => {
    const { store, disks } = await newStore(database);
    const stranger = join(disks[0], `${'ab'.repeat(16)}.g1.00.shard`);
    writeFileSync(stranger, 'whose?');
    async function* slowly() {
      for (let at = 0; at < BYTES.length; at += 20_000) {
        yield BYTES.subarray(at, at + 20_000);
        expect(await store.heal({ deleteGraceMs: 0 })).toMatchObject({ shardsDeleted: 0, shardsRebuilt: 0 });
      }
    }
    await store.put('k', slowly());
    expect(await store.get('k')).toEqual(BYTES);
    expect((await store.status()).targets.flatMap(({ unknownShards }) => unknownShards)).toEqual([basename(stranger)]);
  });

  test('an empty mount point and swapped disks are seen, left alone, and whole again when put back', async () => {
    const { store, disks, root } = await newStore(database);
    await store.put('k', BYTES);
    await store.put('dead', BYTES);
    await store.delete('dead');
    const swap = () =>
      [
        [disks[1], join(root, 'x')],
        [disks[2], disks[1]],
        [join(root, 'x'), disks[2]],
      ].map(([a, b]) => renameSync(a, b));
    renameSync(disks[0], `${disks[0]}.away`);
    mkdirSync(disks[0]);
    swap();
    const contents = () => disks.slice(0, 3).map((disk) => readdirSync(disk));
    const before = contents();
    const { targets, tolerance } = await store.status();
    expect(targets.slice(0, 4).map(({ condition }) => condition)).toEqual(['blank', 'foreign', 'foreign', 'up']);
    expect(tolerance).toEqual({ shards: 0, targets: 0, domains: 0 });
    await expect(store.put('more', BYTES)).rejects.toMatchObject(withCode('ERR_WRITE_QUORUM'));
    await expect(store.addTarget(disks[0])).rejects.toMatchObject(withCode('ERR_WRONG_TARGET'));
    expect(await store.cleanUp({ deleteGraceMs: 0 })).toMatchObject({ shardsDeleted: 18 });
    expect(await store.get('k')).toEqual(BYTES);
    expect(contents()).toEqual(before);
    renameSync(`${disks[0]}.away`, disks[0]);
    swap();
    expect(await store.status()).toMatchObject(FULL);
    expect(await store.heal({ deleteGraceMs: 0 })).toMatchObject({ shardsRebuilt: 0, shardsDeleted: 9 });
  });

  test('a target that returns after a rebuild and a delete brings nothing back, and is cleaned', async () => {
    const { store, disks, root } = await newStore(database);
    for (const key of ['kept', 'deleted']) await store.put(key, BYTES);
    await store.addTarget(join(root, 'spare'));
    renameSync(disks[0], `${disks[0]}.away`);
    await store.delete('deleted');
    await store.heal({ deleteGraceMs: 0 });
    renameSync(`${disks[0]}.away`, disks[0]);
    await store.heal({ deleteGraceMs: 0 });
    expect(shardFiles(disks[0])).toEqual([]);
    expect(await store.status()).toMatchObject({ ...FULL, objects: 1 });
    expect(await store.get('kept')).toEqual(BYTES);
  });

  test('with no target to spare, heal doubles up on those that are left, and spreads out when the others return', async () => {
    const { store, disks } = await newStore(database);
    await store.put('k', ONE_GROUP);
    const away = disks.slice(0, 3);
    for (const disk of away) renameSync(disk, `${disk}.away`);
    for (const disk of away) mkdirSync(disk);
    const targetsAway = away.map((location) => ({ location, error: withCode('ERR_WRONG_TARGET') }));
    expect(await store.heal()).toMatchObject({ shardsRebuilt: 3, degraded: [], targetsAway });
    expect(await store.status()).toMatchObject({ status: 'damaged', tolerance: { shards: 3, targets: 1 } });
    expect(await store.heal()).toMatchObject({ shardsRebuilt: 0 });
    expect(away.flatMap((disk) => readdirSync(disk))).toEqual([]);
    for (const disk of away) renameSync(`${disk}.away`, disk);
    expect(await store.heal()).toMatchObject({ shardsRebuilt: 3, targetsAway: [] });
    expect(await store.status()).toMatchObject(FULL);
  });

  test('a worker does not double up while a target may still return', async () => {
    const { store, disks, location, reopen } = await newStore(database);
    rmSync(disks[0], { recursive: true });
    await store.put('k', ONE_GROUP);
    const catalog = await databaseAt(location);
    await reopen({ background: 'heal', heartbeatMs: 20 });
    const tried = (db) =>
      db.selectFrom('jobs').select('id').where('id', '!=', 'survey').where('attempts', '>', 0).execute();
    await vi.waitUntil(async () => (await catalog.read(tried)).length > 0, SOON);
    expect(shardFiles(...disks.slice(1))).toHaveLength(8);
  });

  test('heal accounts for the jobs that other workers take from it', async () => {
    const { store, disks, location } = await newStore(database, { count: 10 });
    await store.put('doomed', ONE_GROUP);
    for (const index of [0, 1, 2, 3]) rmSync(filesOfShard(disks, index)[0]);
    await store.put('k', BYTES);
    rmSync(
      disks.find((disk) => filesOfShard([disk], 0).length > 0),
      { recursive: true },
    );
    const catalog = await databaseAt(location);
    // Right after the commit that queues heal's jobs, a worker runs them all and gets nowhere.
    let stolen = 0;
    const steal = async ({ db, now }) => {
      const repairs = db
        .updateTable('jobs')
        .set({ due_at: now + 3_600_000 })
        .where('id', '!=', 'survey');
      stolen ||= Number((await repairs.executeTakeFirst()).numUpdatedRows);
      if (stolen > 0) await db.deleteFrom('jobs').where('id', '=', 'survey').execute();
    };
    const write = (work) =>
      catalog.write((transaction) => work(transaction).finally(() => stolen || steal(transaction)));
    const healer = await openStoreIn({ ...catalog, write }, { background: 'none' });
    expect(await healer.heal()).toMatchObject({ unrecoverable: [{ key: 'doomed' }], degraded: [] });
    expect(stolen).toBeGreaterThan(1);
    expect(await store.status()).toMatchObject({ degradedGroups: 0 });
  });

  test('status calls a group unrecoverable if its damaged shards are hurt in the same place, and only then', async () => {
    const { store, disks } = await newStore(database);
    await store.put('k', ONE_GROUP);
    const files = [0, 1, 2, 3].map((index) => filesOfShard(disks, index)[0]);
    for (const path of files.slice(1)) corrupt(path);
    corrupt(files[0], 0.25);
    await store.scrub();
    expect(await store.status()).toMatchObject({ status: 'damaged', degradedGroups: 1, tolerance: { shards: 0 } });
    corrupt(files[0]);
    expect(await store.status()).toMatchObject({ status: 'unrecoverable', unrecoverable: [{ key: 'k' }] });
    await store.delete('k');
    expect(await store.status()).toMatchObject({ status: 'healthy', jobs: 0, deadBytes: ONE_GROUP.length });
  });

  test('a group that is deleted under a scrub is not reported as lost', async () => {
    const { store, reopen } = await newStore(database);
    await store.put('k', ONE_GROUP);
    let deleted;
    const openTarget = intercepting('open', async (name, proceed) => {
      if (name.endsWith('.shard')) deleted ??= store.delete('k').then(() => store.cleanUp({ deleteGraceMs: 0 }));
      await deleted;
      return proceed();
    });
    expect(await (await reopen({ openTarget })).scrub()).toMatchObject({ status: 'healthy', groupsChecked: 1 });
  });

  test('a shard that cannot be deleted is reported, and does not hold up the rest', async () => {
    const { store, disks } = await newStore(database, { count: 1 });
    await store.put('k', BYTES);
    await store.delete('k');
    const stuck = shardFiles(...disks)
      .sort()
      .slice(0, 5);
    for (const path of stuck) {
      rmSync(path);
      mkdirSync(path);
    }
    expect((await store.heal({ deleteGraceMs: 0 })).errors[0].message).toContain('cannot delete');
    expect(shardFiles(...disks).sort()).toEqual(stuck);
  });

  test('a write is not acknowledged if its disks were wiped while it ran', async () => {
    const { store, disks } = await newStore(database, { count: 3 });
    const writer = await store.create('k');
    await writer.write(ONE_GROUP);
    await vi.waitUntil(() => shardFiles(...disks).length === 9, SOON);
    for (const disk of disks.slice(0, 2)) {
      rmSync(disk, { recursive: true });
      mkdirSync(disk);
    }
    await expect(writer.close()).rejects.toMatchObject(withCode('ERR_WRITE_QUORUM'));
  });

  test('targets that are slow to wake are waited for before a write is refused', async () => {
    const { reopen } = await newStore(database, { count: 3 });
    const { clock, fire } = manualClock();
    let sleepers = 3;
    const openTarget = intercepting('open', (_name, proceed) => (sleepers-- > 0 ? never() : proceed()));
    const put = (await reopen({ clock, openTarget })).put('k', ONE_GROUP);
    await vi.waitUntil(() => sleepers <= 0, SOON);
    fire(5000);
    expect(await put).toMatchObject({ length: ONE_GROUP.length });
  });

  test('a store that cannot mark one of its targets is not made at all', async () => {
    const [root, location] = [scratchDirectory(), newCatalogLocation(database)];
    const targets = ['a', 'b', 'c'].map((name) => join(root, name));
    let creates = 0;
    const openTarget = intercepting('create', (_name, proceed) =>
      ++creates === 3 ? Promise.reject(systemError('EROFS')) : proceed(),
    );
    await expect(createStore(location, { targets, openTarget })).rejects.toThrow('EROFS');
    const store = await createStore(location, { targets });
    expect((await store.status()).targets).toHaveLength(3);
    await store.close();
  });

  test('status tells how many domains can be lost, and heal spreads shards when that can improve', async () => {
    const { store, disks } = await newStore(database, { count: 12, describeTarget: () => ({ domain: 'one' }) });
    await store.put('k', BYTES);
    expect((await store.status()).tolerance).toEqual({ shards: 3, targets: 3, domains: 0 });
    for (const [i, location] of disks.entries()) await store.addTarget({ location, domain: `rack ${i % 3}` });
    await store.heal({ deleteGraceMs: 0 });
    expect((await store.status()).tolerance).toEqual({ shards: 3, targets: 3, domains: 1 });
    for (const disk of disks.filter((_, i) => i % 3 === 0)) rmSync(disk, { recursive: true });
    expect(await store.get('k')).toEqual(BYTES);
  });

  test('targets are drained, removed, replaced and moved, under an open reader', async () => {
    const { store, disks, root } = await newStore(database, { count: 3, describeTarget: () => ({ type: 'SSD' }) });
    await store.put('k', BYTES);
    const reader = await store.open('k');
    await store.addTarget(join(root, 'added'));
    await store.drainTarget(disks[0]);
    await expect(store.removeTarget(disks[0])).rejects.toMatchObject(withCode('ERR_EXISTS'));
    await store.heal({ deleteGraceMs: 0 });
    await store.removeTarget(disks[0]);
    expect(shardFiles(disks[0])).toEqual([]);

    await expect(store.replaceTarget(disks[1])).rejects.toMatchObject(withCode('ERR_WRONG_TARGET'));
    rmSync(disks[1], { recursive: true });
    expect(await store.replaceTarget(disks[1])).toMatchObject({ location: disks[1], type: 'ssd' });
    expect(await store.heal()).toMatchObject({ shardsRebuilt: 9 });

    renameSync(disks[2], join(root, 'moved'));
    await expect(store.moveTarget(disks[2], disks[1])).rejects.toMatchObject(withCode('ERR_WRONG_TARGET'));
    await store.moveTarget(disks[2], join(root, 'moved'));
    expect(await store.status()).toMatchObject({ status: 'healthy', tolerance: { targets: 1 } });
    expect(await reader.get()).toEqual(BYTES);
  });

  test('a write is not acknowledged if its targets were removed while it ran', async () => {
    const { store, disks } = await newStore(database, { count: 3 });
    const writer = await store.create('k');
    await writer.write(ONE_GROUP);
    await store.removeTarget(disks[0], { force: true });
    await expect(writer.close()).rejects.toMatchObject(withCode('ERR_WRITE_QUORUM'));
  });

  test('archive targets take only what is meant for them', async () => {
    const describeTarget = (i) => ({ type: i < 3 ? 'archive' : 'disk' });
    const { store, disks } = await newStore(database, { count: 6, describeTarget });
    await store.put('hot', ONE_GROUP);
    expect(shardFiles(...disks.slice(0, 3))).toEqual([]);
    await store.put('cold', ONE_GROUP, { storageType: 'archive' });
    expect(shardFiles(...disks.slice(0, 3))).toHaveLength(9);
    await expect(store.put('k', ONE_GROUP, { storageType: 'ssd' })).rejects.toMatchObject(
      withCode('ERR_INVALID_ARGUMENT'),
    );
  });

  test("a store takes no target twice, and no other store's", async () => {
    const root = scratchDirectory();
    mkdirSync(join(root, 'disk'));
    symlinkSync(join(root, 'disk'), join(root, 'alias'));
    const location = newCatalogLocation(database);
    const twice = createStore(location, { targets: [join(root, 'disk'), join(root, 'alias')] });
    await expect(twice).rejects.toMatchObject(withCode('ERR_INVALID_ARGUMENT'));
    const [one, other] = [await newStore(database, { count: 1 }), await newStore(database, { count: 1 })];
    await expect(createStore(location, { targets: one.disks })).rejects.toMatchObject(withCode('ERR_WRONG_TARGET'));
    await expect(other.store.addTarget(one.disks[0])).rejects.toMatchObject(withCode('ERR_WRONG_TARGET'));
  });

  test('a writer goes on without two targets, and heal replaces what it dropped', async () => {
    const { store, reopen } = await newStore(database);
    await (await reopen({ openTarget: failingUploads({ left: 2 }) })).put('k', ONE_GROUP);
    expect(await store.status()).toMatchObject({ tolerance: { shards: 1 }, jobs: 1 });
    expect(await store.heal({ deleteGraceMs: 0 })).toMatchObject({ shardsRebuilt: 2, shardsDeleted: 2 });
    expect(await store.scrub()).toMatchObject({ status: 'healthy' });
  });

  test('a writer that loses three rebuilds them elsewhere before it acknowledges, or fails', async () => {
    const { store, root, reopen } = await newStore(database);
    const put = async () => (await reopen({ openTarget: failingUploads({ left: 3 }) })).put('k', ONE_GROUP);
    await expect(put()).rejects.toMatchObject(withCode('ERR_WRITE_QUORUM'));
    expect((await store.list()).objects).toEqual([]);
    for (const name of ['a', 'b', 'c']) await store.addTarget(join(root, name));
    await put();
    expect(await store.status()).toMatchObject(FULL);
    expect(await store.get('k')).toEqual(ONE_GROUP);
  });
});
