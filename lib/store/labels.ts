import type { ShardRow, StorageType } from './catalog/schema.js';

/** What every shard of a store says about its group. It is enough to rebuild the catalog. */
export interface GroupLabel {
  store: string;
  key: string;
  version: number;
  /** That of the lease which the group was written under. */
  epoch: number;
  /** Where the group starts in its object. */
  offset: number;
  /** The length of a full group. A `put` and a `sync` always end in a shorter one, which shows that they ended. */
  groupBytes: number;
  /** Written by `put`, so of no use without its end. */
  isPut?: true;
  storageType?: StorageType;
}

/** A line of JSON, then the key. Escaped, a key could outgrow the label. */
export function encodeLabel({ key, ...fields }: GroupLabel): Buffer {
  return Buffer.from(`${JSON.stringify(fields)}\n${key}`);
}

/** Undefined if the label is not a store's. */
export function decodeLabel(bytes: Uint8Array): GroupLabel | undefined {
  const [, fields = '', key] = /^([^\n]+)\n(.+)$/s.exec(Buffer.from(bytes).toString()) ?? [];
  try {
    const label: GroupLabel = { ...JSON.parse(fields), key };
    return [label.version, label.epoch, label.offset, label.groupBytes].every(Number.isSafeInteger) ? label : undefined;
  } catch {
    return undefined;
  }
}

export function shardName({ group_id, generation, shard }: ShardRow): string {
  return `${group_id}.g${generation}.${String(shard).padStart(2, '0')}.shard`;
}

/** The generation in a name that `shardName` made. */
export function generationOf(name: string): number | undefined {
  const generation = /^[0-9a-f]{32}\.g(\d{1,9})\.\d{2,3}\.shard$/.exec(name)?.[1];
  return generation === undefined ? undefined : Number(generation);
}
