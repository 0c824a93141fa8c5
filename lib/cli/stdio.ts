import { fstatSync } from 'node:fs';
import { invalidArgument } from '../base/errors.js';
import type { InputSource } from '../files/input.js';
import type { OutputSink } from '../files/output.js';

/** A path, or standard input for `-`. */
export function inputOf(argument: string): InputSource {
  if (argument !== '-') return argument;
  // Node would show a directory as an empty stream.
  if (fstatSync(0).isDirectory()) throw invalidArgument('standard input', 'a file or a pipe, not a directory', '-');
  return process.stdin;
}

/** A path, or standard output for `-`. */
export function outputOf(argument: string): OutputSink {
  return argument === '-' ? process.stdout : argument;
}

/** Where a report goes: out of the way of the bytes. */
export function reportStreamFor(output: string): NodeJS.WritableStream {
  return ['-', '/dev/stdout'].includes(output) ? process.stderr : process.stdout;
}
