import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { seededBytes } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';
import { newStore, onEachDatabase, STRIPE } from '../support/stores.js';

const BYTES = seededBytes('processes', 400_000);
/** On each database. */
const KILLS = 200;

async function newScene(database) {
  const { store, location, root } = await newStore(database, { count: 5, code: 'rs-3-2' });
  const file = join(root, 'input');
  writeFileSync(file, BYTES);
  const startWriter = () => {
    const child = fork(join(__dirname, '../support/log-writer.cjs'), [location, file], {
      stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
      execArgv: [],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    let output = '';
    child.stdout.on('data', (chunk) => {
      output += chunk;
    });
    return {
      child,
      hasLease: once(child.stdout, 'data'),
      ended: once(child, 'close'),
      lines: () => output.trim().split('\n'),
    };
  };
  return { store, startWriter };
}

onEachDatabase((database) => {
  test(`a writer is killed at a random moment, ${KILLS} times`, { timeout: 900_000 }, async () => {
    const { store, startWriter } = await newScene(database);
    const random = seededRandom(database);
    const outcomes = { withSyncs: 0, withMore: 0 };
    let next = startWriter();
    for (let kill = 0; kill < KILLS; kill++) {
      const { child, hasLease, ended, lines } = next;
      const key = `log${kill}`;
      const pieces = Array.from({ length: 30 }, () => ({
        length: random.int(1, 2 * STRIPE),
        isSynced: random.chance(0.3),
      }));
      child.send({ key, pieces });
      await hasLease;
      if (kill + 1 < KILLS) next = startWriter();
      await setTimeout(random.int(0, 150));
      child.kill('SIGKILL');
      await ended;
      const synced = Number(lines().at(-1));
      const { length } = await store.recoverLease(key);
      expect(length).toBeGreaterThanOrEqual(synced);
      expect((await store.get(key)).equals(BYTES.subarray(0, length))).toBe(true);
      outcomes.withSyncs += synced > 0;
      outcomes.withMore += length > synced;
    }
    expect(Math.min(...Object.values(outcomes))).toBeGreaterThan(0);
    expect(await store.status()).toMatchObject({ status: 'healthy', objects: KILLS, leases: [] });
  });

  test('a writer that is paused, recovered and resumed gets ERR_LEASE_LOST and changes nothing', async () => {
    const { store, startWriter } = await newScene(database);
    const { child, ended, lines } = startWriter();
    child.send({ key: 'log', pieces: [{ length: 10, isSynced: true }, { length: STRIPE + 5 }] });
    await vi.waitUntil(async () => lines().length === 2, { timeout: 30_000 });
    await setTimeout(500); // For its next group to be under way.
    child.kill('SIGSTOP');
    const { length } = await store.recoverLease('log');
    const heir = await store.append('log');
    await heir.write(Buffer.from('from the heir'));
    await heir.close();
    const before = await store.stat('log');
    child.kill('SIGCONT');
    child.send('go on');
    await ended;
    expect(lines()).toEqual(['0', '10', 'ERR_LEASE_LOST']);
    expect(await store.stat('log')).toEqual(before);
    await store.heal({ deleteGraceMs: 0 });
    expect(await store.get('log')).toEqual(Buffer.concat([BYTES.subarray(0, length), Buffer.from('from the heir')]));
    expect(await store.scrub()).toMatchObject({ status: 'healthy' });
  });
});
