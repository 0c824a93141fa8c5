import type { Input } from '../../files/input.js';
import type { PassOptions } from '../../repair/pacer.js';
import { releaseLease } from '../catalog/leases.js';
import { publish } from '../catalog/objects.js';
import type { Context } from '../context.js';
import type { Policy } from '../options.js';
import { acquireLease, withFreeKey } from './acquire.js';
import { GroupChain } from './group-chain.js';
import { describeObject, type ObjectInfo } from './info.js';

/** Writes a new version out of sight, and swaps it in with one commit. Of puts that race, the last to end wins. */
export async function putObject(
  context: Context,
  key: Uint8Array,
  input: Input,
  policy: Policy,
  { signal, onProgress }: Pick<PassOptions, 'signal' | 'onProgress'>,
): Promise<ObjectInfo> {
  const lease = await acquireLease(context, key, 'put', async () => ({ policy: JSON.stringify(policy) }), signal);
  const chain = new GroupChain(context, lease, 0, input.size);
  try {
    await input.pour(chain, () => onProgress?.({ bytes: chain.length, totalBytes: input.size }));
    const record = await chain.seal();
    const object = await withFreeKey(context, key, { signal: lease.signal }, async (transaction) => {
      await lease.renew(transaction);
      await record(transaction);
      const published = await publish(transaction, lease.row);
      await releaseLease(transaction, lease.row);
      return published;
    });
    lease.end();
    return describeObject(object);
  } catch (error) {
    await chain.abandon();
    throw error;
  }
}
