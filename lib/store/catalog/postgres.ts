import { Socket } from 'node:net';
import { type ErrorCode, invalidArgument, ShardsmithError } from '../../base/errors.js';
import { type Database, loadDependency, loadKysely } from './database.js';
import type { Tables } from './schema.js';

type Driver = typeof import('pg');

const DEFAULT_SCHEMA = 'shardsmith';
const MOST_CONNECTIONS = 4;
/** A client that stalls in a transaction holds up all writers, so the server ends it after this long. */
const STALL_LIMIT_MS = 10_000;

/** By SQLSTATE: https://www.postgresql.org/docs/current/errcodes-appendix.html */
const ERROR_CODES: [RegExp, ErrorCode][] = [
  [/^(08|40|57|53300|25P03|55P03)/, 'ERR_UNAVAILABLE'],
  [/^(28|42501|25006)/, 'ERR_ACCESS_DENIED'],
  [/^3D000/, 'ERR_NOT_FOUND'],
  [/^53100/, 'ERR_NO_SPACE'],
];

export function openPostgres(url: string, timeoutMs: number): Database {
  const pg = loadDependency<Driver>('pg', () => require('pg'));
  const { Kysely, PostgresDialect, sql } = loadKysely();
  const schema = new URLSearchParams(url.split('?')[1]).get('schema') ?? DEFAULT_SCHEMA;
  const location = describe(pg, url, schema);
  const kysely = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: createPool(pg, url, timeoutMs) }) });
  const transaction = () => kysely.withSchema(schema).transaction();
  const rethrow = (error: Error) => Promise.reject(typed(pg, error, location));

  // The subquery makes sure that the time is taken once the lock is held.
  const takeTurn = sql<{ now: number }>`
    select (extract(epoch from clock_timestamp()) * 1000)::bigint as now,
      set_config('idle_in_transaction_session_timeout', ${String(STALL_LIMIT_MS)}, true),
      case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'on', true) end
    from (select pg_advisory_xact_lock(hashtext('shardsmith'), hashtext(${schema})) offset 0) as turn`;

  return {
    location,
    losesReplies: true,
    longestPauseMs: 250,
    read: (work) =>
      transaction().setIsolationLevel('repeatable read').setAccessMode('read only').execute(work).catch(rethrow),
    write: (work) =>
      transaction()
        .setIsolationLevel('read committed')
        .execute(async (db) => work({ db, now: (await takeTurn.execute(db)).rows[0]!.now }))
        .catch(rethrow),
    async hasTables(db) {
      const found = sql`select 1 from pg_tables where schemaname = ${schema} and tablename = 'settings'`;
      return (await found.execute(db)).rows.length > 0;
    },
    async prepare(db) {
      // `if not exists` would need the right to create one even where it exists.
      const { rows } = await sql`select 1 from pg_namespace where nspname = ${schema}`.execute(db);
      if (rows.length === 0) await db.schema.createSchema(schema).execute();
    },
    close: () => kysely.destroy(),
  };
}

function createPool(pg: Driver, connectionString: string, timeoutMs: number) {
  const types = new pg.TypeOverrides();
  for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);
  const pool = new pg.Pool({
    connectionString,
    types,
    max: MOST_CONNECTIONS,
    connectionTimeoutMillis: timeoutMs,
    // `query_timeout` would give a connection back to the pool while it still waits for its answer.
    stream() {
      const socket = new Socket();
      return socket.setTimeout(timeoutMs, () => socket.destroy(new Error(`no answer within ${timeoutMs} ms`)));
    },
    keepAlive: true,
    allowExitOnIdle: true,
    fallback_application_name: 'shardsmith',
  });
  // A broken connection fails its next query. Unheard, its event would end the process.
  return pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
}

/** The URL without its user, password and settings. */
function describe(pg: Driver, connectionString: string, schema: string): string {
  const malformed = (reason: string) =>
    new ShardsmithError('ERR_INVALID_ARGUMENT', `cannot use the postgres:// URL: ${reason}`, { argument: 'location' });
  const advice = 'it is malformed (percent-encode any / ? # or @ in the password)';
  // With such a character, part of the password would be taken for the host or the database.
  if (/^[^/]+\/\/[^/?#@]*[/?#][^=]*@/.test(connectionString)) throw malformed(advice);
  if (!/^[a-z_][a-z0-9_]{0,62}$/.test(schema)) throw invalidArgument('schema', 'a lower-case SQL name', schema);
  try {
    const { host, port, database = '' } = new pg.Client({ connectionString });
    return `postgres://${host}:${port}/${database}${schema === DEFAULT_SCHEMA ? '' : `?schema=${schema}`}`;
  } catch (error) {
    throw malformed((error as NodeJS.ErrnoException).syscall ? (error as Error).message : advice);
  }
}

function typed(pg: Driver, error: Error, location: string): ShardsmithError {
  if (error instanceof ShardsmithError) return error;
  const state = (error as NodeJS.ErrnoException).code ?? '';
  // What does not come from the server comes from the connection.
  const code =
    error instanceof pg.DatabaseError
      ? (ERROR_CODES.find(([states]) => states.test(state))?.[1] ?? 'ERR_IO')
      : 'ERR_UNAVAILABLE';
  const message = `cannot use the catalog at ${location}: ${error.message || state}`;
  return new ShardsmithError(code, message, { systemCode: state }, { cause: error });
}
