import { once } from 'node:events';
import { mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createStore, openStore } from '../../lib/store/index.js';
import { seededBytes } from '../support/bytes.js';
import { startCli } from '../support/cli.js';
import { scratchDirectory } from '../support/files.js';
import { seededRandom } from '../support/random.js';
import { newCatalogLocation, onEachDatabase, POSTGRES, shardFiles, withCode } from '../support/stores.js';

const SECRET = 'a secret that only this test and its nodes know';
const PATIENTLY = { timeout: 120_000, interval: 500 };

async function newCluster(database, options) {
  const [root, location] = [scratchDirectory(), newCatalogLocation(database)];
  const settings = { cellBytes: 4096, background: 'none', targetOptions: { secret: SECRET } };
  const store = await createStore(location, { ...settings, ...options });
  onTestFinished(() => store.close());
  const launch = (name, ...flags) => {
    const directory = join(root, name);
    const node = startCli(['serve', directory, '--port', '0', '--store', location, ...flags], {
      env: { SHARDSMITH_SECRET: SECRET },
    });
    const kill = () => {
      node.child.kill('SIGKILL');
      return node.finished;
    };
    onTestFinished(kill);
    return { ...node, directory, kill };
  };
  const startNode = async (name, ...flags) => {
    const node = launch(name, ...flags);
    const failed = node.finished.then(({ stderr }) => Promise.reject(new Error(stderr)));
    await Promise.race([once(node.child.stdout, 'data'), failed]);
    return node;
  };
  return { store, location, launch, startNode };
}

test.skipIf(!POSTGRES)(
  'twelve nodes under load lose three, and return to full redundancy by themselves',
  { timeout: 300_000 },
  async () => {
    const { store, startNode } = await newCluster('postgres', {
      heartbeatMs: 1000,
      targetGraceMs: 3000,
      claimMs: 5000,
      deleteGraceMs: 2000,
    });
    const nodes = await Promise.all(
      Array.from({ length: 12 }, (_, i) => startNode(`node${i}`, '--domain', `rack${i % 4}`)),
    );
    const random = seededRandom('cluster');
    const objects = new Map();
    const put = async (key) => {
      const bytes = seededBytes(key, random.int(1, 100_000));
      await store.put(key, bytes);
      objects.set(key, bytes);
    };
    const check = async (key) => expect((await store.get(key)).equals(objects.get(key))).toBe(true);
    for (let i = 0; i < 20; i++) await put(`early${i}`);
    expect((await store.status()).tolerance).toEqual({ shards: 3, targets: 3, domains: 1 });

    let isLoaded = true;
    let reads = 0;
    const load = async (pauseMs, work) => {
      for (let i = 0; isLoaded; i++) await work(i).then(() => new Promise((resolve) => setTimeout(resolve, pauseMs)));
    };
    const loads = Promise.all([
      load(200, (i) => put(`late${i}`)),
      load(10, () => check(random.pick([...objects.keys()])).then(() => reads++)),
    ]);
    const failThree = async () => {
      await vi.waitUntil(() => reads > 10, PATIENTLY);
      await Promise.all(nodes.slice(0, 3).map((node) => node.kill()));
      expect((await store.status()).tolerance.shards).toBeLessThan(3);
      await vi.waitUntil(async () => (await store.status()).tolerance.targets === 3, PATIENTLY);
    };
    await Promise.all([
      loads,
      failThree().finally(() => {
        isLoaded = false;
      }),
    ]);
    await expect.poll(() => store.status(), PATIENTLY).toMatchObject({ degradedGroups: 0, unrecoverable: [] });

    // They come back at new addresses, as the same targets. Their old shards go, and the groups spread out again.
    const stale = shardFiles(nodes[0].directory);
    await Promise.all([0, 1, 2].map((i) => startNode(`node${i}`)));
    await vi.waitUntil(() => !shardFiles(nodes[0].directory).some((path) => stale.includes(path)), PATIENTLY);
    await expect
      .poll(() => store.status(), PATIENTLY)
      .toMatchObject({ status: 'healthy', jobs: 0, tolerance: { targets: 3, domains: 1 } });
    expect((await store.status()).targets).toHaveLength(12);
    await Promise.all(nodes.slice(3, 6).map((node) => node.kill()));
    for (const key of objects.keys()) await check(key);
  },
);

onEachDatabase((database) => {
  test('a node joins, leaves cleanly, and does not join again on an empty mount point', async () => {
    const { store, location, launch, startNode } = await newCluster(database, {});
    const node = await startNode('disk', '--type', 'ssd');
    const joined = (await store.status()).targets.find(({ location }) => location.startsWith('http://127.0.0.1:'));
    expect(joined).toMatchObject({ condition: 'up', type: 'ssd', freeBytes: expect.any(Number) });
    await store.put('k', Buffer.from('on the node'), { storageType: 'ssd' });
    const stranger = await openStore(location, { background: 'none', targetOptions: { secret: `not ${SECRET}` } });
    await expect(stranger.get('k').finally(() => stranger.close())).rejects.toMatchObject(
      withCode('ERR_ACCESS_DENIED'),
    );
    const impostor = await launch('other', '--url', joined.location).finished;
    expect(impostor).toMatchObject({ code: 4, stderr: expect.stringContaining('is another node') });
    node.child.kill('SIGTERM');
    expect((await node.finished).code).toBe(0);

    renameSync(node.directory, `${node.directory}.unmounted`);
    mkdirSync(node.directory);
    expect(await launch('disk').finished).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('ERR_WRONG_TARGET'),
    });
    renameSync(`${node.directory}.unmounted`, node.directory);
    await startNode('disk');
    expect(String(await store.get('k'))).toBe('on the node');
  });
});
