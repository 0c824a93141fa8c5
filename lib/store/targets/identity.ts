import type { WaitOptions } from '../../base/clock.js';
import { hasCode, ShardsmithError } from '../../base/errors.js';
import { describeGroup } from '../../stripe/group.js';
import { probeShard } from '../../stripe/probe.js';
import { ShardUpload } from '../../stripe/shard-upload.js';
import { callTarget, deleteName, listNames } from '../../stripe/target-calls.js';
import type { ShardPlace, Target } from '../../targets/target.js';
import type { TargetRow } from '../catalog/schema.js';
import type { Settings } from '../options.js';

const MARKER_PREFIX = 'shardsmith-target.';

/** What a target says about itself. It is the label of an empty shard, since a node stores nothing else. */
export interface Marker extends Pick<TargetRow, 'id' | 'domain' | 'type'> {
  store: Settings;
}

/** `blank` has no identity, as an empty mount point. `foreign` has that of another target. */
export type Condition = 'up' | 'unreachable' | 'blank' | 'foreign';

export interface Inspection {
  condition: Condition;
  /** Why it is not up. */
  error?: ShardsmithError;
  freeBytes?: number;
}

export async function writeMarker(target: Target, marker: Marker, options: WaitOptions): Promise<void> {
  const group = describeGroup({ code: 'xor-2-1', label: Buffer.from(JSON.stringify(marker)) });
  const place = { target, name: MARKER_PREFIX + marker.id };
  const upload = new ShardUpload({ group, index: 0 }, place, { ...options, mode: 'new', expectedLength: 0 });
  await upload.seal({ length: 0, digests: [0, 0, 0] });
  if (upload.error) throw upload.error;
}

export function deleteMarker(target: Target, { id }: Marker, options: WaitOptions): Promise<void> {
  return deleteName(target, MARKER_PREFIX + id, options);
}

async function markerNames(target: Target, options: WaitOptions): Promise<string[]> {
  return (await listNames(target, MARKER_PREFIX, options)).filter((name) => !name.endsWith('.partial'));
}

export async function readMarker(target: Target, options: WaitOptions): Promise<Marker | undefined> {
  const [name, second] = await markerNames(target, options);
  if (name === undefined) return undefined;
  const claim = second === undefined && (await probeShard({ target, name }, options)).claims[0];
  if (claim) return JSON.parse(Buffer.from(claim.group.label).toString());
  const fault = second ? `two identities, ${name} and ${second}` : `a damaged identity, ${name}`;
  throw new ShardsmithError('ERR_WRONG_TARGET', `${target.location} has ${fault}`, { target: target.location });
}

export function exists({ target, name }: ShardPlace, options: WaitOptions): Promise<boolean> {
  return callTarget(`reaching ${target.location}`, options, async (signal) => {
    const handle = await target.open(name, { signal });
    await handle.size({ signal }).finally(() => handle.close());
  }).then(
    () => true,
    (error) => (hasCode(error, 'ERR_NOT_FOUND') ? false : Promise.reject(error)),
  );
}

/** Finds out whether the target with this id is what answers here. The marker's name is enough for that. */
export async function identify(target: Target, id: string, options: WaitOptions): Promise<Inspection> {
  if (await exists({ target, name: MARKER_PREFIX + id }, options)) return { condition: 'up' };
  const found = (await markerNames(target, options))[0]?.slice(MARKER_PREFIX.length);
  const fault = found ? `is target ${found}, not ${id}: were disks swapped?` : 'has no identity: is its disk mounted?';
  const details = { target: target.location, expected: id, found };
  const error = new ShardsmithError('ERR_WRONG_TARGET', `${target.location} ${fault}`, details);
  return { condition: found ? 'foreign' : 'blank', error };
}
