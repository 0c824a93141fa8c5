import { ShardsmithError } from '../../base/errors.js';
import { type Context, repeat } from '../context.js';
import { quote } from '../keys.js';
import { recoverOverdue } from '../objects/recovery.js';
import { selectTargets, Topology } from '../targets/topology.js';
import { collectGarbage } from './collect.js';
import { runJobs } from './jobs.js';

/** A target that nobody has seen for this many heartbeats is probed. */
const HEARTBEATS_MISSED = 2;

/** Recovers leases past their hard limit, and deletes what is dead. Resolves when the store closes. */
export function keepClean(context: Context): Promise<unknown> {
  const { limits, closing } = context;
  const pauseMs = Math.min(limits.heartbeatMs, limits.leaseHardMs);
  return Promise.all([
    repeat(context, pauseMs, closing, () =>
      recoverOverdue(context, closing, (_, error) => error && context.report(error)),
    ),
    repeat(context, limits.heartbeatMs, closing, () => collectGarbage(context, { signal: closing }, context.report)),
  ]);
}

/** Watches the targets and runs jobs. `ownTargets` are those that this process serves, and vouches for at each beat. */
export function keepHealing(context: Context, ownTargets: ReadonlySet<string>): Promise<unknown> {
  const { limits, closing: signal, report } = context;
  const work = () =>
    runJobs(context, {
      isPatient: true,
      signal,
      onError: report,
      onRepaired(_, problem) {
        if (!problem || problem.error.code === 'ERR_UNAVAILABLE') return;
        const { key, error } = problem;
        report(
          new ShardsmithError(error.code, `cannot repair ${quote(key)}: ${error.message}`, { key }, { cause: error }),
        );
      },
    });
  // A target that stalls must not hold up the heartbeat, so the two are apart.
  const tasks = [() => watch(context, (id) => ownTargets.has(id)), () => watch(context, (_, isQuiet) => isQuiet), work];
  return Promise.all(tasks.map((task) => repeat(context, limits.heartbeatMs, signal, task)));
}

async function watch(context: Context, isWatched: (id: string, isQuiet: boolean) => boolean): Promise<void> {
  const { catalog, limits, closing } = context;
  const rows = await catalog.write(async ({ db, now }) => {
    const quietSince = now - HEARTBEATS_MISSED * limits.heartbeatMs;
    return (await selectTargets(db)).filter(({ id, seen_at }) => isWatched(id, seen_at <= quietSince));
  }, closing);
  if (rows.length > 0) await new Topology(context, rows, closing).refresh();
}
