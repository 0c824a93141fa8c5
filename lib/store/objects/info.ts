import type { ObjectRow, StorageType } from '../catalog/schema.js';
import type { Policy } from '../options.js';

/** An object as readers see it. */
export interface ObjectInfo {
  key: string;
  /** In bytes. */
  length: number;
  /** Changes when the object is replaced, but not when it is appended to. */
  version: number;
  modifiedAt: Date;
  code: string;
  storageType?: StorageType;
}

export function describeObject({ key, length, version, modified_at, policy }: ObjectRow): ObjectInfo {
  const { code, storageType }: Policy = JSON.parse(policy);
  const info = { key: Buffer.from(key).toString(), length, version, modifiedAt: new Date(modified_at), code };
  return storageType ? { ...info, storageType } : info;
}
