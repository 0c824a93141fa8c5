import { checkFlag, checkInteger } from '../../base/arguments.js';
import type { CallOptions } from '../../base/clock.js';
import { ShardsmithError } from '../../base/errors.js';
import { allShards } from '../../format/layout.js';
import { checkShards } from '../../repair/check.js';
import { findGroup, type Group, groupsAfter, needsUpkeep } from '../catalog/groups.js';
import { readSetting, writeSetting } from '../catalog/settings.js';
import type { Context } from '../context.js';
import { Topology } from '../targets/topology.js';
import { reportDamage } from './damage.js';
import { examineShards } from './examine.js';
import { type GroupProblem, problemOf } from './repair.js';

const GROUPS_AT_ONCE = 64;
const SAVE_EVERY_MS = 1000;

/** How fast and how far one run of `scrub` goes. */
export interface ScrubOptions extends CallOptions {
  /** Limits the bytes read. Default: no limit. */
  bytesPerSecond?: number;
  /** Stop after the group in which this many bytes have been read. The next scrub goes on from there. */
  maxBytes?: number;
  /** Start from the beginning, even if the last scrub did not finish. */
  restart?: boolean;
  onProgress?: (progress: { bytes: number; totalBytes: undefined }) => void;
}

/** What one run of `scrub` found. */
export interface ScrubResult {
  /** Of the groups that this run checked. */
  status: 'healthy' | 'damaged' | 'unrecoverable';
  groupsChecked: number;
  bytesRead: number;
  /** Whether it went on from an earlier run. */
  wasResumed: boolean;
  /** Whether it reached the last group. */
  isComplete: boolean;
  /** Queued for repair. `error.details.shards` says which shards are at fault. */
  damaged: GroupProblem[];
  unrecoverable: GroupProblem[];
}

/** Reads every span of every live group, and queues what is damaged. The catalog keeps its place. */
export async function scrub(context: Context, options: ScrubOptions): Promise<ScrubResult> {
  const { catalog, io } = context;
  const { signal, restart = false, bytesPerSecond, onProgress } = options;
  const maxBytes = options.maxBytes === undefined ? Infinity : checkInteger('maxBytes', options.maxBytes, 1);
  if (bytesPerSecond !== undefined) checkInteger('bytesPerSecond', bytesPerSecond, 1);
  let cursor = checkFlag('restart', restart)
    ? ''
    : ((await catalog.read((db) => readSetting<string>(db, 'scrub'), signal)) ?? '');
  const progress = { groupsChecked: 0, bytesRead: 0, wasResumed: cursor !== '', isComplete: false };
  const damaged: GroupProblem[] = [];
  const unrecoverable: GroupProblem[] = [];
  let savedMs = io.clock.now();
  const save = () => catalog.write(({ db }) => writeSetting(db, 'scrub', cursor));

  try {
    while (!progress.isComplete && progress.bytesRead < maxBytes) {
      const topology = await Topology.load(context, signal);
      const page = await catalog.read((db) => groupsAfter(db, cursor, GROUPS_AT_ONCE), signal);
      for (const { id } of page) {
        if (progress.bytesRead >= maxBytes) break;
        // Under a limit a page takes long, and its groups may have been moved or deleted meanwhile.
        const group = await catalog.read((db) => findGroup(db, id), signal);
        if (group && needsUpkeep(group)) {
          const { bytesRead, error } = await scrubGroup(context, topology, group, options);
          if (error) (error.code === 'ERR_UNRECOVERABLE' ? unrecoverable : damaged).push(problemOf(group, error));
          progress.groupsChecked++;
          progress.bytesRead += bytesRead;
          onProgress?.({ bytes: progress.bytesRead, totalBytes: undefined });
        }
        cursor = id;
        if (io.clock.now() - savedMs < SAVE_EVERY_MS) continue;
        await save();
        savedMs = io.clock.now();
      }
      progress.isComplete = page.length < GROUPS_AT_ONCE && cursor === (page.at(-1)?.id ?? cursor);
    }
    if (progress.isComplete) cursor = '';
  } finally {
    await save();
  }
  const status = unrecoverable.length > 0 ? 'unrecoverable' : damaged.length > 0 ? 'damaged' : 'healthy';
  return { status, ...progress, damaged, unrecoverable };
}

async function scrubGroup(
  context: Context,
  topology: Topology,
  group: Group,
  { signal, bytesPerSecond }: ScrubOptions,
) {
  const findings = await examineShards(context, topology, group, signal);
  const found = findings.filter(({ size }) => size !== undefined).map(({ copy }) => copy);
  const places = await context.targets.sourcesOf(group, found);
  const check = await checkShards(group.description, places, { ...context.io, signal, bytesPerSecond });
  const faults = new Map<number, 'damaged' | 'dropped' | 'missing'>();
  for (const shard of allShards(group.description)) {
    const verdict = findings.find(({ copy }) => copy.shard === shard)?.verdict ?? 'missing';
    if (verdict === 'missing' || verdict === 'away') faults.set(shard, 'missing');
    else if (check.distrusted.includes(shard) && check.isRecoverable) faults.set(shard, 'dropped');
    else if (verdict === 'damaged' || check.damage[shard]!.length > 0) faults.set(shard, 'damaged');
  }
  if (faults.size === 0 && check.isRecoverable) return { bytesRead: check.bytesRead };

  const now = await context.catalog.read((db) => findGroup(db, group.id), signal);
  if (!now || !needsUpkeep(now)) return { bytesRead: check.bytesRead }; // Its shards were deleted under the scrub.
  await reportDamage(context, group, faults);
  const shards = [...faults.keys()];
  const what = `shards ${shards.join(', ')} are missing, damaged or out of reach`;
  const error = check.isRecoverable
    ? new ShardsmithError('ERR_CORRUPT', what, { shards })
    : new ShardsmithError('ERR_UNRECOVERABLE', `${what}, and the rest cannot make up for them`, { shards });
  return { bytesRead: check.bytesRead, error };
}
