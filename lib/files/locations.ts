import { stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { checkText } from '../base/arguments.js';
import { checkWaitOptions } from '../base/clock.js';
import { makeDirectory } from '../base/disk.js';
import { invalidArgument, withContext } from '../base/errors.js';
import { type Finding, type FindOptions, findGroup } from '../stripe/find-group.js';
import type { SearchArea } from '../stripe/survey.js';
import { checkTarget } from '../stripe/target-calls.js';
import { DirectoryTarget } from '../targets/directory.js';
import { isUrl, openTarget, type TargetOptions } from '../targets/open.js';
import type { Target } from '../targets/target.js';

/** One or more directories, URLs or targets. Where shards are read, the paths of shard files will do too. */
export type Locations = string | Target | readonly (string | Target)[];

export interface LocationOptions {
  /** Secrets and other settings for the targets that URLs name. Default: from the environment. */
  targetOptions?: TargetOptions;
}

export interface SearchOptions extends LocationOptions {
  /** Look only at the shards named `NAME.00.shard` and so on, where a directory holds several sets. */
  name?: string;
}

function listLocations(locations: Locations): (string | Target)[] {
  const list: unknown[] = Array.isArray(locations) ? [...locations] : [locations];
  if (list.length === 0) throw invalidArgument('locations', 'at least one path, URL or target', locations);
  return list.map((entry) => (typeof entry === 'string' ? checkText : checkTarget)('a location', entry));
}

/** Targets to write to. Directories are made. If that fails for one of several, it will count as a failed target. */
export function openDestinations(locations: Locations, { targetOptions }: LocationOptions): Promise<Target[]> {
  const list = listLocations(locations);
  return Promise.all(
    list.map(async (location) => {
      if (typeof location !== 'string') return location;
      if (!isUrl(location)) {
        const made = withContext(`cannot make the directory ${location}`, () => makeDirectory(location));
        await (list.length === 1 ? made : made.catch(() => {}));
      }
      return openTarget(location, targetOptions);
    }),
  );
}

/** Where to look for shards. Files of one directory share a target, so that it counts once. */
export async function openAreas(locations: Locations, { targetOptions }: LocationOptions): Promise<SearchArea[]> {
  const areas = new Map<string | Target, { target: Target; names?: string[] }>();
  for (const location of listLocations(locations)) {
    if (typeof location !== 'string') {
      areas.set(location, { target: location });
    } else if (isUrl(location)) {
      areas.set(location, { target: await openTarget(location, targetOptions) });
    } else if (await isShardPath(location)) {
      const directory = dirname(resolve(location));
      const area = areas.get(directory) ?? { target: new DirectoryTarget(directory), names: [] };
      if (!area.names?.includes(basename(location))) area.names?.push(basename(location));
      areas.set(directory, area);
    } else {
      areas.set(resolve(location), { target: new DirectoryTarget(location) });
    }
  }
  return [...areas.values()];
}

async function isShardPath(path: string): Promise<boolean> {
  return stat(path).then(
    (status) => !status.isDirectory(),
    () => path.endsWith('.shard'),
  );
}

export async function findAt(locations: Locations, options: FindOptions & SearchOptions): Promise<Finding> {
  checkWaitOptions(options);
  return findGroup(await openAreas(locations, options), options);
}

/** Shards hold a file's plain bytes, so whatever is made from a file is no more open than it. */
export function inheritedPermissions(mode: number): number {
  return (mode & 0o666) | 0o600;
}

/** The permissions of the group's shard files, if any are local. */
export async function permissionsOf({ copies }: Finding): Promise<number | undefined> {
  const place = copies.find(({ place }) => place.target instanceof DirectoryTarget)?.place;
  const status = place && (await stat(join(place.target.location, place.name)).catch(() => undefined));
  return status && inheritedPermissions(status.mode);
}
