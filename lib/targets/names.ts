import { isWellFormed } from '../base/arguments.js';
import { invalidArgument } from '../base/errors.js';
import type { ListOptions, UploadMode } from './target.js';

/** What file systems allow. */
const MAX_NAME_BYTES = 255;
const SEPARATORS = process.platform === 'win32' ? /[/\\:\0]/ : /[/\0]/;

/** A name is one path component, so that none can lead out of its target. */
export function checkName(name: unknown, maxBytes = MAX_NAME_BYTES): string {
  if (
    typeof name !== 'string' ||
    ['', '.', '..'].includes(name) ||
    SEPARATORS.test(name) ||
    !isWellFormed(name) ||
    Buffer.byteLength(name) > maxBytes
  ) {
    throw invalidArgument('name', `a file name of 1 to ${maxBytes} bytes, with no directory`, name);
  }
  return name;
}

export function checkMode(mode: unknown): UploadMode {
  if (mode === 'new' || mode === 'replace' || mode === 'live') return mode;
  throw invalidArgument('mode', "'new', 'replace' or 'live'", mode);
}

/** The names that a listing asks for, in the order of their UTF-8 bytes. */
export function selectNames(names: Iterable<string>, { prefix = '', after = '' }: ListOptions = {}): string[] {
  const start = Buffer.from(after);
  return [...names]
    .filter((name) => name.startsWith(prefix))
    .map((name) => Buffer.from(name))
    .filter((name) => name.compare(start) > 0)
    .sort(Buffer.compare)
    .map(String);
}
