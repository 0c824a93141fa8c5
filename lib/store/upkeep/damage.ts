import { coderOf } from '../../stripe/group.js';
import type { FetchListeners } from '../../stripe/stripe-fetcher.js';
import { type Group, isReadable, markShard } from '../catalog/groups.js';
import { queueJobs } from '../catalog/jobs.js';
import type { Context } from '../context.js';
import { spareShards } from '../decisions/tolerance.js';

/** Marks shards, and queues their group for repair. A copy that has been replaced meanwhile is left alone. */
export function reportDamage(
  context: Context,
  group: Group,
  faults: ReadonlyMap<number, 'damaged' | 'dropped' | 'missing'>,
): Promise<void> {
  const copies = group.shards.filter(isReadable);
  const sound = copies.filter(({ shard, state }) => state === 'current' && !faults.has(shard));
  const priority = spareShards(
    coderOf(group.description, context.io),
    sound.map(({ shard }) => shard),
  );
  return context.catalog.write(async ({ db }) => {
    for (const copy of copies) {
      const fault = faults.get(copy.shard);
      // A shard may be missing only because its disk is not mounted. The job finds out.
      if (fault && fault !== 'missing') await markShard(db, copy, fault);
    }
    await queueJobs(db, [{ id: group.id, priority }]);
  });
}

/** Queues what a read of the group runs into, in the background. Targets that do not answer are the watchers' job. */
export function damageListeners(context: Context, group: Group): Required<FetchListeners> {
  const note = (shard: number, fault: 'damaged' | 'missing') => {
    const copy = group.shards.find((other) => other.shard === shard && other.state === 'current');
    if (!copy || group.isDead || group.state === 'open' || !context.targets.isNewFault(copy)) return;
    context.defer(reportDamage(context, group, new Map([[shard, fault]])));
  };
  return {
    onDamage: ({ shard }) => note(shard, 'damaged'),
    onFailure({ shard, error }) {
      if (error.code === 'ERR_NOT_FOUND') note(shard, 'missing');
      if (error.details.systemCode === 'EIO') note(shard, 'damaged');
    },
  };
}
