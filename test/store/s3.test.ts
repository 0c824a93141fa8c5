import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openTarget } from '../../lib/index.js';
import { createStore, openStore, salvageStore } from '../../lib/store/index.js';
import { listNames } from '../../lib/stripe/target-calls.js';
import { seededBytes } from '../support/bytes.js';
import { newBucket, S3_ENDPOINT, S3_KEYS } from '../support/s3.js';
import { newCatalogLocation, withCode } from '../support/stores.js';

const MiB = 1024 * 1024;
/** Enough for each shard of `rs-2-2` to go up in parts. */
const LARGE = seededBytes('s3', 36 * MiB + 5);
const SMALL = LARGE.subarray(0, 1000);

async function newS3Store() {
  const { url, options: targetOptions } = await newBucket();
  const urls = ['a', 'b', 'c é', 'c é/d'].map((prefix) => `${url}/${prefix}`);
  const location = newCatalogLocation('sqlite');
  const options = { background: 'none', targetOptions };
  const store = await createStore(location, { ...options, code: 'rs-2-2', targets: urls });
  onTestFinished(() => store.close());
  const targets = await Promise.all(urls.map((address) => openTarget(address, targetOptions)));
  const shardsOn = async (target) => (await listNames(target, undefined, {})).filter((name) => name.endsWith('.shard'));
  return { store, location, options, urls, targets, shardsOn };
}

describe.skipIf(!S3_ENDPOINT)('a store over S3', () => {
  test('objects are stored, healed, salvaged and freed', async () => {
    const { store, options, urls, targets, shardsOn } = await newS3Store();
    const objects = { large: LARGE, small: SMALL, empty: Buffer.of() };
    for (const [key, bytes] of Object.entries(objects)) await store.put(key, bytes);
    for (const target of targets.slice(0, 2)) for (const name of await shardsOn(target)) await target.delete(name);
    expect(await store.status()).toMatchObject({ status: 'damaged', tolerance: { shards: 0 } });
    const range = await store.get('large', { offset: 3 * MiB - 1, length: 2 * MiB });
    expect(range.equals(LARGE.subarray(3 * MiB - 1, 5 * MiB - 1))).toBe(true);
    expect(await store.heal()).toMatchObject({ shardsRebuilt: 6, degraded: [], errors: [] });
    expect(await store.scrub()).toMatchObject({ status: 'healthy' });
    await store.close();

    const location = newCatalogLocation('sqlite');
    expect(await salvageStore(location, { ...options, targets: urls })).toMatchObject({ objects: 3, gaps: [] });
    const salvaged = await openStore(location, options);
    onTestFinished(() => salvaged.close());
    for (const [key, bytes] of Object.entries(objects)) {
      expect((await salvaged.get(key)).equals(bytes)).toBe(true);
      await salvaged.delete(key);
    }
    await salvaged.cleanUp({ deleteGraceMs: 0 });
    expect((await Promise.all(targets.map(shardsOn))).flat()).toEqual([]);
  });

  test('recovery keeps the synced bytes, and counts unfinished uploads as missing', async () => {
    const { store } = await newS3Store();
    const writer = await store.create('log');
    await writer.write(SMALL);
    await writer.sync();
    await writer.write(LARGE.subarray(0, 5 * MiB));
    expect(await store.recoverLease('log')).toEqual({ length: SMALL.length });
    await expect(writer.close()).rejects.toMatchObject(withCode('ERR_LEASE_LOST'));
    expect(await store.get('log')).toEqual(SMALL);
    expect(await store.heal({ deleteGraceMs: 0 })).toMatchObject({ shardsRebuilt: 0, errors: [] });
    expect(await store.status()).toMatchObject({ status: 'healthy', deadBytes: 0 });
  });

  test('wrong keys are no loss of data, and are not shown', async () => {
    const { store, location, options } = await newS3Store();
    await store.put('k', SMALL);
    const s3 = { ...options.targetOptions.s3, credentials: { ...S3_KEYS, secretAccessKey: 'hunter2' } };
    const stranger = await openStore(location, { ...options, targetOptions: { s3 } });
    onTestFinished(() => stranger.close());
    const error = await stranger.get('k').catch((thrown) => thrown);
    expect(error).toMatchObject(withCode('ERR_ACCESS_DENIED'));
    expect(inspect([error, await stranger.heal()], { depth: 9 })).not.toContain('hunter2');
    expect(await store.status()).toMatchObject({ status: 'healthy' });
  });
});
