import { hasCode, ShardsmithError } from '../../base/errors.js';
import type { Transaction } from '../catalog/database.js';
import { type Claim, claimJob, extendClaim, finishJob, SURVEY_JOB } from '../catalog/jobs.js';
import type { Context } from '../context.js';
import { Hold } from '../hold.js';
import { Topology } from '../targets/topology.js';
import { type GroupProblem, type RepairOptions, repairGroup } from './repair.js';
import { queueRepairs } from './survey.js';

/** Finds shards that have vanished from a target which is up. */
const SURVEY_EVERY_MS = 60 * 60_000;
const LONGEST_PAUSE_MS = 60 * 60_000;

export interface JobOptions extends RepairOptions {
  signal?: AbortSignal;
  /** Hears how each repair ended. */
  onRepaired(id: string, problem: GroupProblem | undefined): void;
  onError(error: unknown, id: string): void;
}

/** Runs jobs, the most urgent first, until none is ready. */
export async function runJobs(context: Context, options: JobOptions): Promise<void> {
  const { claimMs } = context.limits;
  for (;;) {
    // An impatient caller has queued what it wants tried, and must not go round and round on what fails.
    const claim = await context.catalog.write(
      (transaction) => claimJob(transaction, claimMs, options.isPatient),
      options.signal,
    );
    if (!claim) return;
    await runJob(context, claim, options);
  }
}

async function runJob(context: Context, claim: Claim, options: JobOptions): Promise<void> {
  const { claimMs } = context.limits;
  const renew = async (transaction: Transaction) => {
    if (await extendClaim(transaction, claim, claimMs)) return;
    throw new ShardsmithError('ERR_LEASE_LOST', `job ${claim.id} has passed to another worker`);
  };
  const hold = new Hold(context, renew, claimMs, options.signal);
  let pauseMs: number | undefined = Math.min(claimMs * 2 ** claim.attempts, LONGEST_PAUSE_MS);
  try {
    if (claim.id === SURVEY_JOB.id) {
      const { signal } = hold;
      await queueRepairs(context, await Topology.inspectAll(context, signal), { isPatient: true, signal });
      pauseMs = SURVEY_EVERY_MS;
    } else {
      const problem = await repairGroup(context, hold, claim.id, options);
      options.onRepaired(claim.id, problem);
      if (!problem) pauseMs = undefined;
    }
  } catch (error) {
    if (options.signal?.aborted) pauseMs = 0;
    else if (!hasCode(error, 'ERR_LEASE_LOST')) options.onError(error, claim.id);
  }
  hold.end();
  await context.catalog.write((transaction) => finishJob(transaction, claim, pauseMs));
}
