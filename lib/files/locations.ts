import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { checkText } from '../base/arguments.js';
import { type WaitOptions, withDeadline } from '../base/clock.js';
import { makeDirectory, nameOfPartial } from '../base/disk.js';
import { invalidArgument, type ShardsmithError, withContext } from '../base/errors.js';
import { type Finding, type FindOptions, findGroup } from '../stripe/find-group.js';
import { parseShardName } from '../stripe/shard-names.js';
import type { SearchArea } from '../stripe/survey.js';
import { checkTarget } from '../stripe/target-calls.js';
import { DirectoryTarget } from '../targets/directory.js';
import { isUrl, openTarget, type TargetOptions } from '../targets/open.js';
import type { Target } from '../targets/target.js';

/** One or more directories, URLs or targets. Where shards are read, the paths of shard files will do too. */
export type Locations = string | Target | readonly (string | Target)[];

/** How locations are opened. */
export interface LocationOptions {
  /** Secrets and other settings for the targets that URLs name. Default: from the environment. */
  targetOptions?: TargetOptions;
}

/** How the shards at some locations are searched for. */
export interface SearchOptions extends LocationOptions {
  /** Look only at the shards named `NAME.00.shard` and so on, where a directory holds several sets. */
  name?: string;
}

function listLocations(locations: Locations): (string | Target)[] {
  const list: unknown[] = Array.isArray(locations) ? [...locations] : [locations];
  if (list.length === 0) throw invalidArgument('locations', 'at least one path, URL or target', locations);
  return list.map((entry) => (typeof entry === 'string' ? checkText : checkTarget)('a location', entry));
}

/** A URL's client has a deadline of its own, which must not be the shorter. */
function openAt(location: string, { timeoutMs, targetOptions }: LocationOptions & WaitOptions): Promise<Target> {
  return openTarget(location, { timeoutMs, ...targetOptions });
}

/** Targets to write to. Directories are made. If that fails for one of several, it will count as a failed target. */
export function openDestinations(locations: Locations, options: LocationOptions & WaitOptions): Promise<Target[]> {
  const list = listLocations(locations);
  return Promise.all(
    list.map(async (location) => {
      if (typeof location !== 'string') return location;
      if (!isUrl(location)) {
        const made = withContext(`cannot make the directory ${location}`, () => makeDirectory(location));
        await (list.length === 1 ? made : made.catch(() => {}));
      }
      return openAt(location, options);
    }),
  );
}

/** Where to look for shards. A directory counts once, however many paths lead to it or to its files. */
export async function openAreas(locations: Locations, options: SearchOptions & WaitOptions): Promise<SearchArea[]> {
  const areas = new Map<string | Target, { target: Target; names?: Set<string> }>();
  const list = listLocations(locations);
  const files = await Promise.all(list.map((location) => fileAt(location, options)));
  const realPaths = new Map<string, string>();
  for (const [i, location] of list.entries()) {
    if (typeof location !== 'string') {
      areas.set(location, { target: location });
    } else if (isUrl(location)) {
      areas.set(location, { target: await openAt(location, options) });
    } else {
      const name = files[i];
      const directory = name === undefined ? resolve(location) : dirname(resolve(location));
      const key = realPaths.get(directory) ?? (await realLocation(directory, options));
      realPaths.set(directory, key);
      const area = areas.get(key) ?? { target: new DirectoryTarget(directory), names: new Set() };
      areas.set(key, area);
      if (name === undefined) area.names = undefined;
      else if (isWanted(name, options)) area.names?.add(name);
    }
  }
  return [...areas.values()].map(({ target, names }) => ({ target, names: names && [...names] }));
}

/** A location with its symbolic links followed, where it is a path that answers. */
export function realLocation(location: string, options: WaitOptions): Promise<string> {
  return withDeadline(realpath(location), `reaching ${location}`, options).catch(() => location);
}

/** The file's name, if this is the path of a shard rather than of a directory. */
async function fileAt(location: string | Target, options: WaitOptions): Promise<string | undefined> {
  if (typeof location !== 'string' || isUrl(location)) return undefined;
  const status = await withDeadline(stat(location), `reaching ${location}`, options).catch(() => undefined);
  return (status ? !status.isDirectory() : location.endsWith('.shard')) ? basename(location) : undefined;
}

/** `DIR/*` must mean what `DIR` means. */
function isWanted(file: string, { name }: SearchOptions): boolean {
  return name === undefined ? !nameOfPartial(file) : parseShardName(file)?.set === name;
}

/** A location, or with `name` a shard in it, that could not be read. */
export interface Unreadable {
  target: string;
  name?: string;
  error: ShardsmithError;
}

/** What the search could not look at. Shards that count as lost may be whole there. */
export function unreadableOf({ survey, shards }: Finding): Unreadable[] {
  const places = shards.flat().map(({ place }) => place);
  return [
    ...survey.unlisted.flatMap(({ target, error }) => (error ? { target: target.location, error } : [])),
    ...places.flatMap(({ target, name, error }) => (error ? { target: target.location, name, error } : [])),
  ];
}

export async function findAt(locations: Locations, options: FindOptions & SearchOptions): Promise<Finding> {
  return findGroup(await openAreas(locations, options), options);
}

export function localPathsOf({ copies }: Finding): string[] {
  return copies.flatMap(({ place: { target, name } }) =>
    target instanceof DirectoryTarget ? join(target.location, name) : [],
  );
}
