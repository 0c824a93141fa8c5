import type { CallOptions } from '../base/clock.js';

/**
 * How a shard comes into being.
 * - `new`: it appears, whole, at `commit`. An existing name is `ERR_EXISTS`.
 * - `replace`: it appears, whole, at `commit`, in place of whatever had its name.
 * - `live`: like `new`, but what has arrived can be read under the name, and stays if the upload breaks off.
 *   Block recovery reads such unsealed shards. A target that cannot show them, like S3, treats this as `new`.
 */
export type UploadMode = 'new' | 'replace' | 'live';

/** Options of `Target.create`. */
export interface CreateOptions extends CallOptions {
  /** Default: `new`. */
  mode?: UploadMode;
  /** The shard's likely size, where it is known. Only a hint. */
  expectedBytes?: number;
  /** File permissions, before the umask, where shards are local files. Default: 0o666. */
  permissions?: number;
}

/** Which names `Target.list` gives. */
export interface ListOptions extends CallOptions {
  prefix?: string;
  /** Start after this name. */
  after?: string;
}

/** A target's space. */
export interface Capacity {
  totalBytes: number;
  freeBytes: number;
}

/** One shard being written. Calls come one at a time, except `abort`, which may come at any moment. */
export interface Upload {
  /** Appends all the buffers. They are reused once the promise settles, and may lie in shared memory. */
  write(buffers: readonly Uint8Array[]): Promise<void>;
  /** Resolves once the shard and its name would survive a power cut. */
  commit(): Promise<void>;
  /** Gives the upload up and frees what it holds. It never undoes a commit. */
  abort(): Promise<void>;
}

/** One stored shard, open for reading. Calls may overlap. */
export interface ShardHandle {
  size(options?: CallOptions): Promise<number>;
  /** Fills the buffers in order, from `position`. Returns the bytes read: fewer only at the end of the shard. */
  read(buffers: readonly Uint8Array[], position: number, options?: CallOptions): Promise<number>;
  close(): Promise<void>;
}

/** A place that stores shards under flat names. A missing name is `ERR_NOT_FOUND`. */
export interface Target {
  /** A path or URL for messages. It holds no secret. */
  readonly location: string;
  /** Starts to write a shard. */
  create(name: string, options?: CreateOptions): Promise<Upload>;
  /** May leave it to the first use of the handle to find that the shard is missing. */
  open(name: string, options?: CallOptions): Promise<ShardHandle>;
  /** Names, in the order of their UTF-8 bytes. */
  list(options?: ListOptions): AsyncIterable<string>;
  /** Deleting a missing name succeeds. */
  delete(name: string, options?: CallOptions): Promise<void>;
  /** Durable, and never replaces: an existing `to` is `ERR_EXISTS`. */
  rename(from: string, to: string, options?: CallOptions): Promise<void>;
  /** Equal for two targets that are one place under two addresses. Default: `location`. */
  identity?(options?: CallOptions): Promise<string>;
  /** Absent where space has no known limit. */
  capacity?(options?: CallOptions): Promise<Capacity>;
}

/** Where one shard is, or is to go. */
export interface ShardPlace {
  target: Target;
  name: string;
}
