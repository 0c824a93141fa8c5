import { checkInteger } from '../../base/arguments.js';
import { sleep } from '../../base/clock.js';
import { hasCode, type ShardsmithError, toShardsmithError } from '../../base/errors.js';
import { inLanes } from '../../base/lanes.js';
import { isAnyRepairClaimed, requeueJobs } from '../catalog/jobs.js';
import type { Context } from '../context.js';
import { describeTarget } from '../targets/membership.js';
import { Topology } from '../targets/topology.js';
import { type CleanUpResult, cleanUp } from './clean-up.js';
import { type CleanUpOptions, collectGarbage } from './collect.js';
import { type JobOptions, runJobs } from './jobs.js';
import { explainFaults, type GroupProblem, problemOf } from './repair.js';
import { queueRepairs } from './survey.js';

const REPAIRS_AT_ONCE = 4;
const POLL_MS = 200;
const JOBS_AT_ONCE = 1000;

/** Settings of one run of `heal`. */
export interface HealOptions extends CleanUpOptions {
  /** Limits the bytes that rebuilds read, and those that they write. */
  bytesPerSecond?: number;
}

/** What `heal` did, and what is still wrong. */
export interface HealResult extends CleanUpResult {
  shardsRebuilt: number;
  bytesRead: number;
  bytesWritten: number;
  /** The targets that it did without, and why. */
  targetsAway: { location: string; error: ShardsmithError }[];
  /** Groups that have lost too much, at least while targets are away. Their shards are kept. */
  unrecoverable: GroupProblem[];
  /** Groups that can be read, but still lack shards. */
  degraded: GroupProblem[];
}

/** Does now what workers do in the background, and does not wait for targets that are away. */
export async function heal(context: Context, options: HealOptions): Promise<HealResult> {
  const { signal, bytesPerSecond } = options;
  const lanes = bytesPerSecond === undefined ? REPAIRS_AT_ONCE : 1;
  if (bytesPerSecond !== undefined) checkInteger('bytesPerSecond', bytesPerSecond, 1);
  const totals = { shardsRebuilt: 0, bytesRead: 0, bytesWritten: 0 };
  const problems = new Map<string, GroupProblem>();
  /** Jobs that this call has queued, and not run. */
  const owed = new Set<string>();
  // First, since it may free the space that the rebuilds need.
  const before = await cleanUp(context, options);
  const { errors } = before;
  const jobOptions: JobOptions = {
    isPatient: false,
    signal,
    bytesPerSecond,
    onRebuild({ rebuilt, bytesRead, bytesWritten }) {
      totals.shardsRebuilt += rebuilt.length;
      totals.bytesRead += bytesRead;
      totals.bytesWritten += bytesWritten;
    },
    onRepaired(id, problem) {
      owed.delete(id);
      if (problem) problems.set(id, problem);
      else problems.delete(id);
    },
    onError(error, id) {
      owed.delete(id);
      errors.push(toShardsmithError(error, 'cannot repair'));
    },
  };

  // With no grace, so that other workers who claim these jobs do not wait for the targets either.
  const topology = await Topology.inspectAll(context, signal, 0);
  await queueRepairs(context, topology, {
    isPatient: false,
    signal,
    onQueued: (id) => owed.add(id),
    onStuck: (assessment) => problems.set(assessment.group.id, problemOf(assessment.group, explainFaults(assessment))),
  });
  for (;;) {
    await inLanes(lanes, () => runJobs(context, jobOptions));
    // Damage that a rebuild met in its sources is queued in the background.
    await context.settled();
    await runJobs(context, jobOptions);
    // Another worker may have died, and then its job passes to us.
    if (await context.catalog.read(isAnyRepairClaimed, signal)) await sleep(POLL_MS, { ...context.io, signal });
    else if (!(await takeBack(context, owed, signal))) break;
  }
  const deleted = await collectGarbage(context, options, (error) => errors.push(error));

  const targetsAway: HealResult['targetsAway'] = [];
  for (const row of topology.rows.values()) {
    const { error } = topology.inspections.get(row.id)!;
    if (error) targetsAway.push({ location: (await describeTarget(context, row)).location, error });
  }
  const all = [...problems.values()].sort((a, b) => (a.key === b.key ? a.offset - b.offset : a.key < b.key ? -1 : 1));
  const isHopeless = ({ error }: GroupProblem) => hasCode(error, 'ERR_UNRECOVERABLE', 'ERR_CORRUPT');
  const [unrecoverable, degraded] = [all.filter(isHopeless), all.filter((problem) => !isHopeless(problem))];
  return { ...totals, ...before, shardsDeleted: before.shardsDeleted + deleted, targetsAway, unrecoverable, degraded };
}

/** Queues again the jobs that other workers ran without success, to learn why. Returns whether there are any. */
async function takeBack(context: Context, owed: Set<string>, signal?: AbortSignal): Promise<boolean> {
  const ids = [...owed];
  owed.clear();
  while (ids.length > 0) {
    const some = ids.splice(-JOBS_AT_ONCE);
    for (const id of await context.catalog.write(({ db }) => requeueJobs(db, some), signal)) owed.add(id);
  }
  return owed.size > 0;
}
