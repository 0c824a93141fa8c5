import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { decodeFile, repairFile, verifyFile } from '../../lib/index.js';
import { openStore, salvageStore } from '../../lib/store/index.js';
import { seededBytes } from '../support/bytes.js';
import { scratchDirectory } from '../support/files.js';
import { snapshot } from '../support/groups.js';

// Each folder there was written by the release that it is named after. Add folders, and never change one.
const FIXTURES = join(__dirname, '../fixtures');

// The content of each is `seededBytes` of its name.
const SETS = {
  'rs-3-2': 2500,
  'rs-vandermonde-3-2': 1001,
  'rs-legacy-3-2': 1001,
  'hhxor-4-3': 2501,
  'lrc-4-2-2': 1001,
  'xor-2-1': 140_001,
  'rs-1-1': 0,
};
const OBJECTS = { appended: 700, empty: 0, replaced: 300, 'two groups/é': 1500 };

describe.each(readdirSync(FIXTURES))('what release %s stored', (release) => {
  const copyOf = (folder) => {
    const copy = scratchDirectory();
    cpSync(join(FIXTURES, release, folder), copy, { recursive: true });
    return copy;
  };

  async function expectObjects(location) {
    const store = await openStore(location, { background: 'none' });
    onTestFinished(() => store.close());
    expect((await store.list()).objects.map(({ key }) => key)).toEqual(Object.keys(OBJECTS));
    for (const [key, length] of Object.entries(OBJECTS)) expect(await store.get(key)).toEqual(seededBytes(key, length));
    return store;
  }

  test.each(Object.entries(SETS))('the shards of %s verify, decode and are rebuilt', async (name, length) => {
    const [directory, output] = [copyOf('shards'), join(scratchDirectory(), 'output')];
    const stored = snapshot(directory);
    expect((await verifyFile(directory, { name })).status).toBe('healthy');
    rmSync(join(directory, `${name}.00.shard`));
    await decodeFile(directory, output, { name });
    expect(readFileSync(output).equals(seededBytes(name, length))).toBe(true);
    await repairFile(directory, { name });
    expect(snapshot(directory)).toEqual(stored);
  });

  test('the catalog opens, and takes new writes', async () => {
    const store = await expectObjects(copyOf('store'));
    await store.put('new', Buffer.from('new'));
    expect(await store.status()).toMatchObject({ status: 'healthy', objects: 5 });
  });

  test("the catalog can be salvaged from the shards' labels", async () => {
    const location = join(scratchDirectory(), 'salvaged');
    await salvageStore(location, { targets: [join(copyOf('store'), 'shards')] });
    await expectObjects(location);
  });
});
