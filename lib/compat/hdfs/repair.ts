import { link, readFile, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { totalBytes } from '../../base/buffers.js';
import { asideName, syncDirectory, unlinkIfPresent } from '../../base/disk.js';
import { DurableFile } from '../../base/durable-file.js';
import { ShardsmithError, throwIfAborted, withContext } from '../../base/errors.js';
import { shardRanges, stripesOf, unitBytes } from '../../format/layout.js';
import { Pacer } from '../../repair/pacer.js';
import { StripeFetcher } from '../../stripe/stripe-fetcher.js';
import { type Examination, examine, permissionsOf } from './examine.js';
import { metaPathOf } from './find-blocks.js';
import { formatChecksums, formatHeader } from './meta.js';
import { type BlockGroupOptions, readable } from './open-group.js';
import { assertRecoverable, type BlockGroupReport, type BlockReport, reportOn } from './report.js';

/** What a repair did. The other fields describe the group as it was before. */
export interface BlockGroupRepair extends BlockGroupReport {
  blocksRebuilt: number;
  /** The block and meta files that were written. */
  written: string[];
  /** Files that were in the way, and may still be of use. */
  movedAside: { from: string; to: string }[];
  bytesWritten: number;
}

/** The files to write for one block. */
interface Job {
  index: number;
  path: string;
  metaPath: string;
  /** False if only the meta file is at fault. */
  writesBlock: boolean;
  /** Files to keep under another name. */
  displaced: string[];
}

/**
 * Rebuilds the missing and damaged block and meta files of the group below `directory`, as Hadoop would write them.
 * Each is written under another name, and renamed once it is durable.
 */
export async function repairBlockGroup(directory: string, options: BlockGroupOptions): Promise<BlockGroupRepair> {
  const examination = await examine(directory, options);
  const report = reportOn(examination, options);
  assertRecoverable(examination, report);
  const jobs = report.blocks
    .filter(({ status }) => status === 'missing' || status === 'damaged')
    .map((block) => planJob(directory, examination, report, block));
  const result: BlockGroupRepair = {
    ...report,
    blocksRebuilt: jobs.length,
    written: [],
    movedAside: [],
    bytesWritten: 0,
  };
  for (const path of examination.group.found.partials) {
    await withContext(`cannot remove ${path}`, () => unlinkIfPresent(path));
  }
  if (jobs.length === 0) return result;

  const permissions = await permissionsOf(examination);
  const files = new Map<string, DurableFile>();
  try {
    for (const path of jobs.flatMap(pathsOf)) {
      files.set(path, await DurableFile.create(path, 'replace', permissions));
    }
    await writeFiles(examination, jobs, files, result, options);
    for (const job of jobs) {
      throwIfAborted(options.signal);
      await withContext(`cannot replace ${job.path}`, () => install(job, files, result));
    }
  } finally {
    await Promise.allSettled([...files.values()].map((file) => file.abort()));
  }
  return result;
}

/** Puts a block's new files in place. Killed at any step, it leaves the group no worse than it was. */
async function install(job: Job, files: Map<string, DurableFile>, result: BlockGroupRepair): Promise<void> {
  const paths = pathsOf(job);
  // One suffix for both files keeps a block and its meta file together.
  const suffix = asideName('');
  for (const from of job.displaced) {
    if (from === job.metaPath && (await haveSameBytes(from, files.get(from)!.writtenPath))) continue;
    const to = from + suffix;
    // The old file's good parts may be needed until the new one has its name. Not every file system has links.
    await link(from, to).catch(() => rename(from, to));
    await syncDirectory(dirname(to));
    result.movedAside.push({ from, to });
  }
  // The block goes first: all that was right in the old meta file is right for the new block too.
  for (const path of paths) {
    await files.get(path)!.commit();
    files.delete(path);
    result.written.push(path);
  }
  // The meta file of an older generation has a name of its own.
  for (const path of job.displaced) if (!paths.includes(path)) await unlinkIfPresent(path);
}

function pathsOf({ path, metaPath, writesBlock }: Job): string[] {
  return writesBlock ? [path, metaPath] : [metaPath];
}

function planJob(directory: string, examination: Examination, report: BlockGroupReport, block: BlockReport): Job {
  const { id, generation, current, stale, unfinished } = examination.group.found;
  if (generation === undefined) {
    const message = 'no meta file is left to give the generation stamp, so none can be rebuilt. The bytes can be read';
    throw new ShardsmithError('ERR_UNRECOVERABLE', message, { report });
  }
  const { index } = block;
  const folders = new Set(current.map(({ path }) => dirname(path)));
  const path =
    block.path ??
    [...current, ...stale].find((place) => place.index === index)?.path ??
    join(folders.size === 1 ? [...folders][0]! : directory, `blk_${id + BigInt(index)}`);
  const source = examination.sources.find(({ copy }) => copy.index === index);
  const writesBlock = !source || block.damage.length > 0 || source.copy.size !== block.length;
  // A file is overwritten only if all of it was read as this block, and nothing about its successor is in doubt.
  const isSuperseded =
    source &&
    !source.failure &&
    source.copy.size! <= block.length &&
    report.unconfirmed.every((doubt) => doubt === 'cellSize' || doubt === 'order');
  const old = [...current, ...stale, ...unfinished].find((place) => place.path === path);
  const oldMeta = old?.generation === undefined ? [] : [metaPathOf(path, old.generation)];
  const oldBlock = old?.hasBlock && writesBlock ? [path] : [];
  return {
    index,
    path,
    metaPath: metaPathOf(path, generation),
    writesBlock,
    displaced: isSuperseded ? [] : [...oldBlock, ...oldMeta],
  };
}

async function writeFiles(
  { group, sources }: Examination,
  jobs: readonly Job[],
  files: ReadonlyMap<string, DurableFile>,
  totals: { bytesRead: number; bytesWritten: number },
  options: BlockGroupOptions,
): Promise<void> {
  const { layout, length, checksumming } = group;
  const append = async (path: string, buffers: Buffer[]) => {
    const file = files.get(path);
    if (!file) return;
    totals.bytesWritten += totalBytes(buffers);
    await file.write(buffers);
  };
  const indexes = jobs.map(({ index }) => index);
  const pacer = new Pacer(length, options);
  const fetcher = new StripeFetcher(readable(group, sources), { ...options, readAheadBytes: pacer.readAheadBytes });
  try {
    for (const { metaPath } of jobs) await append(metaPath, [formatHeader(checksumming)]);
    for await (const spans of fetcher.fetch(stripesOf(layout, length), (stripe) =>
      shardRanges(layout, stripe, indexes),
    )) {
      await Promise.all(
        jobs.flatMap(({ index, path, metaPath }) => {
          const views = spans.views(index, 0, unitBytes(layout, spans.stripe, index));
          const checksums = views.map((view) => formatChecksums(checksumming, view));
          return [append(path, views), append(metaPath, checksums)];
        }),
      );
      await pacer.afterStripe(spans, fetcher.bytesRead);
    }
  } finally {
    await fetcher.close();
  }
  totals.bytesRead += fetcher.bytesRead;
}

function haveSameBytes(a: string, b: string): Promise<boolean> {
  return Promise.all([readFile(a), readFile(b)]).then(
    ([first, second]) => first.equals(second),
    () => false,
  );
}
