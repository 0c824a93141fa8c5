import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { checkText } from '../../base/arguments.js';
import { type WaitOptions, withDeadline } from '../../base/clock.js';
import { nameOfPartial } from '../../base/disk.js';
import { invalidArgument, ShardsmithError, withContext } from '../../base/errors.js';

// Replicated blocks have positive ids, and do not match.
const FILE_NAME = /^blk_(-[1-9]\d{0,18})(?:_(\d{1,19})\.meta)?$/;
const GROUPS_LISTED = 10;
export const MOST_BLOCKS = 16;

/** One folder's copy of a block. Either of its two files may be absent. */
export interface BlockPlace {
  index: number;
  /** Where the block file is, or would be. */
  path: string;
  hasBlock: boolean;
  /** From the name of its newest meta file. */
  generation?: bigint;
}

/** Files of the group that are not used. */
export interface IgnoredBlock {
  path: string;
  /**
   * `stale`: of an older generation. `unfinished`: in a datanode's `rbw` folder. `duplicate`: a copy that is at least
   * as good was used. `inconsistent`: the other blocks show that its bytes do not belong here.
   */
  reason: 'stale' | 'unfinished' | 'duplicate' | 'inconsistent';
}

export interface FoundBlocks {
  id: bigint;
  /** The highest stamp. Undefined if there is no meta file at all. */
  generation: bigint | undefined;
  current: BlockPlace[];
  stale: BlockPlace[];
  unfinished: BlockPlace[];
  /** What a killed repair left of the group's files. */
  partials: string[];
}

/** Which block group to look for. */
export interface FindOptions extends WaitOptions {
  /** The group to use, where there are several: its id, or the id or name of any of its blocks. */
  group?: string | bigint;
}

const groupOf = (blockId: bigint) => blockId & ~15n;

export const metaPathOf = (blockPath: string, generation: bigint) => `${blockPath}_${generation}.meta`;

/** Finds the files of one block group, anywhere below `directory`. */
export async function findBlocks(directory: string, options: FindOptions): Promise<FoundBlocks> {
  const wanted = options.group === undefined ? undefined : parseGroup(options.group);
  const groups = new Map<bigint, Map<string, BlockPlace>>();
  const partials: { id: bigint; file: string }[] = [];
  for await (const file of walk(checkText('directory', directory), new Set(), options)) {
    const meantToBe = nameOfPartial(file);
    const [, blockId, stamp] = FILE_NAME.exec(basename(meantToBe ?? file)) ?? [];
    if (!blockId) continue;
    const id = groupOf(BigInt(blockId));
    if (meantToBe) partials.push({ id, file });
    if (meantToBe || (wanted !== undefined && id !== wanted)) continue;
    const places = groups.get(id) ?? new Map<string, BlockPlace>();
    const path = join(dirname(file), `blk_${blockId}`);
    const place = places.get(path) ?? { index: Number(BigInt(blockId) - id), path, hasBlock: false };
    if (stamp === undefined) place.hasBlock = true;
    else place.generation = newer(place.generation, BigInt(stamp));
    groups.set(id, places.set(path, place));
  }

  const id = onlyGroup([...groups.keys()], directory, wanted);
  const places = [...groups.get(id)!.values()].sort((a, b) => a.index - b.index || (a.path < b.path ? -1 : 1));
  const generation = places.map((place) => place.generation).reduce(newer);
  const found: FoundBlocks = {
    id,
    generation,
    current: [],
    stale: [],
    unfinished: [],
    partials: partials.filter((partial) => partial.id === id).map(({ file }) => file),
  };
  for (const place of places) {
    const isCurrent = (place.generation ?? generation) === generation;
    found[basename(dirname(place.path)) === 'rbw' ? 'unfinished' : isCurrent ? 'current' : 'stale'].push(place);
  }
  return found;
}

function newer(a: bigint | undefined, b: bigint | undefined): bigint | undefined {
  return a === undefined || (b !== undefined && b > a) ? b : a;
}

function parseGroup(group: string | bigint): bigint {
  const isText = typeof group === 'string' || typeof group === 'bigint';
  const [, blockId] = (isText && FILE_NAME.exec(`blk_${`${group}`.trim().replace(/^blk_/i, '')}`)) || [];
  if (blockId) return groupOf(BigInt(blockId));
  throw invalidArgument('group', 'a block id as text or a BigInt, such as blk_-9223372036854775792', group);
}

function onlyGroup(ids: bigint[], directory: string, wanted: bigint | undefined): bigint {
  if (ids.length === 1) return ids[0]!;
  if (ids.length === 0) {
    const what = wanted === undefined ? 'erasure-coded blocks (files named blk_-...)' : `blocks of group ${wanted}`;
    throw new ShardsmithError('ERR_NOT_FOUND', `there are no ${what} in ${directory}`, { directory });
  }
  const groups = ids.sort((a, b) => Number(a - b)).map((id) => `blk_${id}`);
  const listed = groups.slice(0, GROUPS_LISTED).join(', ') + (groups.length > GROUPS_LISTED ? ', ...' : '');
  const message = `${directory} holds ${groups.length} block groups (${listed}): choose one with --group`;
  throw new ShardsmithError('ERR_AMBIGUOUS', message, { groups });
}

/** Every file below a folder. Links are followed, and no folder is seen twice. */
async function* walk(directory: string, seen: Set<string>, options: WaitOptions): AsyncGenerator<string> {
  const list = () => Promise.all([realpath(directory), readdir(directory, { withFileTypes: true })]);
  const [real, entries] = await withDeadline(
    withContext(`cannot list ${directory}`, list),
    `listing ${directory}`,
    options,
  );
  if (seen.has(real)) return;
  seen.add(real);
  for (const entry of entries) {
    const path = join(directory, entry.name);
    const kind = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
    if (kind?.isFile()) yield path;
    // Only root may list the `lost+found` of a mounted disk.
    else if (kind?.isDirectory() && entry.name !== 'lost+found') yield* walk(path, seen, options);
  }
}
