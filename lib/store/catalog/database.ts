import { hasSystemCode } from '../../base/disk.js';
import { ShardsmithError } from '../../base/errors.js';
import type { Db } from './schema.js';

/** A transaction that may write. `now` is the database's time, in milliseconds. */
export interface Transaction {
  db: Db;
  now: number;
}

/** What differs between SQLite and PostgreSQL. An error that may pass is `ERR_UNAVAILABLE`. */
export interface Database {
  /** For messages. It holds no password. */
  readonly location: string;
  /** The store's directory, if it has one. */
  readonly directory?: string;
  /** Whether a transaction that reports an error may have committed. */
  readonly losesReplies: boolean;
  /** Between tries, while it is busy or away. */
  readonly longestPauseMs: number;
  /** Sees one snapshot. */
  read<T>(work: (db: Db) => Promise<T>): Promise<T>;
  /** Runs alone among all writing transactions on this catalog, in any process. */
  write<T>(work: (transaction: Transaction) => Promise<T>): Promise<T>;
  hasTables(db: Db): Promise<boolean>;
  /** Readies an empty database for the first migration. */
  prepare?(db: Db): Promise<void>;
  close(): Promise<void>;
}

export function loadDependency<T>(name: string, load: () => T): T {
  try {
    return load();
  } catch (cause) {
    const isAbsent = hasSystemCode(cause, 'MODULE_NOT_FOUND');
    const fault = isAbsent ? 'is not installed' : `does not load (${(cause as Error).message})`;
    // Each driver is used through Kysely, which is left out together with it.
    const packages = name === 'kysely' ? name : `${name} kysely`;
    const message = `this store needs the package ${name}, which ${fault}: run "npm install ${packages}"`;
    throw new ShardsmithError('ERR_MISSING_DEPENDENCY', message, { package: name }, { cause });
  }
}

export function loadKysely(): typeof import('kysely') {
  return loadDependency('kysely', () => require('kysely'));
}

export function noStoreAt(location: string): ShardsmithError {
  return new ShardsmithError('ERR_NOT_FOUND', `there is no store at ${location}`, { location });
}
