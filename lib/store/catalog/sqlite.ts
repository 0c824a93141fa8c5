import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { SqliteDatabase, SqliteStatement } from 'kysely';
import { makeDirectory } from '../../base/disk.js';
import { type ErrorCode, ShardsmithError, withContext } from '../../base/errors.js';
import { BoundedMap } from '../../coder/bounded-map.js';
import { Turns } from '../turns.js';
import { type Database, loadDependency, loadKysely, noStoreAt } from './database.js';
import type { Db, Tables } from './schema.js';

type Driver = typeof import('@photostructure/sqlite');

const CATALOG_FILE = 'catalog.sqlite';
const STATEMENTS_KEPT = 256;
const TRANSACTIONS_IN_A_RUN = 16;

/** By primary result code: https://sqlite.org/rescode.html */
const ERROR_CODES: Record<number, ErrorCode> = {
  5: 'ERR_UNAVAILABLE',
  8: 'ERR_ACCESS_DENIED',
  11: 'ERR_CORRUPT',
  13: 'ERR_NO_SPACE',
  15: 'ERR_UNAVAILABLE',
  26: 'ERR_CORRUPT',
};

export async function openSqlite(location: string, mayCreate: boolean): Promise<Database> {
  const driver = loadDependency<Driver>('@photostructure/sqlite', () => require('@photostructure/sqlite'));
  const { Kysely, SqliteDialect, sql } = loadKysely();
  const directory = resolve(location);
  const path = join(directory, CATALOG_FILE);
  if (mayCreate) await withContext(`cannot create ${directory}`, () => makeDirectory(directory));
  else if (!existsSync(path)) throw noStoreAt(directory);

  const dialect = new SqliteDialect({ database: async () => connect(driver, path) });
  const kysely = new Kysely<Tables>({ dialect });
  // Kysely's own queue wakes every waiter at every turn.
  const turns = new Turns(1);
  let transactions = 0;
  const transact = <T>(begin: string, work: (db: Db) => Promise<T>) =>
    turns
      .take(async () => {
        // The driver is synchronous, so a run of transactions would starve timers, and with them lease renewals.
        if (++transactions % TRANSACTIONS_IN_A_RUN === 0) await setImmediate();
        return kysely.connection().execute((db) => inTransaction(db, begin, work));
      })
      .catch((error) => Promise.reject(typed(error, path)));

  return {
    location: directory,
    directory,
    losesReplies: false,
    // The lock has no queue, so a process that asks seldom would starve behind a busy one.
    longestPauseMs: 25,
    read: (work) => transact('begin', work),
    // A plain `begin` could not wait for the lock once it had read.
    write: (work) =>
      transact('begin immediate', async (db) => {
        const { rows } = await sql<{ now: number }>`select round(unixepoch('subsec') * 1000) as now`.execute(db);
        return work({ db, now: rows[0]!.now });
      }),
    hasTables: async (db) => (await sql`select 1 from sqlite_schema limit 1`.execute(db)).rows.length > 0,
    close: () => kysely.destroy(),
  };
}

async function inTransaction<T>(db: Db, begin: string, work: (db: Db) => Promise<T>): Promise<T> {
  const run = (statement: string) => db.executeQuery(loadKysely().CompiledQuery.raw(statement));
  await run(begin);
  try {
    const result = await work(db);
    await run('commit');
    return result;
  } catch (error) {
    await run('rollback').catch(() => {}); // Some errors have rolled it back already.
    throw error;
  }
}

/** There is no busy timeout: it would stop the event loop, and with it a holder of the lock in this process. */
function connect({ DatabaseSync }: Driver, path: string): SqliteDatabase {
  const database = new DatabaseSync(path);
  try {
    database.exec('pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on');
  } catch (error) {
    database.close();
    throw error;
  }
  let statements = new BoundedMap<string, SqliteStatement>(STATEMENTS_KEPT);
  const prepare = (text: string): SqliteStatement => {
    const statement = database.prepare(text);
    return {
      reader: statement.columns().length > 0,
      all: (parameters) => statement.all(...parameters),
      run: (parameters) => statement.run(...parameters),
      iterate: (parameters) => statement.iterate(...parameters),
    };
  };
  return {
    prepare: (text) => statements.get(text) ?? statements.remember(text, prepare(text)),
    close() {
      // The driver lets go of the files only once its statements are collected, and until then leaves the log as it is.
      statements = new BoundedMap(0);
      try {
        database.exec('pragma wal_checkpoint(passive)');
      } finally {
        database.close();
      }
    },
  };
}

function typed(error: Error & { errcode?: number }, path: string): ShardsmithError {
  if (error instanceof ShardsmithError) return error;
  const code = ERROR_CODES[(error.errcode ?? 0) & 0xff] ?? 'ERR_IO';
  return new ShardsmithError(code, `cannot use the catalog ${path}: ${error.message}`, {}, { cause: error });
}
