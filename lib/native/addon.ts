import { join } from 'node:path';
import { ShardsmithError } from '../base/errors.js';

/**
 * What native/addon.cc exports. A call is `(matrix, flags, threads, chunkBytes, spanBytes, checksums, ...buffers)`:
 * Node-API reads arguments several times faster than array elements.
 */
export interface Addon {
  readonly isalVersion: string;
  /** Usable on this CPU, best first. */
  readonly backends: readonly string[];
  /** Returns a handle, which lasts until newer matrices push this one out of the addon's bounded table. */
  prepare(backend: number, inputs: number, outputs: number, parts: number, coefficients: Uint8Array): number;
  /** Runs a whole call. Returns a `Status`. */
  apply(...call: unknown[]): number;
  crc32c(bytes: unknown, previous: number): number;
  crc32cSpans(bytes: unknown, spanBytes: number, checksums: Uint32Array): void;
  /** How many bytes lie between the view's start and the next 4 KiB boundary. */
  bytesToPageBoundary(bytes: Uint8Array): number;
}

function load(): Addon {
  try {
    return require('node-gyp-build')(join(__dirname, '..', '..'));
  } catch (cause) {
    const platform = `${process.platform}-${process.arch}`;
    throw new ShardsmithError(
      'ERR_ADDON_LOAD',
      `cannot load shardsmith's native addon on ${platform} (Node ${process.versions.node}). ` +
        'If you bundle your code, mark shardsmith as external. If the package has no binary for this platform, ' +
        'install it from its git repository, which builds one. In a checkout, run "npm run build".',
      { platform },
      { cause },
    );
  }
}

export const addon = load();
