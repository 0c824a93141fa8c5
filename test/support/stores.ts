import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, onTestFinished } from 'vitest';
import { createStore, openStore } from '../../lib/store/index.js';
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

/** Flips a bit in the middle of a file. */
export function corrupt(path) {
  const bytes = readFileSync(path);
  bytes[bytes.length >> 1] ^= 1;
  writeFileSync(path, bytes);
}

export const withCode = (code) => ({ name: 'ShardsmithError', code });
