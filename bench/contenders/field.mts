import { type Context, type Entrant, gigabytesPerSecond, type Row, sizeLabel } from '../harness/suite.mjs';
import { coderGoals, LEAD, lead } from './coder-goals.mjs';
import { type Contender, type Job, type Operation, shapeOf } from './job.mjs';

/** Races the contenders at one job. Gives GB/s of data: of the k data shards, or of the one that an update changes. */
export async function raceJob(context: Context, contenders: Contender[], job: Job): Promise<Record<string, number>> {
  const entrants: Entrant[] = [];
  for (const contender of contenders) entrants.push(...(await contender.enter(job)));
  const shards = job.operation === 'update' ? 1 : shapeOf(job.code).k;
  return gigabytesPerSecond(shards * job.shardBytes, await context.race(entrants));
}

const OPERATION_NAMES = { checksum: 'encode + CRC32C' } as Partial<Record<Operation, string>>;

export function jobLabel({ operation, code, shardBytes, lost, unaligned }: Job): string {
  const action = lost ? `${operation} ${lost} lost` : (OPERATION_NAMES[operation] ?? operation);
  return `${action}, ${code}, ${sizeLabel(shardBytes)}${unaligned ? ', unaligned' : ''}`;
}

/** One row for each job, with our lead over the fastest peer and the job's goals. */
export async function raceJobs(context: Context, contenders: Contender[], jobs: Job[], hasGfni: boolean) {
  const rows: Row[] = [];
  for (const job of jobs) {
    const figures = await raceJob(context, contenders, job);
    rows.push({
      label: jobLabel(job),
      figures: { [LEAD]: lead(figures), ...figures },
      goals: coderGoals(job, figures, hasGfni),
    });
  }
  return rows;
}

/** Every job that can be made of one of each. */
export function jobsOf(actions: Pick<Job, 'operation' | 'lost'>[], codes: string[], sizes: number[]): Job[] {
  return actions.flatMap((action) =>
    codes.flatMap((code) => sizes.map((shardBytes) => ({ ...action, code, shardBytes }))),
  );
}
