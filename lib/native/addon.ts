import { join } from 'node:path';
import { ShardsmithError } from '../base/errors.js';

/**
 * The arguments of a coding call, in the order of native/call.h. The buffers come one by one, because Node-API reads
 * arguments several times faster than array elements.
 */
export type Call = [
  handle: number,
  threads: number,
  extra: number | ((checksums: Uint32Array) => void),
  checksums: Uint32Array | undefined,
  spanBytes: number,
  chunkBytes: number,
  action: number,
  ...buffers: Uint8Array[],
];
export const HANDLE = 0;
export const EXTRA = 2;
export const CHECKSUMS = 3;
export const CHUNK_BYTES = 5;
export const ACTION = 6;
export const FIRST_BUFFER = 7;

/** What happens to the products. A comparison takes two words as its checksums: see `Work` in native/job.h. */
export const OVERWRITE = 0;
export const ACCUMULATE = 1;
export const COMPARE = 2;

/** Why the addon refused a call. `buffer` counts inputs, then outputs, then the checksums. */
export type Fault = [
  kind: 'stale' | 'count' | 'shape' | 'type' | 'detached' | 'length' | 'overlap' | 'chunks' | 'parts',
  buffer: number,
  overlappedOrLength: number,
];

export type CodingFunction = (...call: Call) => number | undefined | Fault;

/** What native/addon.cc exports. */
interface Addon {
  readonly isalVersion: string;
  /** Usable on this CPU, best first. */
  readonly backends: readonly string[];
  /** Returns a handle, which goes stale when newer matrices push this one out of the addon's bounded table. */
  prepare(backend: number, columns: number, rows: number, parts: number, coefficients: Uint8Array): number;
  /** Runs a whole call. */
  readonly apply: CodingFunction;
  /** Runs a call for about a millisecond from the position `extra`. Returns the next position, unless it has ended. */
  readonly applySlice: CodingFunction;
  /** Starts a call in the background and returns its id, if all its buffers are shared. Calls `extra` at the end. */
  readonly start: CodingFunction;
  /** `apply` for two runs of shards, each given by its block and its first index. Returns false if it refuses. */
  applyToRuns(
    handle: number,
    threads: number,
    shardBytes: number,
    stride: number,
    inputBlock: Uint8Array,
    firstInput: number,
    outputBlock: Uint8Array,
    firstOutput: number,
  ): boolean;
  cancel(id: number): void;
  crc32c(bytes: Uint8Array, previous: number): number;
  crc32cSpans(bytes: Uint8Array, spanBytes: number, checksums: Uint32Array): void;
  /** How far the view's start is from the next multiple of 64. */
  bytesToAlignment(bytes: Uint8Array): number;
}

/** Such as " with glibc 2.36": a Linux binary fits one C library, from some version on. */
function describeLibc(): string {
  if (process.platform !== 'linux') return '';
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  return header.glibcVersionRuntime ? ` with glibc ${header.glibcVersionRuntime}` : ' with musl';
}

function load(): Addon {
  try {
    return require('node-gyp-build')(join(__dirname, '..', '..'));
  } catch (cause) {
    const platform = `${process.platform}-${process.arch}`;
    throw new ShardsmithError(
      'ERR_ADDON_LOAD',
      `cannot load shardsmith's native addon on ${platform}${describeLibc()} (Node ${process.versions.node}). ` +
        'If you bundle your code, mark shardsmith as external. If the package has no binary for this platform, ' +
        'install it from its git repository, which builds one. In a checkout, run "npm run compile".',
      { platform },
      { cause },
    );
  }
}

export const addon = load();
