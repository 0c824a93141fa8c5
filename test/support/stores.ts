import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, onTestFinished } from 'vitest';
import { createStore, openStore } from '../../lib/store/index.js';
import { withDatabase } from '../../lib/store/open.js';
import { scratchDirectory } from './files.js';

/** Set by `.ci/postgres`. */
export const POSTGRES = process.env.SHARDSMITH_TEST_POSTGRES;

/** Small enough that a few kilobytes span stripes and groups. */
export const SMALL = { cellBytes: 1024, groupBytes: 4 * 6 * 1024 };
export const STRIPE = 6 * 1024;

export function newCatalogLocation(database) {
  if (database === 'sqlite') return join(scratchDirectory(), 'store');
  return `${POSTGRES}${POSTGRES.includes('?') ? '&' : '?'}schema=test_${randomUUID().replaceAll('-', '')}`;
}

/** Declares the tests once for each database. Without a server, those for PostgreSQL show as skipped. */
export function onEachDatabase(declare) {
  describe('sqlite', () => declare('sqlite'));
  describe.skipIf(!POSTGRES)('postgres', () => declare('postgres'));
}

/** A store on `count` directories, which lasts until the current test ends. */
export async function newStore(database, { count = 9, describeTarget = (_index) => ({}), ...options } = {}) {
  const root = scratchDirectory();
  const location = newCatalogLocation(database);
  const disks = Array.from({ length: count }, (_, i) => join(root, `disk${String(i).padStart(2, '0')}`));
  const targets = disks.map((disk, i) => ({ location: disk, ...describeTarget(i) }));
  const closeLater = (store) => {
    onTestFinished(() => store.close());
    return store;
  };
  const store = closeLater(await createStore(location, { targets, background: 'none', ...SMALL, ...options }));
  const reopen = async (more = {}) => closeLater(await openStore(location, { background: 'none', ...more }));
  return { store, location, root, disks, reopen };
}

/** A connection of its own to a store's catalog. */
export async function databaseAt(location) {
  const database = await withDatabase(location, 'open', {}, async (opened) => opened);
  onTestFinished(() => database.close());
  return database;
}

/** A clock whose timers go off only when `fire` names their delay. Without that, its process might as well be paused. */
export function manualClock() {
  const timers = new Set();
  const schedule = (delayMs, callback) => {
    const timer = { delayMs, callback };
    timers.add(timer);
    return () => timers.delete(timer);
  };
  const fire = (delayMs) => {
    for (const timer of [...timers]) if (timer.delayMs === delayMs && timers.delete(timer)) timer.callback();
  };
  return { clock: { now: () => performance.now(), schedule }, fire };
}

export function shardFiles(...disks) {
  return disks.flatMap((disk) =>
    readdirSync(disk)
      .filter((name) => name.endsWith('.shard'))
      .map((name) => join(disk, name)),
  );
}

/** The files of one shard index, over all groups. */
export function filesOfShard(disks, index) {
  return shardFiles(...disks).filter((path) => path.endsWith(`.${String(index).padStart(2, '0')}.shard`));
}

/** Flips a bit in a file, by default in its middle. */
export function corrupt(path, fraction = 0.5) {
  const bytes = readFileSync(path);
  bytes[Math.floor(bytes.length * fraction)] ^= 1;
  writeFileSync(path, bytes);
}

export const withCode = (code) => ({ name: 'ShardsmithError', code });
