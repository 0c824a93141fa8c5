import type { WaitOptions } from '../base/clock.js';
import type { CoderOptions } from '../coder/index.js';
import type { Seal } from '../format/footer.js';
import type { GroupDescription } from '../format/header.js';
import { allShards } from '../format/layout.js';
import { coderOf } from './group.js';
import { openSources, type ShardPlaces } from './shard-source.js';
import type { ReadableGroup } from './stripe-fetcher.js';

/** A group and its length. An unsealed one has no digests, and only its whole stripes can be read. */
export type KnownGroup = GroupDescription & Pick<Seal, 'length'> & Partial<Seal>;

/** A group in our own shard format. Nothing is opened or read yet, not even the headers. */
export function storedGroup(
  group: KnownGroup,
  places: ShardPlaces,
  options?: CoderOptions & WaitOptions,
): ReadableGroup {
  const sources = openSources(
    group,
    allShards(group).map((shard) => places[shard]),
    options,
  );
  return { layout: group, length: group.length, digests: group.digests, coder: coderOf(group, options), sources };
}
