import { hostname } from 'node:os';
import { checkOptions, checkText } from '../../base/arguments.js';
import type { WaitOptions } from '../../base/clock.js';
import { makeDirectory } from '../../base/disk.js';
import { invalidArgument, ShardsmithError, withContext } from '../../base/errors.js';
import { identityOf } from '../../stripe/target-calls.js';
import { DirectoryTarget } from '../../targets/directory.js';
import type { Target } from '../../targets/target.js';
import { newToken } from '../catalog/catalog.js';
import type { Transaction } from '../catalog/database.js';
import { queueJobs, SURVEY_JOB } from '../catalog/jobs.js';
import { type Db, STORAGE_TYPES, type StorageType, type TargetRow } from '../catalog/schema.js';
import type { Context } from '../context.js';
import { checkChoice, type Settings } from '../options.js';
import { type Marker, readMarker, writeMarker } from './identity.js';
import type { TargetPool } from './pool.js';
import { selectTargets } from './topology.js';

/** A target, and where it stands among the others. */
export interface TargetSpec {
  /** A directory, an `http(s)://` storage node, or `s3://bucket/prefix`. */
  location: string;
  /** What it fails together with, such as a host or a rack. Default: nothing else. */
  domain?: string;
  /** Default: `disk`. */
  type?: StorageType;
}

/** A target of a store. */
export interface TargetInfo {
  id: string;
  location: string;
  domain: string | null;
  type: StorageType;
  state: TargetRow['state'];
}

export interface Candidate extends TargetSpec {
  target: Target;
  home?: string;
}

export async function toCandidate(pool: TargetPool, spec: string | TargetSpec): Promise<Candidate> {
  const {
    location: given,
    domain,
    type,
  } = typeof spec === 'string' ? ({ location: spec } as TargetSpec) : checkOptions(spec);
  if (typeof spec === 'object' && 'create' in spec) {
    throw invalidArgument('target', 'a location (the option openTarget maps locations to Targets of your own)', given);
  }
  if (domain !== undefined && !/^\P{Cc}{1,255}$/u.test(checkText('domain', domain))) {
    throw invalidArgument('domain', 'up to 255 printable characters', domain);
  }
  const location = await pool.normalize(given);
  const checkedType = type === undefined ? undefined : checkChoice('type', type, STORAGE_TYPES);
  return { location, domain, type: checkedType, target: await pool.open(location) };
}

/** Makes a directory that is absent. Returns what the target says it is, and what tells it from all other places. */
export async function approach({ target }: Candidate, wait: WaitOptions): Promise<{ marker?: Marker; place: string }> {
  if (target instanceof DirectoryTarget) {
    await withContext(`cannot create ${target.location}`, () => makeDirectory(target.location));
  }
  return { marker: await readMarker(target, wait), place: await identityOf(target, wait) };
}

export function wrongTarget({ target }: Candidate, fault: string): ShardsmithError {
  return new ShardsmithError('ERR_WRONG_TARGET', `${target.location} ${fault}`, { target: target.location });
}

export function newMarker(store: Settings, { domain, type }: Omit<TargetSpec, 'location'>): Marker {
  return { id: newToken(), domain: domain ?? null, type: type ?? 'disk', store };
}

export function newTargetRow({ id, ...marker }: Marker, candidate: Candidate, now: number): TargetRow {
  const { location, domain = marker.domain, type = marker.type, home = null } = candidate;
  const signsOfLife = { free_bytes: null, seen_at: now, silent_since: null, is_lost: 0 };
  return { id, location, domain, type, home, state: 'active', ...signsOfLife };
}

export async function describeTarget(
  context: Context,
  { id, location, domain, type, state }: TargetRow,
): Promise<TargetInfo> {
  return { id, location: (await context.targets.open(location)).location, domain, type, state };
}

/** The target with this id or location. */
async function findTarget(context: Context, name: string, signal?: AbortSignal): Promise<TargetRow> {
  const location = await context.targets.normalize(name);
  const rows = await context.catalog.read(selectTargets, signal);
  const row = rows.find(({ id }) => id === name) ?? rows.find((other) => other.location === location);
  if (row) return row;
  throw new ShardsmithError('ERR_NOT_FOUND', `the store has no target ${location}`, { target: location });
}

async function updateTarget({ db }: Transaction, id: string, changes: Partial<TargetRow>): Promise<TargetRow> {
  await queueJobs(db, [SURVEY_JOB]);
  return db.updateTable('targets').set(changes).where('id', '=', id).returningAll().executeTakeFirstOrThrow();
}

interface Admission {
  /** The target that this one takes the place of. */
  replaces?: TargetRow;
  /** Keep a known target's state, as when its node starts again. */
  keepState?: boolean;
  /** For a target that is new, and is given none. */
  defaultDomain?: string;
}

/** Gives a blank target an identity, or takes back one that has this store's, at whatever address it is now. */
export async function admitTarget(
  context: Context,
  candidate: Candidate,
  { replaces, keepState, defaultDomain }: Admission,
  signal?: AbortSignal,
): Promise<TargetInfo> {
  const { id: storeId, policy, limits, catalog } = context;
  const wait = { ...context.io, signal };
  const { location, home, domain = replaces?.domain ?? undefined, type = replaces?.type } = candidate;
  const isHere = (row: TargetRow) => row.location === location || (home !== undefined && row.home === home);
  const occupant = (await catalog.read(selectTargets, signal)).find((row) => isHere(row) && row.id !== replaces?.id);
  // The directory of a known target is not made again: its disk may just not be mounted.
  let marker = occupant ? await readMarker(candidate.target, wait) : (await approach(candidate, wait)).marker;
  if (marker && marker.store.id !== storeId) throw wrongTarget(candidate, 'belongs to another store');
  if (replaces && marker) throw wrongTarget(candidate, `is not blank: it is already target ${marker.id}`);
  if (occupant && !marker) {
    const remedy = home === undefined ? 'replace the target' : 'remove that target by force to join as a new one';
    throw wrongTarget(candidate, `should be target ${occupant.id} but is blank: mount its disk, or ${remedy}`);
  }
  if (!marker) {
    marker = newMarker({ id: storeId, policy, limits }, { domain: domain ?? defaultDomain, type });
    await writeMarker(candidate.target, marker, wait);
  }
  const identity = marker;
  const { freeBytes = null } = await context.targets.inspect({ id: identity.id, location }, signal, 'patient');
  const row = await catalog.write(async (transaction) => {
    const { db, now } = transaction;
    if (replaces) await updateTarget(transaction, replaces.id, { state: isHere(replaces) ? 'removed' : 'draining' });
    const fresh = newTargetRow(identity, { ...candidate, domain, type }, now);
    const { numInsertedOrUpdatedRows: isNew } = await db
      .insertInto('targets')
      .values(fresh)
      .onConflict((conflict) => conflict.doNothing())
      .executeTakeFirst();
    const state = keepState && !isNew ? undefined : 'active';
    return updateTarget(transaction, fresh.id, { location, home, domain, type, state, free_bytes: freeBytes });
  }, signal);
  return describeTarget(context, row);
}

export async function admitNode(context: Context, directory: string, node: TargetSpec, signal?: AbortSignal) {
  const wait = { ...context.io, signal };
  const disk = new DirectoryTarget(directory);
  const candidate = { ...(await toCandidate(context.targets, node)), home: `${hostname()}:${disk.location}` };
  if ((await readMarker(disk, wait))?.id !== (await readMarker(candidate.target, wait))?.id) {
    throw wrongTarget(candidate, `is another node than the one over ${disk.location}`);
  }
  return admitTarget(context, candidate, { keepState: true, defaultDomain: hostname() }, signal);
}

export async function replaceTarget(context: Context, name: string, spec?: string | TargetSpec, signal?: AbortSignal) {
  const replaces = await findTarget(context, name, signal);
  const inPlace = { location: replaces.location, target: await context.targets.open(replaces.location) };
  return admitTarget(context, spec ? await toCandidate(context.targets, spec) : inPlace, { replaces }, signal);
}

export async function moveTarget(context: Context, name: string, address: string, signal?: AbortSignal) {
  const { id } = await findTarget(context, name, signal);
  const location = await context.targets.normalize(address);
  const { error } = await context.targets.inspect({ id, location }, signal, 'patient');
  if (error) throw error;
  const row = await context.catalog.write((transaction) => updateTarget(transaction, id, { location }), signal);
  return describeTarget(context, row);
}

export async function drainTarget(context: Context, name: string, signal?: AbortSignal): Promise<TargetInfo> {
  const { id } = await findTarget(context, name, signal);
  const drain = (transaction: Transaction) => updateTarget(transaction, id, { state: 'draining' });
  return describeTarget(context, await context.catalog.write(drain, signal));
}

/** Its row and those of its shards stay, so adding it again undoes this. */
export async function removeTarget(context: Context, name: string, force: boolean, signal?: AbortSignal) {
  const { id, location } = await findTarget(context, name, signal);
  const row = await context.catalog.write(async (transaction) => {
    if (!force && (await holdsLiveShards(transaction.db, id))) {
      const message = `${location} still holds shards: drain it and heal first, or use force to count them as lost`;
      throw new ShardsmithError('ERR_EXISTS', message, { target: location });
    }
    return updateTarget(transaction, id, { state: 'removed' });
  }, signal);
  return describeTarget(context, row);
}

async function holdsLiveShards(db: Db, id: string): Promise<boolean> {
  const shards = db.selectFrom('shards').innerJoin('groups', 'groups.id', 'group_id').select('shard');
  const live = shards.where('target_id', '=', id).where('dead_at', 'is', null).where('shards.state', '!=', 'dropped');
  return (await live.limit(1).executeTakeFirst()) !== undefined;
}
