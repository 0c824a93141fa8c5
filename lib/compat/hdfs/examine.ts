import { stat } from 'node:fs/promises';
import { type ShardsmithError, withContext } from '../../base/errors.js';
import { inheritedPermissions } from '../../files/permissions.js';
import { allShards, shardContentBytes, stripeAt, stripesOf } from '../../format/layout.js';
import { checkGroup, type GroupCheck } from '../../repair/check.js';
import type { PassOptions } from '../../repair/pacer.js';
import type { ShardSource } from '../../stripe/shard-source.js';
import type { BlockSource } from './block-source.js';
import { checkEnds, disagreement } from './check-ends.js';
import { lengthNeeded } from './group-length.js';
import { type BlockGroup, type BlockGroupOptions, openGroup, readable, sourcesOf } from './open-group.js';
import { rankCopies } from './rank-copies.js';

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
  // A length that was taken from unchecked sizes falls with any disagreement.
  const guessedFrom = options.length === undefined && group.openLengths;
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
      if (refusal && guessedFrom) throw lengthNeeded(guessedFrom);
      if (check.lost.length === 0) await checkEnds(group, sources, options);
      else if (group.unprovenCut) throw group.unprovenCut.otherwise;
      const { bare } = surveySpares(group, sources, check, 1);
      const { spare } = surveySpares(group, sources, check, refusal ? SPARES_AFTER_BLAME : 1);
      const isCodecConfirmed = spare.some((offset) => sources.some((source) => source.spansWithContent.has(offset)));
      const unchecked = sources
        .filter(({ meta, copy }) => (!meta || disputed.has(copy.index)) && bare.some((offset) => offset < copy.size!))
        .map(({ copy }) => copy.index);
      return { group, sources, inconsistent, check: { ...check, bytesRead }, isCodecConfirmed, unchecked };
    }
    refusal ??= disagreement(group, stripe);
    // Blocks without checksums never outvote one that has them: wiped ones, being all zeros, agree with each other.
    const unsummed = sources.filter(({ meta }) => !meta);
    const candidates = unsummed.length > 0 ? unsummed : sources;
    const suspects = (await findSuspects(group, sources, candidates, stripe, options)) ?? unsummed;
    if (suspects.length === 0) throw guessedFrom ? lengthNeeded(guessedFrom) : refusal;
    inconsistent.push(...suspects);
  }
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

/** The one smallest set of candidates without which a stripe agrees, and still has spare blocks to show it. */
async function findSuspects(
  group: BlockGroup,
  sources: BlockSource[],
  candidates: BlockSource[],
  stripeIndex: number,
  options: PassOptions,
) {
  const { layout } = group;
  const stripe = stripeAt(layout, group.length, stripeIndex);
  const alone = { ...group, length: stripe.bytes };
  const shifted = (source: ShardSource): ShardSource => ({
    healthKey: source.healthKey,
    read: (run, into, signal) => source.read({ ...run, stripe }, into, signal),
    close: () => source.close(),
  });
  const mostSuspects = Math.min(MOST_SUSPECTS, layout.totalShards - layout.dataShards - SPARES_AFTER_BLAME);
  for (let count = 1; count <= mostSuspects; count++) {
    const explanations: BlockSource[][] = [];
    for (const suspects of combinations(candidates, count)) {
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
  return inheritedPermissions((await withContext(`cannot read ${path}`, () => stat(path))).mode);
}
