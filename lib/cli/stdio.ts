import { createReadStream, createWriteStream, fstatSync } from 'node:fs';
import { Socket } from 'node:net';
import { invalidArgument } from '../base/errors.js';
import type { InputSource } from '../files/input.js';
import { asBorrower, type OutputSink } from '../files/output.js';

const READ_BYTES = 1024 * 1024;

/** A path, or standard input for `-`. */
export function inputOf(argument: string): InputSource {
  if (!['-', '/dev/stdin'].includes(argument)) return argument;
  const status = fstatSync(0);
  // Node would show a directory or a disk as an empty stream.
  if (status.isDirectory()) throw invalidArgument('standard input', 'a file or a pipe, not a directory', '-');
  if (!status.isFile() && !status.isBlockDevice()) return process.stdin;
  return createReadStream('', { fd: 0, autoClose: false, highWaterMark: READ_BYTES });
}

export function isStandardOutput(argument: string): boolean {
  return ['-', '/dev/stdout', '/dev/fd/1'].includes(argument);
}

/** A path, or standard output for `-`. */
export function outputOf(argument: string): OutputSink {
  if (!isStandardOutput(argument)) return argument;
  // Node's own stream overlooks a short write to a file, and drops all that is written to a disk.
  return asBorrower(
    process.stdout instanceof Socket ? process.stdout : createWriteStream('', { fd: 1, autoClose: false }),
  );
}

/** Where a report goes: out of the way of the bytes. */
export function reportStreamFor(output: string): NodeJS.WritableStream {
  return isStandardOutput(output) ? process.stderr : process.stdout;
}
