import { ShardsmithError } from '../../base/errors.js';
import { shardContentBytes, shardRanges, stripesOf, unitBytes } from '../../format/layout.js';
import { StripeFetcher } from '../../stripe/stripe-fetcher.js';
import { type BlockSource, isZeros } from './block-source.js';
import { lengthNeeded } from './group-length.js';
import { type BlockGroup, type BlockGroupOptions, readable } from './open-group.js';

/** Checks what was assumed about where the blocks end. No span of the group may be lost. */
export async function checkEnds(group: BlockGroup, sources: BlockSource[], options: BlockGroupOptions): Promise<void> {
  const { layout, length, openLengths, unprovenCut } = group;
  const hasContent = (index: number, from: number) => hasContentFrom(group, sources, index, from, options);
  const last = Math.floor((length - 1) / layout.cellBytes) % layout.dataShards;
  const end = shardContentBytes(layout, length, last);
  // Where the block that ends the group is decoded, it must come out as zeros past the end.
  if (await hasContent(last, end)) throw disagreement(group, Math.floor((end - 1) / layout.cellBytes));
  // A length taken from a size that no checksum attests: parity cannot tell if those zeros were added later.
  if (openLengths && options.length === undefined && !(await hasContent(last, end - 1)))
    throw lengthNeeded(openLengths);
  if (!unprovenCut) return;
  for (const { index, size } of unprovenCut.blocks) if (await hasContent(index, size)) return;
  throw unprovenCut.otherwise;
}

export function disagreement({ name, length, checksumming }: BlockGroup, stripe: number): ShardsmithError {
  const mayBeCut = length % checksumming.chunkBytes === 0;
  const message =
    `the files contradict the policy ${name} with a length of ${length}: parity does not agree with data in ` +
    `stripe ${stripe}. The codec or the length is wrong, or blocks are swapped, foreign or corrupt` +
    (mayBeCut ? '. If a block was cut off along with its meta file, give the true --length' : '');
  return new ShardsmithError('ERR_CORRUPT', message, { policy: name, length, stripe });
}

/** Whether a block, read or decoded, has anything but zeros from `offset` to the end of its last span. */
async function hasContentFrom(
  group: BlockGroup,
  sources: BlockSource[],
  index: number,
  offset: number,
  options: BlockGroupOptions,
): Promise<boolean> {
  const { layout, length } = group;
  const stripes = [...stripesOf(layout, length)].slice(Math.floor(offset / layout.cellBytes));
  const fetcher = new StripeFetcher(readable(group, sources), options);
  try {
    for await (const spans of fetcher.fetch(stripes, (stripe) => shardRanges(layout, stripe, [index]))) {
      const from = Math.max(0, offset - spans.stripe.index * layout.cellBytes);
      const to = spans.spanStart(Math.ceil(unitBytes(layout, spans.stripe, index) / layout.spanBytes));
      if (!spans.views(index, from, to).every(isZeros)) return true;
    }
    return false;
  } finally {
    await fetcher.close();
  }
}
