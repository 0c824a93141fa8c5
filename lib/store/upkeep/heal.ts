import { checkInteger } from '../../base/arguments.js';
import { sleep } from '../../base/clock.js';
import { hasCode, type ShardsmithError, toShardsmithError } from '../../base/errors.js';
import { isAnyRepairClaimed } from '../catalog/jobs.js';
import { type Context, inLanes } from '../context.js';
import { recoverOverdue } from '../objects/recovery.js';
import type { CallOptions } from '../options.js';
import { Topology } from '../targets/topology.js';
import { collectGarbage } from './collect.js';
import { type JobOptions, runJobs } from './jobs.js';
import { explainFaults, type GroupProblem, problemOf } from './repair.js';
import { queueRepairs } from './survey.js';

const REPAIRS_AT_ONCE = 4;
const POLL_MS = 200;

export interface HealOptions extends CallOptions {
  /** Limits the bytes that rebuilds read, and those that they write. */
  bytesPerSecond?: number;
  /** For this run only. */
  deleteGraceMs?: number;
}

export interface HealResult {
  shardsRebuilt: number;
  bytesRead: number;
  bytesWritten: number;
  shardsDeleted: number;
  /** Keys whose writers were past the hard limit. */
  recovered: string[];
  /** Groups that have lost too much, at least while targets are away. Their shards are kept. */
  unrecoverable: GroupProblem[];
  /** Groups that can be read, but still lack shards. */
  degraded: GroupProblem[];
  /** Recoveries and jobs that failed for other reasons. They will be tried again. */
  errors: ShardsmithError[];
}

/** Does now what workers do in the background, and does not wait for targets that are away. */
export async function heal(context: Context, options: HealOptions): Promise<HealResult> {
  const { signal, bytesPerSecond } = options;
  const graceMs = checkInteger('deleteGraceMs', options.deleteGraceMs ?? context.limits.deleteGraceMs);
  const lanes = bytesPerSecond === undefined ? REPAIRS_AT_ONCE : 1;
  if (bytesPerSecond !== undefined) checkInteger('bytesPerSecond', bytesPerSecond, 1);
  const totals = { shardsRebuilt: 0, bytesRead: 0, bytesWritten: 0 };
  const problems = new Map<string, GroupProblem>();
  const recovered: string[] = [];
  const errors: ShardsmithError[] = [];
  const jobOptions: JobOptions = {
    isPatient: false,
    signal,
    bytesPerSecond,
    onRebuild({ rebuilt, bytesRead, bytesWritten }) {
      totals.shardsRebuilt += rebuilt.length;
      totals.bytesRead += bytesRead;
      totals.bytesWritten += bytesWritten;
    },
    onRepaired: (id, problem) => (problem ? problems.set(id, problem) : problems.delete(id)),
    onError: (error) => errors.push(toShardsmithError(error, 'cannot repair')),
  };

  await recoverOverdue(context, signal, (key, error) => (error ? errors.push(error) : recovered.push(key)));
  // First, since it may free the space that the rebuilds need.
  let shardsDeleted = await collectGarbage(context, graceMs, signal);
  await queueRepairs(context, await Topology.inspectAll(context, signal), {
    isPatient: false,
    signal,
    onStuck: (assessment) => problems.set(assessment.group.id, problemOf(assessment.group, explainFaults(assessment))),
  });
  for (;;) {
    await inLanes(lanes, () => runJobs(context, jobOptions));
    // Damage that a rebuild met in its sources is queued in the background.
    await context.settled();
    await runJobs(context, jobOptions);
    // Another worker may have died, and then its job passes to us.
    if (!(await context.catalog.read(isAnyRepairClaimed, signal))) break;
    await sleep(POLL_MS, { ...context.io, signal });
  }
  shardsDeleted += await collectGarbage(context, graceMs, signal);

  const all = [...problems.values()].sort((a, b) => (a.key === b.key ? a.offset - b.offset : a.key < b.key ? -1 : 1));
  const isHopeless = ({ error }: GroupProblem) => hasCode(error, 'ERR_UNRECOVERABLE', 'ERR_CORRUPT');
  const [unrecoverable, degraded] = [all.filter(isHopeless), all.filter((problem) => !isHopeless(problem))];
  return { ...totals, shardsDeleted, recovered, unrecoverable, degraded, errors };
}
