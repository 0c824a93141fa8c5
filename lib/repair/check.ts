import { unitsOf } from '../codes/code.js';
import type { SealedGroup } from '../format/footer.js';
import { allShards, shardRanges, stripesOf } from '../format/layout.js';
import { ShardDigests } from '../stripe/shard-digests.js';
import type { ShardPlaces } from '../stripe/shard-source.js';
import { storedGroup } from '../stripe/stored-group.js';
import { type FetchListeners, type ReadableGroup, StripeFetcher } from '../stripe/stripe-fetcher.js';
import type { StripeSpans } from '../stripe/stripe-spans.js';
import { appendRange, type ByteRange, lostRanges } from '../stripe/striped-reader.js';
import { Pacer, type PassOptions } from './pacer.js';

export interface GroupCheck {
  /** For each shard, the ranges of its content that are corrupt, cut off or unreadable. */
  damage: ByteRange[][];
  /** The group's bytes that are beyond repair. */
  lost: ByteRange[];
  /** Shards that differ from their digest in the footer, although their spans passed or were decoded. */
  mismatched: number[];
  /** Stripes whose parity is not that of their data. */
  inconsistentStripes: number[];
  bytesRead: number;
}

/** Reads every span of every shard at hand, and checks that all agree. It closes the group's sources. */
export async function checkGroup(
  group: ReadableGroup,
  options: PassOptions & FetchListeners = {},
): Promise<GroupCheck> {
  const { layout, length } = group;
  const shards = allShards(layout);
  const pacer = new Pacer(length, options);
  const fetcher = new StripeFetcher(group, { ...options, readAheadBytes: pacer.readAheadBytes });
  const digests = new ShardDigests(group, shards);
  const damage = shards.map((): ByteRange[] => []);
  const lost: ByteRange[] = [];
  const inconsistentStripes: number[] = [];
  try {
    const thoroughly = { keepGoing: true, readAllWanted: true };
    const stripes = stripesOf(layout, length);
    for await (const spans of fetcher.fetch(stripes, (stripe) => shardRanges(layout, stripe, shards), thoroughly)) {
      for (const span of spans.damaged.sort((a, b) => a.offset - b.offset)) appendRange(damage[span.shard]!, span);
      for (const range of lostRanges(spans, 0, length)) appendRange(lost, range);
      if (spans.lost.length === 0 && !(await parityAgrees(group, spans))) inconsistentStripes.push(spans.stripe.index);
      digests.add(spans);
      await pacer.afterStripe(spans, fetcher.bytesRead);
    }
  } finally {
    await fetcher.close();
  }
  const mismatched = lost.length > 0 ? [] : digests.mismatches();
  return { damage, lost, mismatched, inconsistentStripes, bytesRead: fetcher.bytesRead };
}

export interface ShardsCheck extends GroupCheck {
  /** Stored shards that must not be used at all: their spans pass, but their digest does not. */
  distrusted: number[];
  isRecoverable: boolean;
}

/** `checkGroup` for stored shards. Where digests expose some, it checks again that the rest can do without them. */
export async function checkShards(
  group: SealedGroup,
  places: ShardPlaces,
  options: PassOptions & FetchListeners = {},
): Promise<ShardsCheck> {
  const readable = storedGroup(group, places, options);
  const first = await checkGroup(readable, options);
  const distrusted = first.mismatched.filter((shard) => readable.sources[shard]);
  const check =
    distrusted.length === 0
      ? first
      : await checkGroup(storedGroup(group, withoutShards(places, distrusted), options), options);
  return {
    ...check,
    distrusted,
    isRecoverable: check.lost.length === 0 && check.mismatched.length === 0,
    bytesRead: first.bytesRead + (check === first ? 0 : check.bytesRead),
  };
}

export function withoutShards(places: ShardPlaces, shards: readonly number[]): ShardPlaces {
  return places.map((place, shard) => (shards.includes(shard) ? undefined : place));
}

async function parityAgrees({ layout, coder }: ReadableGroup, spans: StripeSpans): Promise<boolean> {
  const units = unitsOf(layout, allShards(layout));
  const dataUnits = layout.dataShards * layout.parts;
  for (const [first, end] of spans.contiguousRuns(units, 0, spans.spansPerUnit)) {
    const [from, to] = [spans.spanStart(first), spans.spanStart(end)];
    const views = units.map((unit) => spans.views(unit, from, to)[0]!);
    if (!(await coder.verify(views.slice(0, dataUnits), views.slice(dataUnits)))) return false;
  }
  return true;
}
