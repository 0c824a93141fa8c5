import { checkName } from '../targets/names.js';

/** Leaves room, in a file name of 255 bytes, for every suffix that a shard can get. */
const MAX_SET_NAME_BYTES = 210;
const SHARD_NAME = /^(.+)\.(\d{2,3})\.shard(?:\.([1-9]\d{0,2})\.staged)?$/s;

/**
 * The shards of a set are named `NAME.00.shard` and so on. A set that is to replace another is first written as
 * `NAME.00.shard.1.staged`, and supersedes those of a lower stage as soon as it can be decoded.
 */
export interface ShardName {
  set: string;
  index: number;
  /** 0 for the final name. */
  stage: number;
}

export function checkSetName(name: unknown): string {
  return checkName(name, MAX_SET_NAME_BYTES);
}

export function formatShardName({ set, index, stage }: ShardName, totalShards: number): string {
  const name = `${set}.${String(index).padStart(totalShards > 100 ? 3 : 2, '0')}.shard`;
  return stage > 0 ? `${name}.${stage}.staged` : name;
}

export function parseShardName(name: string): ShardName | undefined {
  const [, set, index, stage = 0] = SHARD_NAME.exec(name) ?? [];
  return set === undefined ? undefined : { set, index: Number(index), stage: Number(stage) };
}
