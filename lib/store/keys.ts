import { isWellFormed } from '../base/arguments.js';
import { invalidArgument } from '../base/errors.js';

const MAX_KEY_BYTES = 1024;

/** The bytes of a key, or of a bound on keys, which may be empty. */
export function keyBytes(key: unknown, argument = 'key', minBytes = 1): Buffer {
  const bytes = typeof key === 'string' && key.length <= MAX_KEY_BYTES && isWellFormed(key) && Buffer.from(key);
  if (bytes && bytes.length >= minBytes && bytes.length <= MAX_KEY_BYTES) return bytes;
  throw invalidArgument(argument, `well-formed text of ${minBytes} to ${MAX_KEY_BYTES} bytes`, key);
}

/** Sorts after every key that starts with `prefix`: UTF-8 has no byte 0xff. */
export function keyAfterPrefix(prefix: Buffer): Buffer {
  return Buffer.concat([prefix, Buffer.of(0xff)]);
}

export function quote(key: Uint8Array | string): string {
  return JSON.stringify(Buffer.from(key).toString());
}
