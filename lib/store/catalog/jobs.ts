import { newToken } from './catalog.js';
import type { Transaction } from './database.js';
import type { Db, JobRow } from './schema.js';

/** Looks over all groups, and queues those that need repair. It goes first, so that the rest go in order. */
export const SURVEY_JOB = { id: 'survey', priority: -2 };

const READY = 0;

export type Job = Pick<JobRow, 'id' | 'priority'>;
export type Claim = JobRow & { worker: string };

/** A job that is paused becomes ready, and one that is running will run again. Neither becomes less urgent. */
export async function queueJobs(db: Db, jobs: readonly Job[]): Promise<void> {
  if (jobs.length === 0) return;
  await db
    .insertInto('jobs')
    .values(jobs.map(({ id, priority }) => ({ id, priority, due_at: READY, worker: null, requests: 0, attempts: 0 })))
    .onConflict((conflict) =>
      conflict.column('id').doUpdateSet((row) => ({
        priority: row
          .case()
          .when('excluded.priority', '<', row.ref('jobs.priority'))
          .then(row.ref('excluded.priority'))
          .else(row.ref('jobs.priority'))
          .end(),
        requests: row('jobs.requests', '+', 1),
        due_at: row.case().when('jobs.worker', 'is', null).then(READY).else(row.ref('jobs.due_at')).end(),
      })),
    )
    .execute();
}

/** Asks again for those of these jobs that are not done. Returns their ids. */
export async function requeueJobs(db: Db, ids: readonly string[]): Promise<string[]> {
  const jobs = await db.selectFrom('jobs').select(['id', 'priority']).where('id', 'in', ids).execute();
  await queueJobs(db, jobs);
  return jobs.map(({ id }) => id);
}

/** Takes the most urgent job. Claims that have run out are up for grabs, and with `endPauses` so are old failures. */
export async function claimJob(
  { db, now }: Transaction,
  claimMs: number,
  endPauses: boolean,
): Promise<Claim | undefined> {
  await db
    .updateTable('jobs')
    .set({ due_at: READY, worker: null })
    .where('due_at', '>', READY)
    .where('due_at', '<=', now)
    .$if(!endPauses, (query) => query.where('worker', 'is not', null))
    .execute();
  const job = await db
    .selectFrom('jobs')
    .selectAll()
    .where('due_at', '=', READY)
    .orderBy('priority')
    .limit(1)
    .executeTakeFirst();
  if (!job) return undefined;
  const claim = { worker: newToken(), due_at: now + claimMs };
  await db.updateTable('jobs').set(claim).where('id', '=', job.id).execute();
  return { ...job, ...claim };
}

/** Returns false if the job has passed to another worker. */
export async function extendClaim({ db, now }: Transaction, { id, worker }: Claim, claimMs: number): Promise<boolean> {
  const result = await db
    .updateTable('jobs')
    .set({ due_at: now + claimMs })
    .where((row) => row.and({ id, worker }))
    .executeTakeFirst();
  return result.numUpdatedRows > 0;
}

/** Ends a claim. With `pauseMs` the job stays, and runs again after that long. */
export async function finishJob({ db, now }: Transaction, claim: Claim, pauseMs?: number): Promise<void> {
  const { id, worker, requests, attempts } = claim;
  const job = await db
    .selectFrom('jobs')
    .select('requests')
    .where((row) => row.and({ id, worker }))
    .executeTakeFirst();
  if (!job) return;
  const wasAskedAgain = job.requests !== requests;
  if (pauseMs === undefined && !wasAskedAgain) {
    await db.deleteFrom('jobs').where('id', '=', id).execute();
    return;
  }
  const next = { worker: null, due_at: wasAskedAgain || !pauseMs ? READY : now + pauseMs, attempts: attempts + 1 };
  await db.updateTable('jobs').set(next).where('id', '=', id).execute();
}

export async function isAnyRepairClaimed(db: Db): Promise<boolean> {
  const claimed = db
    .selectFrom('jobs')
    .select('id')
    .where('due_at', '>', READY)
    .where('worker', 'is not', null)
    .where('id', '!=', SURVEY_JOB.id);
  return (await claimed.limit(1).executeTakeFirst()) !== undefined;
}
