import { join } from 'node:path';
import { checkText } from '../base/arguments.js';
import { systemClock } from '../base/clock.js';
import { invalidArgument, ShardsmithError } from '../base/errors.js';
import { coderOf, describeGroup } from '../stripe/group.js';
import { Catalog, catalogTimeoutMs, newToken } from './catalog/catalog.js';
import { type Database, noStoreAt, type Transaction } from './catalog/database.js';
import { queueJobs, SURVEY_JOB } from './catalog/jobs.js';
import { openPostgres } from './catalog/postgres.js';
import { type Db, MIGRATIONS } from './catalog/schema.js';
import { migrate, readSetting, writeSetting } from './catalog/settings.js';
import { openSqlite } from './catalog/sqlite.js';
import {
  checkBackground,
  DEFAULT_LIMITS,
  type PolicyOptions,
  resolveLimits,
  resolvePolicy,
  type Settings,
  type StoreOptions,
} from './options.js';
import { Store } from './store.js';
import { deleteMarker, type Inspection, type Marker, writeMarker } from './targets/identity.js';
import {
  approach,
  type Candidate,
  newMarker,
  newTargetRow,
  type TargetSpec,
  toCandidate,
  wrongTarget,
} from './targets/membership.js';
import { TargetPool } from './targets/pool.js';

/** A new store's targets, policy and limits. */
export interface CreateStoreOptions extends StoreOptions, PolicyOptions {
  /** Default: the folder `shards` in the store's directory; with PostgreSQL none, until nodes register. */
  targets?: readonly (string | TargetSpec)[];
}

/** A target, with the identity that it has or is to get. */
export type Member = Candidate & { marker: Marker };

/** Makes a store in a directory, with a SQLite catalog, or in the database at a `postgres://` URL. */
export async function createStore(location: string, options: CreateStoreOptions = {}): Promise<Store> {
  checkStoreOptions(options);
  resolvePolicy({}, options);
  return withDatabase(location, 'create', options, (database) => createStoreIn(database, options));
}

/** Opens the store in a directory, or at a `postgres://` URL. An older catalog is migrated. */
export async function openStore(location: string, options: StoreOptions = {}): Promise<Store> {
  checkStoreOptions(options);
  return withDatabase(location, 'open', options, (database) => openStoreIn(database, options));
}

export async function createStoreIn(database: Database, options: CreateStoreOptions): Promise<Store> {
  const catalog = new Catalog(database, options);
  const { code, cellBytes } = resolvePolicy({}, options);
  const policy = { code, cellBytes, groupBytes: options.groupBytes, storageType: options.storageType };
  const settings = { id: newToken(), policy, limits: resolveLimits(DEFAULT_LIMITS, options) };
  await catalog.read((db) => refuseExisting(database, db), options.signal);
  const candidates = await candidatesOf(database, options);
  await checkBlank(candidates, options);
  // The identities go first, so that the store comes into being in one commit, with all of its targets.
  const members = candidates.map((candidate) => ({ ...candidate, marker: newMarker(settings, candidate) }));
  let mayHaveCommitted = false;
  try {
    for (const { target, marker } of members) await writeMarker(target, marker, options);
    const pool = poolOf(database, options);
    const inspections = await Promise.all(
      members.map(({ marker: { id }, location }) => pool.inspect({ id, location }, options.signal)),
    );
    await catalog.write(async (transaction) => {
      await initialize(database, transaction, settings, members, inspections);
      mayHaveCommitted = true;
    }, options.signal);
  } catch (error) {
    const wait = { ...options, signal: undefined };
    if (!mayHaveCommitted)
      await Promise.allSettled(members.map(({ target, marker }) => deleteMarker(target, marker, wait)));
    throw error;
  }
  return new Store(catalog, settings, options);
}

export async function openStoreIn(database: Database, options: StoreOptions): Promise<Store> {
  const catalog = new Catalog(database, options);
  const readVersion = async (db: Db) => {
    if (!(await database.hasTables(db))) throw noStoreAt(database.location);
    return (await readSetting<number>(db, 'schema'))!;
  };
  if ((await catalog.read(readVersion, options.signal)) !== MIGRATIONS.length) {
    await catalog.write(async ({ db }) => migrate(db, await readVersion(db)), options.signal);
  }
  return new Store(catalog, (await catalog.read((db) => readSetting<Settings>(db, 'store'), options.signal))!, options);
}

export function checkStoreOptions(options: StoreOptions): void {
  resolveLimits(DEFAULT_LIMITS, options);
  coderOf(describeGroup({}), options);
  checkBackground(options);
  for (const name of ['onError', 'openTarget'] as const) {
    if (options[name] !== undefined && typeof options[name] !== 'function')
      throw invalidArgument(name, 'a function', options[name]);
  }
}

/** Connects, and disconnects again if `work` fails. */
export async function withDatabase<T>(
  location: string,
  purpose: 'create' | 'open',
  options: StoreOptions,
  work: (database: Database) => Promise<T>,
): Promise<T> {
  const isPostgres = /^postgres(ql)?:\/\//i.test(checkText('location', location).trim());
  // Taken for a directory, another way to name a database would show its password in messages and on the disk.
  if (!isPostgres && /:\/\/|^\s*postgres(ql)?:|\bpassword\s*=/i.test(location)) {
    const message = 'location must be a directory or a postgres:// URL, and this is some other address';
    throw new ShardsmithError('ERR_INVALID_ARGUMENT', message, { argument: 'location' });
  }
  const database = isPostgres
    ? openPostgres(location.trim(), catalogTimeoutMs(options))
    : await openSqlite(location, purpose === 'create');
  try {
    // A server that cannot be reached at the start is more likely a wrong URL than an outage, so it gets one try.
    if (isPostgres) await database.read(async () => {});
    return await work(database);
  } catch (error) {
    await database.close();
    throw error;
  }
}

export async function refuseExisting(database: Database, db: Db): Promise<void> {
  const { location } = database;
  if (await database.hasTables(db))
    throw new ShardsmithError('ERR_EXISTS', `there is a store at ${location} already`, { location });
}

export async function initialize(
  database: Database,
  { db, now }: Transaction,
  settings: Settings,
  members: readonly Member[],
  inspections: readonly Inspection[] = [],
): Promise<void> {
  await refuseExisting(database, db);
  await database.prepare?.(db);
  await migrate(db, 0);
  await writeSetting(db, 'store', settings);
  await queueJobs(db, [SURVEY_JOB]);
  for (const [i, member] of members.entries()) {
    const row = { ...newTargetRow(member.marker, member, now), free_bytes: inspections[i]?.freeBytes ?? null };
    await db.insertInto('targets').values(row).execute();
  }
}

function poolOf({ directory }: Database, options: StoreOptions): TargetPool {
  return new TargetPool(directory, { ...options, clock: options.clock ?? systemClock });
}

export function candidatesOf(database: Database, options: CreateStoreOptions): Promise<Candidate[]> {
  const { directory } = database;
  const { targets = [] } = options;
  if (!Array.isArray(targets)) throw invalidArgument('targets', 'a list of targets', targets);
  const pool = poolOf(database, options);
  const specs = targets.length === 0 && directory ? [join(directory, 'shards')] : targets;
  return Promise.all(specs.map((spec) => toCandidate(pool, spec)));
}

/** Before anything is written, so that a mistake in the list leaves no half of a store. */
async function checkBlank(candidates: readonly Candidate[], options: StoreOptions): Promise<void> {
  const seen = new Map<string, string>();
  for (const candidate of candidates) {
    const { marker, place } = await approach(candidate, options);
    if (marker) throw wrongTarget(candidate, 'belongs to a store already: if its catalog is lost, salvage that');
    const twin = seen.get(place);
    if (twin)
      throw invalidArgument('targets', `different places, but ${twin} is named twice`, candidate.target.location);
    seen.set(place, candidate.target.location);
  }
}
