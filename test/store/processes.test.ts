import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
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
    const ended = once(child, 'close');
    const lines = () => output.split('\n').slice(0, -1);
    const died = ended.then((status) => Promise.reject(new Error(`the writer ended with ${status}: ${output}`)));
    died.catch(() => {});
    const hasPrinted = async (count) => {
      while (lines().length < count) await Promise.race([once(child.stdout, 'data'), died]);
    };
    return { child, ended, lines, hasPrinted };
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
      const { child, hasPrinted, ended, lines } = next;
      const key = `log${kill}`;
      const pieces = Array.from({ length: 30 }, () => ({
        length: random.int(1, 2 * STRIPE),
        isSynced: random.chance(0.3),
      }));
      child.send({ key, pieces });
      // Timed by the writer's progress, so that a slow machine gets as far as a fast one.
      await hasPrinted(1 + Math.min(random.int(0, 2), pieces.filter(({ isSynced }) => isSynced).length));
      if (kill + 1 < KILLS) next = startWriter();
      await setTimeout(random.int(0, 60));
      child.kill('SIGKILL');
      await ended;
      expect(lines().filter((line) => Number.isNaN(Number(line)))).toEqual([]);
      const synced = Number(lines().at(-1));
      const { length } = await store.recoverLease(key);
      expect(length).toBeGreaterThanOrEqual(synced);
      expect((await store.get(key)).equals(BYTES.subarray(0, length))).toBe(true);
      outcomes.withSyncs += synced > 0;
      outcomes.withMore += length > synced;
    }
    expect(Math.min(...Object.values(outcomes))).toBeGreaterThan(0);
    // A write goes on without a target that a busy machine has held up for seconds.
    expect(await store.heal()).toMatchObject({ unrecoverable: [], recovered: [] });
    expect(await store.status()).toMatchObject({ status: 'healthy', objects: KILLS, leases: [] });
  });

  test('a writer that is paused, recovered and resumed gets ERR_LEASE_LOST and changes nothing', async () => {
    const { store, startWriter } = await newScene(database);
    const { child, ended, lines } = startWriter();
    child.send({ key: 'log', pieces: [{ length: 10, isSynced: true }, { length: STRIPE + 5 }] });
    await once(child, 'message'); // Its next group is under way, and it is in no transaction.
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
