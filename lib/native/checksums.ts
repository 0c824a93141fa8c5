import { checkBytes, checkInteger } from '../base/arguments.js';
import { addon } from './addon.js';
import { lengthOf } from './length.js';

/** The standard CRC32C (Castagnoli) of `bytes`. Pass an earlier result as `previous` to continue it. */
export function crc32c(bytes: Uint8Array, previous = 0): number {
  return addon.crc32c(checkBytes('bytes', bytes), checkInteger('previous', previous, 0, 0xffffffff));
}

/** One CRC32C for each run of `spanBytes`. The last span may be short. */
export function crc32cSpans(bytes: Uint8Array, spanBytes: number): Uint32Array {
  const checksums = new Uint32Array(
    Math.ceil(lengthOf(checkBytes('bytes', bytes)) / checkInteger('spanBytes', spanBytes, 1)),
  );
  addon.crc32cSpans(bytes, spanBytes, checksums);
  return checksums;
}
