import { stat } from 'node:fs/promises';
import type { Finding } from '../stripe/find-group.js';
import { localPathsOf } from './locations.js';

/** Shards hold a file's plain bytes, so whatever is made from a file is no more open than it. */
export function inheritedPermissions(mode: number): number {
  return (mode & 0o666) | 0o600;
}

/** The permissions of the group's shard files, if any are local. */
export async function permissionsOf(finding: Finding): Promise<number | undefined> {
  const [path] = localPathsOf(finding);
  const status = path === undefined ? undefined : await stat(path).catch(() => undefined);
  return status && inheritedPermissions(status.mode);
}
