import { checkWaitOptions } from '../base/clock.js';
import { ShardsmithError } from '../base/errors.js';
import type { Seal, SealedGroup } from '../format/footer.js';
import { FORMAT_VERSION, type GroupDescription, groupKey } from '../format/header.js';
import { allShards } from '../format/layout.js';
import { coderOf } from './group.js';
import { checkSetName, formatShardName, parseShardName } from './shard-names.js';
import { type SearchArea, type Survey, type SurveyedPlace, type SurveyOptions, surveyShards } from './survey.js';

export interface ShardCopy {
  place: SurveyedPlace;
  index: number;
  isFrameIntact: boolean;
}

/** The shards of one group that a search came upon. */
export interface FoundGroup {
  group: GroupDescription;
  seal: Seal | undefined;
  /** The set's name and stage, going by its shards' names. */
  set: string | undefined;
  stage: number;
  copies: ShardCopy[];
}

export interface Finding extends FoundGroup {
  /** For each shard, its copies, best first. It includes places that only their name suggests. */
  shards: ShardCopy[][];
  survey: Survey;
  others: FoundGroup[];
}

export interface FindOptions extends Omit<SurveyOptions, 'isEnough'> {
  /** Wait for every target, even when the rest would do. */
  waitForAll?: boolean;
  /** Where several groups all lack shards, take the largest: for a report on it, or to salvage it. */
  acceptLargest?: boolean;
  /** Take this group, whatever else is there. */
  groupId?: string;
}

/** Finds the one group that these areas hold. It never picks between two that could both be decoded. */
export async function findGroup(areas: readonly SearchArea[], options: FindOptions): Promise<Finding> {
  checkWaitOptions(options);
  if (options.name !== undefined) checkSetName(options.name);
  const survey = await surveyShards(areas, { ...options, isEnough: options.waitForAll ? undefined : isEnough });
  const groups = sortIntoGroups(survey);
  const chosen = groups.find(({ group }) => group.id === options.groupId) ?? choose(groups, survey, options);
  if (!chosen) throw nothingFound(areas, survey, options.name);
  const copies = [...chosen.copies, ...guessCopies(chosen, survey)];
  const merit = ({ place, index, isFrameIntact }: ShardCopy) =>
    4 * Number(isFrameIntact) + 2 * Number(isIdentified(place)) + Number(parseShardName(place.name)?.index === index);
  const shards = allShards(chosen.group).map((shard) =>
    copies.filter(({ index }) => index === shard).sort((a, b) => merit(b) - merit(a)),
  );
  return { ...chosen, shards, survey, others: groups.filter((group) => group !== chosen) };
}

/** The group with its length, which only a footer can give. */
export function sealedGroupOf(found: FoundGroup): SealedGroup {
  if (found.seal) return { ...found.group, ...found.seal };
  const message = `no shard of ${nameOf(found)} has a footer: its write never finished, or all were cut short`;
  throw new ShardsmithError('ERR_UNRECOVERABLE', message, { groupId: found.group.id, isUnsealed: true });
}

export function placesOf({ shards }: Finding): SurveyedPlace[][] {
  return shards.map((copies) => copies.map(({ place }) => place));
}

export function isIdentified(place: SurveyedPlace): boolean {
  return place.probe !== undefined && (place.probe.claims.length > 0 || place.probe.newerVersion !== undefined);
}

function sortIntoGroups({ places }: Survey): FoundGroup[] {
  const groups = new Map<string, FoundGroup>();
  for (const place of places) {
    for (const { group, index, seal, isFrameIntact } of place.probe?.claims ?? []) {
      const key = groupKey(group);
      const found = groups.get(key) ?? { group, seal, set: undefined, stage: 0, copies: [] };
      groups.set(key, found);
      found.seal ??= seal;
      const agrees = found.seal?.length === seal?.length && String(found.seal?.digests) === String(seal?.digests);
      found.copies.push({ place, index, isFrameIntact: isFrameIntact && agrees });
    }
  }
  for (const found of groups.values()) {
    const names = found.copies.flatMap(({ place }) => parseShardName(place.name) ?? []);
    const votes = (set: string) => names.filter((name) => name.set === set).length;
    found.set = [...new Set(names.map(({ set }) => set))].sort((a, b) => votes(b) - votes(a))[0];
    found.stage = names.reduce((highest, { stage }) => Math.max(highest, stage), 0);
  }
  return [...groups.values()].sort((a, b) => indexesOf(b).length - indexesOf(a).length);
}

function indexesOf({ copies }: FoundGroup): number[] {
  return [...new Set(copies.map(({ index }) => index))];
}

function isDecodable(found: FoundGroup): boolean {
  const indexes = indexesOf(found);
  if (!found.seal || indexes.length < found.group.dataShards) return false;
  try {
    return coderOf(found.group).canDecode(indexes);
  } catch {
    return true; // Its code is not known here. It must still count, or another group would be picked in silence.
  }
}

/**
 * One decodable group, no sign of another, and no more silent places than it has parity. Nor more than k: a write
 * leaves over k shards, so a newer group could hide in more.
 */
function isEnough(survey: Survey): boolean {
  const [found, other] = sortIntoGroups(survey);
  if (!found || other || !isDecodable(found)) return false;
  const silent = [...survey.unlisted, ...survey.places.filter(({ probe }) => !probe)].filter(({ error }) => !error);
  const { dataShards, totalShards } = found.group;
  return silent.length <= Math.min(totalShards - dataShards, dataShards);
}

function choose(groups: FoundGroup[], survey: Survey, { acceptLargest }: FindOptions): FoundGroup | undefined {
  const decodable = groups.filter(isDecodable);
  const latestStages = new Map(decodable.toSorted((a, b) => a.stage - b.stage).map(({ set, stage }) => [set, stage]));
  const current = decodable.filter(({ set, stage }) => stage === latestStages.get(set));
  if (current.length === 1) return current[0]!;
  if (current.length > 1) {
    const message = `found ${current.length} groups, so name the shards of one: ${summarize(current)}`;
    throw new ShardsmithError('ERR_AMBIGUOUS', message, { groups: current.map(describeFound) });
  }
  const newer = survey.places.flatMap(({ probe }) => probe?.newerVersion ?? []);
  const [largest, ...others] = groups;
  if (newer.length > (largest?.copies.length ?? 0)) {
    const message = `the shards have format version ${newer[0]}, and this release reads up to ${FORMAT_VERSION}: upgrade shardsmith`;
    throw new ShardsmithError('ERR_UNSUPPORTED_VERSION', message, { version: newer[0] });
  }
  // A range, or a tiny file, can be read from fewer than k shards. So stale ones must not win by a mere majority.
  // Nor may they win because the current ones, which outnumber them, cannot be read just now.
  const unreadable = [...survey.unlisted, ...survey.places.filter(({ name }) => parseShardName(name))].flatMap(
    ({ error }) => (error && error.code !== 'ERR_NOT_FOUND' ? error : []),
  );
  const isUnrivalled = others.length === 0 && unreadable.length <= (largest?.copies.length ?? Infinity);
  if (isUnrivalled || acceptLargest) return largest;
  const [cause] = unreadable;
  const message = `no group has enough shards: ${summarize(groups)}${cause ? `; ${cause.message}` : ''}`;
  throw new ShardsmithError('ERR_UNRECOVERABLE', message, { groups: groups.map(describeFound) }, { cause });
}

function nothingFound(areas: readonly SearchArea[], survey: Survey, set: string | undefined): ShardsmithError {
  const { places, unlisted, unfinished } = survey;
  const cause = [...unlisted, ...places].find(({ error }) => error)?.error;
  if (cause && !places.some(({ probe }) => probe)) return cause;
  const where = areas.flatMap(
    ({ target: { location }, names }) => names?.map((name) => `${location}/${name}`) ?? location,
  );
  const message = [
    `found no shards${set === undefined ? '' : ` of ${set}`} in ${where.slice(0, 3).join(', ')}`,
    where.length > 3 && `and ${where.length - 3} more`,
    unfinished > 0 && 'only .partial files from a write that has not finished',
  ];
  const details = { searched: places.length, name: set, unfinished };
  return new ShardsmithError('ERR_UNRECOVERABLE', message.filter(Boolean).join(', '), details, { cause });
}

/** Where absent shards may still be. Guessing is safe, since each span proves where it belongs. */
function guessCopies(found: FoundGroup, { places, unlisted }: Survey): ShardCopy[] {
  const { set, group } = found;
  if (set === undefined) return [];
  const absent = allShards(group).filter((index) => !indexesOf(found).includes(index));
  return absent.flatMap((index) => {
    const names = [...new Set([found.stage, 0])].map((stage) =>
      formatShardName({ set, index, stage }, group.totalShards),
    );
    const unidentified = places.filter((place) => names.includes(place.name) && !isIdentified(place));
    const unseen = unlisted
      .filter(({ error }) => !error)
      .flatMap(({ target }) => names.map((name) => ({ target, name })));
    return [...unidentified.filter(({ error }) => error?.code !== 'ERR_NOT_FOUND'), ...unseen].map((place) => ({
      place,
      index,
      isFrameIntact: false,
    }));
  });
}

function nameOf({ set, copies }: FoundGroup): string {
  return set ?? copies[0]!.place.name;
}

/** A group that a search came upon. */
export interface GroupSummary {
  /** The name of its set. */
  name: string;
  id: string;
  code: string;
  /** Undefined if none of its shards has a footer. */
  length: number | undefined;
  /** The indexes of the shards that were found. */
  shards: number[];
}

export function describeFound(found: FoundGroup): GroupSummary {
  const { id, code } = found.group;
  return { name: nameOf(found), id, code, length: found.seal?.length, shards: indexesOf(found) };
}

function summarize(groups: FoundGroup[]): string {
  const shown = groups.slice(0, 20).map((found) => {
    const { name, id, code, shards } = describeFound(found);
    const missing = allShards(found.group).filter((shard) => !shards.includes(shard));
    return `${name} (${code}, id ${id}${missing.length > 0 ? `, missing shards: ${missing.join(', ')}` : ''})`;
  });
  return shown.join(', ') + (groups.length > shown.length ? ', and more' : '');
}
