import { stat } from 'node:fs/promises';
import { withDeadline } from '../../base/clock.js';
import { ShardsmithError, throwIfAborted, withContext } from '../../base/errors.js';
import {
  allShards,
  countStripes,
  dataRanges,
  shardContentBytes,
  shardRanges,
  stripeAt,
  stripesOf,
} from '../../format/layout.js';
import { extendDigest } from '../../format/spans.js';
import { checkGroup, type GroupCheck } from '../../repair/check.js';
import type { PassOptions } from '../../repair/pacer.js';
import type { ShardSource } from '../../stripe/shard-source.js';
import { StripeFetcher } from '../../stripe/stripe-fetcher.js';
import type { BlockSource } from './block-source.js';
import { lengthNeeded } from './group-length.js';
import { type BlockGroup, type BlockGroupOptions, openGroup, readable, sourcesOf } from './open-group.js';

const MOST_SUSPECTS = 3;
// With one spare block left, two swapped blocks can pass for a fault in a third.
const SPARES_AFTER_BLAME = 2;

/** A group, and the blocks of it that agree with each other. */
export interface Examination {
  group: BlockGroup;
  /** At most one for each block. */
  sources: BlockSource[];
  /** Copies that the other blocks contradict. */
  inconsistent: BlockSource[];
  check: GroupCheck;
  /** A spare block agrees with the others somewhere that is not all zeros. */
  isCodecConfirmed: boolean;
  /** The blocks that neither a checksum nor a spare block vouches for, in some place. */
  unchecked: number[];
}

/**
 * Reads all of a group. A checksum is bound to neither its block nor its group, so only parity can expose a block
 * that is intact but does not belong, or a wrong codec. Such a block is dropped, and the check starts again.
 */
export async function examine(directory: string, options: BlockGroupOptions): Promise<Examination> {
  const group = await openGroup(directory, options);
  const { ranked, disputed } = await rankCopies(group, sourcesOf(group), options);
  const inconsistent: BlockSource[] = [];
  let bytesRead = 0;
  let refusal: ShardsmithError | undefined;
  for (;;) {
    const trusted = ranked.filter((source) => !inconsistent.includes(source));
    const sources = trusted.filter((source) => source === trusted.find(({ copy }) => copy.index === source.copy.index));
    const check = await checkGroup(readable(group, sources), options);
    bytesRead += check.bytesRead;
    const [stripe] = check.inconsistentStripes;
    if (stripe === undefined) {
      // Dropping blocks until nothing is left to disagree would prove nothing.
      if (refusal && check.lost.length > 0) throw refusal;
      // The length may have come from the size of a block that has now proved wrong.
      if (refusal && group.openLengths && options.length === undefined) throw lengthNeeded(group.openLengths);
      await checkPadding(group, sources, options);
      const { bare } = surveySpares(group, sources, check, 1);
      const { spare } = surveySpares(group, sources, check, refusal ? SPARES_AFTER_BLAME : 1);
      const isCodecConfirmed = spare.some((offset) => sources.some((source) => source.spansWithContent.has(offset)));
      const unchecked = sources
        .filter(({ meta, copy }) => (!meta || disputed.has(copy.index)) && bare.some((offset) => offset < copy.size!))
        .map(({ copy }) => copy.index);
      return { group, sources, inconsistent, check: { ...check, bytesRead }, isCodecConfirmed, unchecked };
    }
    refusal ??= disagreement(group, stripe);
    const suspects = (await findSuspects(group, sources, stripe, options)) ?? sources.filter(({ meta }) => !meta);
    if (suspects.length === 0) throw refusal;
    inconsistent.push(...suspects);
  }
}

/** Where the block that ends the group is decoded, it must come out as zeros past the end. */
async function checkPadding(group: BlockGroup, sources: BlockSource[], options: PassOptions): Promise<void> {
  const { layout, length } = group;
  const stripe = stripeAt(layout, length, countStripes(layout, length) - 1);
  const { unit, from, to } = dataRanges(stripe, length - 1, length)[0]!;
  const fetcher = new StripeFetcher(readable(group, sources), options);
  try {
    for await (const spans of fetcher.fetch([stripe], () => [{ unit, from, to }], { keepGoing: true })) {
      const padding = spans.views(unit, to, spans.spanStart(Math.ceil(to / layout.spanBytes)));
      if (padding.some((view) => view.some((byte) => byte !== 0))) throw disagreement(group, stripe.index);
    }
  } finally {
    await fetcher.close();
  }
}

function disagreement({ name, length }: BlockGroup, stripe: number): ShardsmithError {
  const message =
    `the files contradict the policy ${name} with a length of ${length}: parity does not agree with data in ` +
    `stripe ${stripe}. The codec or the length is wrong, or blocks are swapped, foreign or corrupt`;
  return new ShardsmithError('ERR_CORRUPT', message, { policy: name, length, stripe });
}

/** Puts each block's best copy first, and finds the blocks whose intact copies differ. */
async function rankCopies(group: BlockGroup, sources: BlockSource[], options: PassOptions) {
  const scans = [];
  for (const source of sources) {
    const hasRival = sources.some((other) => other !== source && other.copy.index === source.copy.index);
    scans.push({ source, ...(hasRival ? await scan(group, source, options) : { faults: 0, digest: 0 }) });
  }
  const intact = scans.filter(({ faults, source }) => faults === 0 && source.meta);
  const differing = intact.filter((a) =>
    intact.some((b) => a.source.copy.index === b.source.copy.index && a.digest !== b.digest),
  );
  scans.sort((a, b) => a.faults - b.faults);
  const ranked = scans.map(({ source }) => source).sort((a, b) => Number(!a.meta) - Number(!b.meta));
  return { ranked, disputed: new Set(differing.map(({ source }) => source.copy.index)) };
}

async function scan({ layout, length }: BlockGroup, source: BlockSource, options: PassOptions) {
  const buffer = Buffer.allocUnsafe(layout.cellBytes);
  let [faults, digest] = [0, 0];
  for (const stripe of stripesOf(layout, length)) {
    for (const { unit, to } of shardRanges(layout, stripe, [source.copy.index])) {
      const reading = source.read({ stripe, unit, firstSpan: 0, bytes: to }, buffer.subarray(0, to));
      const read = await withDeadline(reading, `reading ${source.copy.path}`, options).catch(() => undefined);
      throwIfAborted(options.signal);
      if (!read) return { faults: Number.MAX_SAFE_INTEGER, digest };
      faults += read.damaged.length;
      digest = extendDigest(digest, read.checksums);
    }
  }
  return { faults, digest };
}

/** The block offsets of the spans that have this many blocks to spare, and of those that have not. */
function surveySpares(group: BlockGroup, sources: readonly BlockSource[], { damage }: GroupCheck, spares: number) {
  const { layout, length } = group;
  const blocks = allShards(layout).map((index) => ({
    size: shardContentBytes(layout, length, index),
    faults: sources.some(({ copy }) => copy.index === index) ? damage[index]! : [{ offset: 0, length }],
  }));
  const [spare, bare]: [number[], number[]] = [[], []];
  for (const stripe of stripesOf(layout, length)) {
    for (let inCell = 0; inCell < stripe.cellBytes; inCell += layout.spanBytes) {
      const at = stripe.index * layout.cellBytes + inCell;
      const known = blocks.filter(
        ({ size, faults }) =>
          at >= size || !faults.some((fault) => at >= fault.offset && at < fault.offset + fault.length),
      );
      (known.length >= layout.dataShards + spares ? spare : bare).push(at);
    }
  }
  return { spare, bare };
}

/** The one smallest set of blocks without which a stripe agrees, and still has spare blocks to show it. */
async function findSuspects(group: BlockGroup, sources: BlockSource[], stripeIndex: number, options: PassOptions) {
  const { layout } = group;
  const stripe = stripeAt(layout, group.length, stripeIndex);
  const alone = { ...group, length: stripe.bytes };
  const shifted = (source: ShardSource): ShardSource => ({
    healthKey: source.healthKey,
    read: (run, into, signal) => source.read({ ...run, stripe }, into, signal),
    close: () => source.close(),
  });
  for (
    let count = 1;
    count <= Math.min(MOST_SUSPECTS, layout.totalShards - layout.dataShards - SPARES_AFTER_BLAME);
    count++
  ) {
    const explanations: BlockSource[][] = [];
    for (const suspects of combinations(sources, count)) {
      const rest = sources.filter((source) => !suspects.includes(source));
      const trial = readable(alone, rest);
      const check = await checkGroup(
        { ...trial, sources: trial.sources.map((source) => source && shifted(source)) },
        { ...options, onProgress: undefined },
      );
      const agrees =
        check.inconsistentStripes.length === 0 &&
        surveySpares(alone, rest, check, SPARES_AFTER_BLAME).bare.length === 0;
      if (agrees) explanations.push(suspects);
    }
    if (explanations.length > 0) return explanations.length === 1 ? explanations[0] : undefined;
  }
  return undefined;
}

function combinations<T>(items: readonly T[], count: number): T[][] {
  if (count === 0) return [[]];
  return items.flatMap((item, i) => combinations(items.slice(i + 1), count - 1).map((rest) => [item, ...rest]));
}

/** What is made from the blocks is no more open than they are. */
export async function permissionsOf({ sources }: Examination): Promise<number> {
  const { path } = sources[0]!.copy;
  return ((await withContext(`cannot read ${path}`, () => stat(path))).mode & 0o666) | 0o600;
}
