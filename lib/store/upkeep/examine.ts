import { type ShardsmithError, throwIfAborted } from '../../base/errors.js';
import type { Seal } from '../../format/footer.js';
import { probeShard } from '../../stripe/probe.js';
import { type Group, isReadable, type Shard } from '../catalog/groups.js';
import type { Context } from '../context.js';
import type { Topology } from '../targets/topology.js';

export interface Finding {
  copy: Shard;
  /** Of a shard that is `away` nothing is known: its target does not answer, or is not itself. */
  verdict: 'sound' | 'damaged' | 'missing' | 'away';
  error?: ShardsmithError;
  /** Set where the shard could be opened. */
  size?: number;
  seal?: Seal;
}

/** Looks at the two ends of each shard that may be read. The spans between them are taken on trust. */
export async function examineShards(
  context: Context,
  topology: Topology,
  group: Group,
  signal?: AbortSignal,
): Promise<Finding[]> {
  const copies = group.shards.filter(isReadable);
  await topology.inspect(copies.map(({ target_id }) => target_id));
  const examine = async (copy: Shard): Promise<Finding> => {
    const { target_id: id, location, shard, state } = copy;
    if (!topology.isUp(id)) return { copy, verdict: 'away', error: topology.inspections.get(id)?.error };
    try {
      const { claims, size } = await probeShard(await context.targets.placeOf(copy), { ...context.io, signal });
      const claim = claims.find((other) => other.group.id === group.id && other.index === shard);
      return {
        copy,
        verdict: claim?.isFrameIntact && state === 'current' ? 'sound' : 'damaged',
        size,
        seal: claim?.seal,
      };
    } catch (thrown) {
      throwIfAborted(signal);
      const error = thrown as ShardsmithError;
      // It is the shard's fault only if its target is still there.
      const now = await context.targets.inspect({ id, location }, signal);
      if (now.error) topology.inspections.set(id, now);
      if (now.error || ['ERR_TIMEOUT', 'ERR_UNAVAILABLE'].includes(error.code)) return { copy, verdict: 'away', error };
      return { copy, verdict: error.code === 'ERR_NOT_FOUND' ? 'missing' : 'damaged', error };
    }
  };
  return Promise.all(copies.map(examine));
}
