import type { Target } from '../targets/target.js';
import { type Finding, findGroup, placesOf, sealedGroupOf } from './find-group.js';
import { type KnownGroup, storedGroup } from './stored-group.js';
import type { ReadOptions } from './stripe-fetcher.js';
import { StripedReader } from './striped-reader.js';
import { checkTargets } from './target-calls.js';

/** Options of `openStripedReader`. */
export interface OpenReaderOptions extends ReadOptions {
  /** The name that the set was written under. Without it, the targets must hold just one group. */
  name?: string;
}

/** Finds a group on these targets, in any order, and opens it. Close the reader when you are done. */
export async function openStripedReader(
  targets: readonly Target[],
  options: OpenReaderOptions = {},
): Promise<StripedReader> {
  const areas = checkTargets(targets).map((target) => ({ target }));
  return readerOf(await findGroup(areas, options), options);
}

export function readerOf(
  finding: Finding,
  options: ReadOptions,
  group: KnownGroup = sealedGroupOf(finding),
): StripedReader {
  return new StripedReader(storedGroup(group, placesOf(finding), options), options, group.label);
}
