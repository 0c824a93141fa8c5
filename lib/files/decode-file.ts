import { realpath } from 'node:fs/promises';
import { invalidArgument } from '../base/errors.js';
import { stripeCapacity } from '../format/layout.js';
import { wholeStripesIn } from '../format/spans.js';
import type { PassOptions } from '../repair/pacer.js';
import { describeFound, type Finding, type GroupSummary, sealedGroupOf } from '../stripe/find-group.js';
import { readerOf } from '../stripe/open-reader.js';
import type { KnownGroup } from '../stripe/stored-group.js';
import type { ReadStatistics } from '../stripe/stripe-fetch.js';
import type { ReadOptions } from '../stripe/stripe-fetcher.js';
import { appendRange, type ByteRange, type RangeOptions, resolveRange } from '../stripe/striped-reader.js';
import {
  findAt,
  type Locations,
  localPathsOf,
  type SearchOptions,
  type Unreadable,
  unreadableOf,
} from './locations.js';
import { checkFileOptions } from './options.js';
import { checkSink, type OutputOptions, type OutputSink, withProgress, writeOutput } from './output.js';
import { permissionsOf } from './permissions.js';

/** Options of `decodeFile`. */
export interface DecodeFileOptions
  extends ReadOptions,
    RangeOptions,
    SearchOptions,
    OutputOptions,
    Pick<PassOptions, 'onProgress'> {
  /** Write what can be saved of a file that is beyond repair, with zeros for the rest. Then look at `isComplete`. */
  salvage?: boolean;
}

/** What `decodeFile` wrote, and the faults that it met. */
export interface DecodeResult {
  name: string;
  groupId: string;
  code: string;
  backend: string;
  /** The bytes written. */
  length: number;
  /** Shards that were not found. */
  missing: number[];
  /** Shards in which this read met damage. It does not look for more. */
  damaged: number[];
  /** Locations and shards that could not be opened, and why. */
  unreadable: Unreadable[];
  /** Shards of other groups that lie among these. They were not used. */
  otherGroups: GroupSummary[];
  /** False only with `salvage`: some bytes are lost, or no footer is left to say where the file ends. */
  isComplete: boolean;
  /** The ranges of the original file that came out as zeros. */
  lost: ByteRange[];
  statistics: ReadStatistics;
}

/** Decodes the one group at `shards` into a file or stream. A file appears whole or not at all. */
export async function decodeFile(
  shards: Locations,
  output: OutputSink,
  options: DecodeFileOptions = {},
): Promise<DecodeResult> {
  checkSink(output);
  checkFileOptions(options);
  resolveRange(options, 0);
  const finding = await findAt(shards, { ...options, acceptLargest: options.salvage });
  if (typeof output === 'string') await refuseShard(output, finding);
  const group = options.salvage && !finding.seal ? wholeStripesOf(finding) : sealedGroupOf(finding);
  const { from, to } = resolveRange(options, group.length);
  const lost: ByteRange[] = [];
  const damaged = new Set<number>();
  const reader = readerOf(finding, options, group);
  reader.on('damage', ({ shard }) => damaged.add(shard)).on('failure', ({ shard }) => damaged.add(shard));

  const onLost = options.salvage ? (range: ByteRange) => appendRange(lost, range) : undefined;
  const length = to - from;
  const produce = withProgress(
    (signal) => reader.chunks({ offset: from, length, signal, onLost }),
    length,
    options.onProgress,
  );

  try {
    await writeOutput(output, produce, { ...options, permissions: await permissionsOf(finding) });
  } finally {
    await reader.close();
  }
  return {
    name: describeFound(finding).name,
    groupId: group.id,
    code: group.code,
    backend: reader.backend,
    length,
    missing: reader.missingShards,
    damaged: [...damaged].sort((a, b) => a - b),
    unreadable: unreadableOf(finding),
    otherGroups: finding.others.map(describeFound),
    isComplete: lost.length === 0 && finding.seal !== undefined,
    lost,
    statistics: reader.statistics,
  };
}

/** Not even `force` lets the output take the place of a shard that it is made from. */
async function refuseShard(output: string, finding: Finding): Promise<void> {
  const follow = (path: string) => realpath(path).catch(() => undefined);
  const real = await follow(output);
  if (real && (await Promise.all(localPathsOf(finding).map(follow))).includes(real)) {
    throw invalidArgument('output', 'a file that is not one of the shards', output);
  }
}

/** As much of an unsealed group as its longest shard could hold. */
function wholeStripesOf({ group, copies }: Finding): KnownGroup {
  const longest = copies.reduce((most, { place }) => Math.max(most, place.probe!.size), 0);
  return { ...group, length: wholeStripesIn(group, longest) * stripeCapacity(group) };
}
