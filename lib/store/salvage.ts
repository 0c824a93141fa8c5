import { ShardsmithError, throwIfAborted } from '../base/errors.js';
import { forEachInLanes } from '../base/lanes.js';
import type { SealedGroup } from '../format/footer.js';
import { coderOf, describeGroup } from '../stripe/group.js';
import { type Claim, probeShard } from '../stripe/probe.js';
import type { ByteRange } from '../stripe/striped-reader.js';
import { listNames } from '../stripe/target-calls.js';
import { Catalog } from './catalog/catalog.js';
import type { Transaction } from './catalog/database.js';
import { insertGroup } from './catalog/groups.js';
import type { ShardRow } from './catalog/schema.js';
import { writeSetting } from './catalog/settings.js';
import { assemble, chooseVersion, type Piece, type Version } from './decisions/salvage.js';
import { givesAllData } from './decisions/tolerance.js';
import { decodeLabel, encodeLabel, generationOf, shardName } from './labels.js';
import {
  type CreateStoreOptions,
  candidatesOf,
  checkStoreOptions,
  initialize,
  type Member,
  refuseExisting,
  withDatabase,
} from './open.js';
import type { Policy, PolicyOptions, StoreOptions } from './options.js';
import { readMarker } from './targets/identity.js';
import { type Candidate, wrongTarget } from './targets/membership.js';

const PROBES_AT_ONCE = 8;

/** Where the shards are. The policy and the limits come from the targets. */
export type SalvageOptions = Omit<CreateStoreOptions, keyof PolicyOptions>;

/** What `salvageStore` brought back, and what it could not. */
export interface SalvageResult {
  objects: number;
  bytes: number;
  /** Ranges of restored objects that cannot be read: no group was found, or too few of its shards. */
  gaps: { key: string; offset: number; length: number }[];
  /** Keys whose newest version has no end, as after a `put` that died. An older version stands in, if there is one. */
  unfinished: string[];
  /** Shards that were left out: of older versions, of groups that were never sealed, or unreadable. */
  shardsLeftOut: number;
}

interface FoundGroup extends Piece {
  description: SealedGroup;
  shards: ShardRow[];
  /** The highest in any name, so that none is used again. */
  generation: number;
}

type Sighting = { claim: Claim; row: ShardRow };

/** Makes a new catalog from what the shards on these targets say about themselves. It changes no target. */
export async function salvageStore(location: string, options: SalvageOptions = {}): Promise<SalvageResult> {
  checkStoreOptions(options);
  return withDatabase(location, 'create', options, async (database) => {
    await new Catalog(database, options).read((db) => refuseExisting(database, db), options.signal);
    const members = await identifyAll(await candidatesOf(database, options), options);
    const settings = members[0]!.marker.store;
    const { groups, shardsSeen } = await findGroups(members, options);
    const versionsOfKeys = groupBy(groups, ({ label }) => label.key).map((ofKey) =>
      groupBy(ofKey, ({ label }) => label.version).map(assemble),
    );
    const restored = versionsOfKeys.flatMap((versions) => chooseVersion(versions) ?? []);
    // One transaction, however long: half a catalog would look like a whole one.
    await database.write(async (transaction) => {
      const { db } = transaction;
      await initialize(database, transaction, settings, members);
      await writeSetting(
        db,
        'serial',
        groups.reduce((most, { label }) => Math.max(most, label.epoch), 0),
      );
      for (const version of restored) {
        throwIfAborted(options.signal);
        await insertVersion(transaction, version);
      }
    });
    await database.close();

    const versionOf = ({ pieces }: Version<FoundGroup>) => pieces[0]!.label.version;
    const isUnfinished = (versions: Version<FoundGroup>[]) => {
      const chosen = chooseVersion(versions);
      return !chosen || versions.some((version) => versionOf(version) > versionOf(chosen));
    };
    return {
      objects: restored.length,
      bytes: restored.reduce((sum, { length }) => sum + length, 0),
      gaps: restored.flatMap(gapsOf),
      unfinished: versionsOfKeys.filter(isUnfinished).map(([version]) => version!.pieces[0]!.label.key),
      shardsLeftOut: restored
        .flatMap(({ pieces }) => pieces)
        .reduce((left, { shards }) => left - shards.length, shardsSeen),
    };
  });
}

async function identifyAll(candidates: readonly Candidate[], options: StoreOptions): Promise<Member[]> {
  const members: Member[] = [];
  for (const candidate of candidates) {
    const marker = await readMarker(candidate.target, options);
    if (!marker) throw wrongTarget(candidate, 'is no target of any store: mount its disk, or leave it out');
    const rival = members.find((other) => other.marker.id === marker.id || other.marker.store.id !== marker.store.id);
    const fault = rival?.marker.id === marker.id ? 'is the same target as' : 'belongs to another store than';
    if (rival) throw wrongTarget(candidate, `${fault} ${rival.target.location}`);
    members.push({ ...candidate, marker });
  }
  if (members.length === 0) throw new ShardsmithError('ERR_INVALID_ARGUMENT', 'name the targets to salvage from');
  return members;
}

async function findGroups(members: readonly Member[], options: StoreOptions) {
  const sightings: Sighting[] = [];
  let shardsSeen = 0;
  const search = async ({ target, marker }: Member) => {
    const names = (await listNames(target, undefined, options)).filter((name) => generationOf(name) !== undefined);
    shardsSeen += names.length;
    await forEachInLanes(names, PROBES_AT_ONCE, async (name) => {
      const probe = await probeShard({ target, name }, options).catch((error) => {
        // One bad file is a lost shard. A target that has stopped answering would cost all the rest.
        if (error.code !== 'ERR_IO' && error.code !== 'ERR_NOT_FOUND') throw error;
      });
      for (const claim of probe?.claims ?? []) {
        const place = {
          group_id: claim.group.id,
          shard: claim.index,
          generation: generationOf(name)!,
          target_id: marker.id,
        };
        const row: ShardRow = { ...place, state: claim.isFrameIntact ? 'current' : 'damaged' };
        if (shardName(row) === name) sightings.push({ claim, row });
      }
    });
  };
  await Promise.all(members.map(search));
  const groups = groupBy(sightings, ({ row }) => row.group_id).flatMap((ofGroup) => toGroup(ofGroup) ?? []);
  return { groups: groups.filter(({ label }) => label.store === members[0]!.marker.store.id), shardsSeen };
}

function toGroup(sightings: readonly Sighting[]): FoundGroup | undefined {
  const claim = sightings.find((sighting) => sighting.claim.seal)?.claim;
  const label = claim && decodeLabel(claim.group.label);
  if (!claim || !label) return undefined;
  const generation = Math.max(...sightings.map(({ row }) => row.generation));
  const bestFirst = (a: ShardRow, b: ShardRow) => a.state.localeCompare(b.state) || b.generation - a.generation;
  const shards = groupBy(
    sightings.map(({ row }) => row),
    ({ shard }) => shard,
  ).map((copies) => copies.sort(bestFirst)[0]!);
  return { description: { ...claim.group, ...claim.seal! }, label, length: claim.seal!.length, shards, generation };
}

async function insertVersion({ db }: Transaction, { pieces, gaps, length }: Version<FoundGroup>): Promise<void> {
  const last = pieces.at(-1)!;
  for (const { description, label, shards, generation } of [...pieces, ...gaps.map((gap) => standIn(last, gap))]) {
    await insertGroup(db, { id: description.id, state: 'published', generation, description, label }, shards);
  }
  const { description, label } = last;
  const { key, version, epoch, groupBytes, storageType } = label;
  const policy: Policy = { code: description.code, cellBytes: description.cellBytes, groupBytes, storageType };
  const object = { key: Buffer.from(key), version, length, modified_at: Math.floor(epoch / 1000) };
  await db
    .insertInto('objects')
    .values({ ...object, policy: JSON.stringify(policy) })
    .execute();
}

/** A gap enters the catalog as a group that has lost every shard, so that reads, status and heal all report it. */
function standIn(neighbour: FoundGroup, { offset, length }: ByteRange): FoundGroup {
  const { code, cellBytes, digests } = neighbour.description;
  const label = { ...neighbour.label, offset };
  const description = { ...describeGroup({ code, cellBytes, label: encodeLabel(label) }), length, digests };
  return { description, label, length, shards: [], generation: 1 };
}

function gapsOf({ pieces, gaps }: Version<FoundGroup>): SalvageResult['gaps'] {
  const { key } = pieces[0]!.label;
  const unreadable = pieces
    .filter((piece) => !isReadable(piece))
    .map(({ label, length }) => ({ offset: label.offset, length }));
  return [...gaps, ...unreadable].map((gap) => ({ key, ...gap }));
}

function isReadable({ description, shards }: FoundGroup): boolean {
  return givesAllData(
    coderOf(description),
    description,
    shards.map(({ shard }) => shard),
  );
}

function groupBy<T>(items: readonly T[], keyOf: (item: T) => unknown): T[][] {
  const groups = new Map<unknown, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.values()];
}
