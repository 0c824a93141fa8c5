import { once } from 'node:events';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { inspect } from 'node:util';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../lib/base/clock.js';
import { loadDependency } from '../../lib/store/catalog/database.js';
import { claimJob, finishJob, queueJobs } from '../../lib/store/catalog/jobs.js';
import { MIGRATIONS } from '../../lib/store/catalog/schema.js';
import { migrate, readSetting } from '../../lib/store/catalog/settings.js';
import { createStore, openStore, salvageStore } from '../../lib/store/index.js';
import { seededBytes } from '../support/bytes.js';
import { scratchDirectory } from '../support/files.js';
import {
  databaseAt,
  newCatalogLocation,
  newStore,
  onEachDatabase,
  POSTGRES,
  SMALL,
  shardFiles,
  withCode,
} from '../support/stores.js';

const GROUP = SMALL.groupBytes;
const BYTES = seededBytes('catalog', 2 * GROUP + 100);

async function salvage(database, targets) {
  const location = newCatalogLocation(database);
  const result = await salvageStore(location, { targets });
  const store = await openStore(location, { background: 'none' });
  onTestFinished(() => store.close());
  return { result, store };
}

onEachDatabase((database) => {
  test('a migration runs once, whole or not at all, and an older release refuses its result', async () => {
    const { location } = await newStore(database, { count: 1 });
    const connection = await databaseAt(location);
    const addTable = (db) => db.schema.createTable('later').addColumn('id', 'text').execute();
    const upgrade = (...more) =>
      connection.write(async ({ db }) => migrate(db, await readSetting(db, 'schema'), [...MIGRATIONS, ...more]));
    await expect(upgrade(addTable, () => Promise.reject(new Error('broken')))).rejects.toThrow('broken');
    await (await openStore(location)).close();
    await upgrade(addTable);
    await upgrade(addTable);
    await expect(openStore(location)).rejects.toMatchObject(withCode('ERR_UNSUPPORTED_VERSION'));
  });

  test("jobs go out most endangered first, to one worker at a time, and a dead worker's passes on", async () => {
    const connection = await databaseAt((await newStore(database, { count: 1 })).location);
    const at = (now, work) => connection.write(({ db }) => work({ db, now }));
    const claim = (now) => at(now, (transaction) => claimJob(transaction, 100, true));
    const jobs = [
      { id: 'safe', priority: 2 },
      { id: 'endangered', priority: 0 },
    ];
    await at(1, ({ db }) => queueJobs(db, jobs));
    await at(1, ({ db }) => queueJobs(db, [{ id: 'endangered', priority: 3 }]));
    await at(1, ({ db }) => db.deleteFrom('jobs').where('id', '=', 'survey').execute());
    const [dead, alive] = [await claim(1), await claim(50)];
    expect([dead.id, alive.id, await claim(100)]).toEqual(['endangered', 'safe', undefined]);
    const heir = await claim(101);
    await at(102, (transaction) => finishJob(transaction, dead));
    await at(102, ({ db }) => queueJobs(db, jobs.slice(1)));
    await at(103, (transaction) => finishJob(transaction, heir));
    expect([heir.id, (await claim(104)).id]).toEqual(['endangered', 'endangered']);
  });

  test('a lost catalog is salvaged from the shards, and the store goes on', async () => {
    const { store: lost, disks } = await newStore(database, { describeTarget: (i) => ({ domain: `rack${i % 3}` }) });
    const objects = {
      empty: BYTES.subarray(0, 0),
      'a/\0\n😀': BYTES,
      full: BYTES.subarray(0, GROUP),
      replaced: BYTES.subarray(5),
    };
    await lost.put('replaced', BYTES);
    for (const [key, bytes] of Object.entries(objects)) await lost.put(key, bytes);
    const writer = await lost.create('log');
    await writer.write(BYTES.subarray(0, 10));
    await writer.sync();
    await writer.write(BYTES.subarray(10, 20));
    await lost.recoverLease('log');
    const appender = await lost.append('log');
    await appender.write(BYTES.subarray(10));
    await appender.close();
    async function* dying() {
      yield seededBytes('dead', GROUP + 1);
      throw new Error('died');
    }
    for (const key of ['full', 'never']) await expect(lost.put(key, dying())).rejects.toThrow('died');
    await lost.close();
    const files = shardFiles(...disks);

    const { result, store } = await salvage(database, disks.slice(1).reverse());
    expect({ ...result, unfinished: result.unfinished.sort() }).toMatchObject({
      objects: 5,
      gaps: [],
      unfinished: ['full', 'never'],
    });
    expect(shardFiles(...disks)).toEqual(files);
    await store.addTarget(disks[0]);
    await store.heal({ deleteGraceMs: 0 });
    for (const [key, bytes] of Object.entries({ ...objects, log: BYTES })) expect(await store.get(key)).toEqual(bytes);
    expect(await store.status()).toMatchObject({ status: 'healthy', objects: 5, tolerance: { domains: 1 } });
    await store.put('replaced', BYTES);
    expect(await store.get('replaced')).toEqual(BYTES);
  });

  test('salvage reports a group that is gone, and the rest of its object reads', async () => {
    const { store: lost, disks } = await newStore(database, { count: 1 });
    const writer = await lost.create('k');
    await writer.write(BYTES.subarray(0, 10));
    await writer.sync();
    const firstGroup = shardFiles(...disks);
    await writer.write(BYTES.subarray(10));
    await writer.close();
    for (const path of firstGroup) rmSync(path);
    const { result, store } = await salvage(database, disks);
    expect(result.gaps).toEqual([{ key: 'k', offset: 0, length: 10 }]);
    await expect(store.get('k')).rejects.toMatchObject(withCode('ERR_UNRECOVERABLE'));
    expect(await store.get('k', { offset: 10 })).toEqual(BYTES.subarray(10));
    const unrecoverable = [{ key: 'k', offset: 0, length: 10 }];
    for (const call of ['status', 'scrub', 'heal']) expect(await store[call]()).toMatchObject({ unrecoverable });
  });
});

test('a store in one directory needs no options, and can be moved', async () => {
  const root = scratchDirectory();
  const store = await createStore(join(root, 'my störe'));
  await store.put('k', BYTES);
  await store.close();
  renameSync(join(root, 'my störe'), join(root, 'moved'));
  const moved = await openStore(join(root, 'moved'));
  expect(await moved.get('k')).toEqual(BYTES);
  expect((await moved.status()).tolerance).toEqual({ shards: 3, targets: 0, domains: 0 });
  await moved.close();
});

test('a run of calls on SQLite lets timers fire', async () => {
  const { store } = await newStore('sqlite', { count: 1 });
  let hasFired = false;
  setTimeout(() => {
    hasFired = true;
  });
  for (let calls = 0; !hasFired && calls < 20_000; calls++) await store.list();
  expect(hasFired).toBe(true);
});

test("a writer keeps asking often for SQLite's lock, however long it has waited", async () => {
  const pauses = [];
  const schedule = (delayMs, callback) => {
    if (delayMs < 1000) pauses.push(delayMs);
    return systemClock.schedule(delayMs, callback);
  };
  const { store, location } = await newStore('sqlite', { count: 1, clock: { ...systemClock, schedule } });
  let deleted;
  await (await databaseAt(location)).write(async () => {
    deleted = store.delete('k');
    await vi.waitUntil(() => pauses.length > 20, { timeout: 30_000 });
  });
  expect(await deleted).toBe(false);
  expect(Math.max(...pauses)).toBeLessThanOrEqual(25);
});

test('a file that is no catalog is ERR_CORRUPT', async () => {
  const directory = scratchDirectory();
  writeFileSync(join(directory, 'catalog.sqlite'), seededBytes('junk', 8192));
  await expect(openStore(directory)).rejects.toMatchObject(withCode('ERR_CORRUPT'));
});

test('a client that is not installed is named', () => {
  expect(() => loadDependency('pg', () => require('./absent.js'))).toThrow(
    expect.objectContaining({ code: 'ERR_MISSING_DEPENDENCY', message: expect.stringContaining('npm install pg') }),
  );
});

test('no error shows the password of a URL', async () => {
  const host = `host=${scratchDirectory()}`;
  const urls = [
    `postgres://me:hunter2@localhost/db?${host}`,
    `postgres://me@localhost/db?${host}&password=hunter2`,
    `postgres://me:12/hunter2@localhost/db?${host}`,
    `postgres://me:hunter2@localhost:port/db?${host}`,
    'postgres:/me:hunter2@localhost/db',
    'mysql://me:hunter2@localhost/db',
    'jdbc:postgresql://localhost/db?password=hunter2',
    'password=hunter2 host=localhost',
  ];
  for (const url of urls) {
    const error = await openStore(url).catch((thrown) => thrown);
    expect(error.name).toBe('ShardsmithError');
    expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
  }
});

describe.skipIf(!POSTGRES)('through a failing network to PostgreSQL', () => {
  /** Forwards to the server. `fault` may say to drop a connection once it has carried a commit, or to carry nothing. */
  async function proxied(location) {
    const { host, port, user, password, database } = new pg.Client({ connectionString: location });
    const proxy = { fault: undefined, commits: 0, url: '' };
    const server = createServer((client) => {
      const upstream = host.startsWith('/') ? connect(join(host, `.s.PGSQL.${port}`)) : connect(port, host);
      let losesReply = false;
      client.on('data', (bytes) => {
        losesReply = proxy.fault === 'lose replies' && bytes.includes('commit\0') && ++proxy.commits % 2 === 0;
        if (proxy.fault !== 'silence') upstream.write(bytes);
      });
      upstream.on('data', (bytes) => (losesReply ? client.destroy() : client.write(bytes)));
      for (const [one, other] of [
        [client, upstream],
        [upstream, client],
      ])
        one.on('error', () => {}).on('close', () => other.destroy());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const schema = new URL(location).searchParams.get('schema');
    proxy.url = `postgres://${user}:${password ?? ''}@127.0.0.1:${server.address().port}/${database}?schema=${schema}`;
    return proxy;
  }

  test('a commit whose reply is lost takes effect once, and costs no shard', async () => {
    const { store, location } = await newStore('postgres');
    const proxy = await proxied(location);
    const remote = await openStore(proxy.url, { background: 'none' });
    proxy.fault = 'lose replies';
    await remote.put('k', BYTES);
    const writer = await remote.append('k');
    await writer.write(BYTES);
    expect(await writer.close()).toEqual({ length: 2 * BYTES.length });
    await remote.close();
    expect(proxy.commits).toBeGreaterThan(10);
    expect(await store.heal({ deleteGraceMs: 0 })).toMatchObject({ shardsDeleted: 0, shardsRebuilt: 0 });
    expect(await store.get('k')).toEqual(Buffer.concat([BYTES, BYTES]));
  });

  test('a database that stops answering gives a typed error, and the store works again when it is back', async () => {
    const proxy = await proxied((await newStore('postgres')).location);
    const remote = await openStore(proxy.url, { background: 'none', timeoutMs: 4000 });
    proxy.fault = 'silence';
    await expect(remote.put('k', BYTES)).rejects.toMatchObject({
      code: expect.stringMatching(/^ERR_(TIMEOUT|UNAVAILABLE)$/),
    });
    proxy.fault = undefined;
    await vi.waitFor(() => remote.put('k', BYTES), { timeout: 60_000 });
    await remote.close();
  });
});
