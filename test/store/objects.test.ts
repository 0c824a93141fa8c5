import { createReadStream, createWriteStream, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { createStore, openStore } from '../../lib/store/index.js';
import { seededBytes } from '../support/bytes.js';
import {
  newCatalogLocation,
  newStore,
  onEachDatabase,
  SMALL,
  STRIPE,
  shardFiles,
  withCode,
} from '../support/stores.js';

const GROUP = SMALL.groupBytes;

onEachDatabase((database) => {
  test('objects of any length come back, from bytes, streams and files', async () => {
    const { store, root, reopen } = await newStore(database);
    const other = await reopen();
    for (const length of [0, 1, STRIPE - 1, STRIPE + 1, GROUP - 1, GROUP, GROUP + 1, 2 * GROUP + 777]) {
      const bytes = seededBytes(length, length);
      const path = join(root, `in${length}`);
      writeFileSync(path, bytes);
      expect(await store.put('bytes', bytes)).toMatchObject({ key: 'bytes', length, code: 'rs-6-3' });
      await store.put('stream', Readable.from([bytes.subarray(0, 5), bytes.subarray(5)]));
      await store.putFile('file', path);
      expect(await other.get('bytes')).toEqual(bytes);
      expect(await buffer(other.createReadStream('stream'))).toEqual(bytes);
      await other.getFile('file', `${path}.out`);
      expect(readFileSync(`${path}.out`)).toEqual(bytes);
    }
  });

  test('ranges are exact across groups, with three targets gone', async () => {
    const { store, disks } = await newStore(database);
    const bytes = seededBytes('ranges', 3 * GROUP + 100);
    await store.put('k', bytes);
    for (const disk of disks.slice(0, 3)) rmSync(disk, { recursive: true });
    const edges = [0, 1024, GROUP, 2 * GROUP, bytes.length].flatMap((edge) => [Math.max(0, edge - 1), edge + 1]);
    for (const offset of edges) {
      for (const length of [0, 2, GROUP + 2]) {
        expect(await store.get('k', { offset, length })).toEqual(bytes.subarray(offset, offset + length));
      }
    }
    await expect(store.get('k', { offset: -1 })).rejects.toMatchObject(withCode('ERR_INVALID_ARGUMENT'));
    rmSync(disks[3], { recursive: true });
    await expect(store.get('k')).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE', details: { key: 'k' } });
  });

  test('an object of more groups than one look-up holds reads in any order', async () => {
    const { store } = await newStore(database, { count: 3, code: 'rs-2-1', cellBytes: 16, groupBytes: 32 });
    const bytes = seededBytes('many', 32 * 70);
    await store.put('k', bytes);
    const reader = await store.open('k');
    expect(await reader.get({ offset: 32 * 68 + 5 })).toEqual(bytes.subarray(32 * 68 + 5));
    expect(await reader.get()).toEqual(bytes);
  });

  test('keys are text, never paths or patterns', async () => {
    const { store } = await newStore(database, { count: 1 });
    const keys = [
      'a',
      'a/',
      'a/b',
      'A',
      '../x',
      'a%_',
      '\0',
      'é',
      'e\u0301',
      '\uffff',
      '😀',
      '\n'.repeat(1024),
      '1',
      '01',
    ];
    for (const key of keys) await store.put(key, Buffer.from(key));
    for (const key of keys) expect(String(await store.get(key))).toBe(key);
    const listed = async (options) => (await store.list(options)).objects.map(({ key }) => key);
    expect(await listed({})).toEqual(keys.toSorted((a, b) => Buffer.from(a).compare(Buffer.from(b))));
    expect(await listed({ prefix: 'a%' })).toEqual(['a%_']);
    expect(await listed({ prefix: 'a/', after: 'A' })).toEqual(['a/', 'a/b']);
    const first = await store.list({ prefix: 'a', limit: 2 });
    expect(first.next).toBe('a%_');
    expect(await store.list({ prefix: 'a', limit: 2, after: first.next })).toEqual({
      objects: [await store.stat('a/'), await store.stat('a/b')],
    });
    for (const key of ['', 'x'.repeat(1025), 'é'.repeat(513), '\ud800', 5, undefined]) {
      await expect(store.put(key, Buffer.of(1))).rejects.toMatchObject(withCode('ERR_INVALID_ARGUMENT'));
    }
  });

  test('a missing object is ERR_NOT_FOUND everywhere', async () => {
    const { store } = await newStore(database, { count: 1 });
    await store.put('k', Buffer.of(1));
    expect([await store.delete('k'), await store.delete('k')]).toEqual([true, false]);
    const calls = ['get', 'stat', 'open', 'append', 'recoverLease'].map((name) => () => store[name]('k'));
    for (const call of [...calls, () => buffer(store.createReadStream('k'))]) {
      await expect(call()).rejects.toMatchObject(withCode('ERR_NOT_FOUND'));
    }
  });

  test('an output stream that fails while the object is being opened fails the call', async () => {
    const { store, root } = await newStore(database, { count: 1 });
    await store.put('k', Buffer.of(1));
    const output = createWriteStream(join(root, 'absent', 'file'));
    await expect(store.getFile('k', output)).rejects.toThrow('cannot write the output');
  });

  test('a put that fails or is aborted leaves the old object, and its shards are freed', async () => {
    const { store, disks } = await newStore(database);
    await store.put('k', Buffer.from('old'));
    const stop = new AbortController();
    async function* input(ending) {
      yield seededBytes('new', GROUP + STRIPE);
      await ending();
    }
    await expect(
      store.put(
        'k',
        input(() => Promise.reject(new Error('broken pipe'))),
      ),
    ).rejects.toThrow('broken pipe');
    const stalling = input(() => new Promise(() => stop.abort()));
    await expect(store.put('k', stalling, { signal: stop.signal })).rejects.toMatchObject(withCode('ERR_ABORTED'));
    await store.heal({ deleteGraceMs: 0 });
    expect(String(await store.get('k'))).toBe('old');
    expect(shardFiles(...disks)).toHaveLength(9);
  });

  test('racing puts all succeed, and every reader gets one whole version', async () => {
    const { store, reopen } = await newStore(database);
    const other = await reopen();
    const versions = [0, 1, 2, 3, 4].map((i) => seededBytes(i, 2 * GROUP + i));
    await store.put('k', versions[0]);
    let isWriting = true;
    const puts = Promise.all(versions.slice(1).map((bytes, i) => (i % 2 ? store : other).put('k', bytes))).finally(
      () => {
        isWriting = false;
      },
    );
    while (isWriting) expect(versions).toContainEqual(await other.get('k'));
    await puts;
    expect(versions.slice(1)).toContainEqual(await store.get('k'));
  });

  test('more calls at once than can run wait their turn, and can be aborted while they wait', async () => {
    const { store } = await newStore(database, { count: 3, code: 'rs-1-1' });
    const keys = Array.from({ length: 50 }, (_, i) => `k${i}`);
    const stop = new AbortController();
    const puts = keys.map((key) => store.put(key, Buffer.from(key)));
    const last = store.put('aborted', Buffer.of(), { signal: stop.signal });
    stop.abort();
    await expect(last).rejects.toMatchObject(withCode('ERR_ABORTED'));
    await Promise.all(puts);
    expect((await Promise.all(keys.map((key) => store.get(key)))).map(String)).toEqual(keys);
  });

  test('a reader keeps its version through the grace period, and gets ERR_NOT_FOUND after it', async () => {
    const { store } = await newStore(database);
    const old = seededBytes('old', 2 * GROUP + 5);
    await store.put('k', old);
    const reader = await store.open('k');
    await store.put('k', Buffer.from('new'));
    expect(await store.heal()).toMatchObject({ shardsDeleted: 0 });
    expect(await reader.get()).toEqual(old);
    expect(await store.heal({ deleteGraceMs: 0 })).toMatchObject({ shardsDeleted: 27 });
    await expect(reader.get()).rejects.toMatchObject(withCode('ERR_NOT_FOUND'));
  });

  test('each object has a code of its own', async () => {
    const { store, disks } = await newStore(database, { count: 16 });
    const bytes = seededBytes('codes', 50_001);
    const codes = ['lrc-12-2-2', 'hhxor-10-4', 'RS-6-3-4k'];
    for (const code of codes) await store.put(code, bytes, { code });
    for (const disk of disks.slice(0, 3)) rmSync(disk, { recursive: true });
    for (const code of codes) expect(await store.get(code)).toEqual(bytes);
    expect((await store.stat('RS-6-3-4k')).code).toBe('rs-6-3');
  });

  test('a cell size in the name of a code counts, however it is spelled', async () => {
    const { store, disks } = await newStore(database, { count: 1, cellBytes: 16 });
    const sizesWith = async (code) => {
      await store.put('k', seededBytes('cells', STRIPE), { code, groupBytes: 2 ** 20 });
      await store.cleanUp({ deleteGraceMs: 0 });
      return shardFiles(...disks).reduce((sum, path) => sum + statSync(path).size, 0);
    };
    const named = await sizesWith('RS-6-3-64k');
    expect(await sizesWith('rs-6-3-64KiB')).toBe(named);
    expect(await sizesWith('rs-6-3')).toBeGreaterThan(named);
  });

  test('closing stops running calls, frees leases, and refuses new calls', async () => {
    const { store, reopen } = await newStore(database);
    const writer = await store.create('log');
    await writer.write(Buffer.from('synced'));
    await writer.sync();
    await writer.write(Buffer.from('not'));
    const put = store.put('k', new Readable({ read() {} })).catch((error) => error);
    await store.close();
    expect(await put).toMatchObject(withCode('ERR_CLOSED'));
    await expect(writer.close()).rejects.toMatchObject(withCode('ERR_CLOSED'));
    await expect(store.stat('log')).rejects.toMatchObject(withCode('ERR_CLOSED'));
    expect((await (await reopen()).append('log')).length).toBe(6);
  });

  test('streams that fail after a refused call do not end the process', async () => {
    const { store, root } = await newStore(database, { count: 1 });
    await store.close();
    const [input, output] = [createReadStream, createWriteStream].map((open) => open(join(root, 'absent', 'file')));
    const calls = [store.put('k', input), store.getFile('k', output)];
    expect([input.listenerCount('error'), output.listenerCount('error')]).toEqual([1, 1]);
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(withCode('ERR_CLOSED'))));
  });

  test('options of the wrong kind are refused at once', async () => {
    const { store } = await newStore(database, { count: 1 });
    await expect(store.append('k', { create: 'false' })).rejects.toMatchObject(withCode('ERR_INVALID_ARGUMENT'));
    for (const options of [{ onError: 'log' }, { openTarget: {} }, { background: 'always' }]) {
      await expect(createStore(newCatalogLocation(database), options)).rejects.toMatchObject(
        withCode('ERR_INVALID_ARGUMENT'),
      );
    }
  });

  test('a store is made once, and opened only where there is one', async () => {
    const { location } = await newStore(database, { count: 1 });
    await expect(createStore(location)).rejects.toMatchObject(withCode('ERR_EXISTS'));
    await expect(openStore(newCatalogLocation(database))).rejects.toMatchObject(withCode('ERR_NOT_FOUND'));
  });
});
