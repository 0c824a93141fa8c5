// Starts seven storage nodes on this machine, kills one, and watches the rest heal: npm run example:cluster
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { createStore } from 'shardsmith/store';

const NODES = 7;
const command = join(createRequire(import.meta.url).resolve('shardsmith'), '../cli/main.js');
const root = mkdtempSync(join(tmpdir(), 'shardsmith-cluster-'));
const catalog = join(root, 'catalog'); // Across machines, this would be a postgres:// URL.
process.env.SHARDSMITH_SECRET = randomBytes(32).toString('hex');

// A real cluster waits ten minutes for a silent node.
const store = await createStore(catalog, { code: 'rs-4-2', targets: [], heartbeatMs: 500, targetGraceMs: 2000 });

const nodes = Array.from({ length: NODES }, (_, i) => {
  const flags = ['--port', '0', '--store', catalog, '--domain', `rack${i}`];
  const child = spawn(process.execPath, [command, 'serve', join(root, `disk${i}`), ...flags], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const url = Promise.race([once(child.stdout, 'data'), exited]).then(([printed]) => new URL(printed).origin);
  return { child, exited, url };
});

async function report(when: string): Promise<number> {
  const { degradedGroups, groups, tolerance } = await store.status();
  console.log(`${when}: ${degradedGroups} of ${groups} groups lack a shard; nodes to spare: ${tolerance.targets}`);
  return degradedGroups;
}

try {
  console.log(`Nodes: ${(await Promise.all(nodes.map(({ url }) => url))).join(' ')}`);
  const objects = Array.from({ length: 20 }, (_, i) => ({ key: `photos/${i}.jpg`, bytes: randomBytes(500_000) }));
  const readAll = async () => {
    for (const { key, bytes } of objects) assert.ok(bytes.equals(await store.get(key)));
    console.log('Every object reads back whole.');
  };
  for (const { key, bytes } of objects) await store.put(key, bytes);
  await report('Stored');

  nodes[0]!.child.kill('SIGKILL');
  await nodes[0]!.exited;
  await report('Killed a node');
  await readAll();

  // This process only watches: the nodes notice the loss and share the work.
  for (let seconds = 0; (await report('Waiting')) > 0; seconds++) {
    assert.ok(seconds < 90, 'the cluster did not heal');
    await setTimeout(1000);
  }
  console.log('Healed.');
  await readAll();
} finally {
  await store.close();
  for (const { child } of nodes) child.kill();
  await Promise.all(nodes.map(({ exited }) => exited));
  rmSync(root, { recursive: true });
}
