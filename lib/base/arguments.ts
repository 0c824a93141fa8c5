import { types } from 'node:util';
import { invalidArgument, ShardsmithError } from './errors.js';

export function checkInteger(argument: string, value: unknown, min = 0, max = Number.MAX_SAFE_INTEGER): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  throw invalidArgument(argument, `a whole number ${range}`, value);
}

export function checkBytes(argument: string, value: unknown): Uint8Array {
  if (types.isUint8Array(value)) return value;
  throw invalidArgument(argument, 'a Uint8Array or Buffer', value);
}

/** For after a wait, during which JavaScript may have taken the memory away. */
export function checkSameLength(argument: string, bytes: Uint8Array, length: number): void {
  if (bytes.length !== length) throw new ShardsmithError('ERR_INVALID_ARGUMENT', `${argument} was detached or resized`);
}

/** Text with a lone surrogate has no UTF-8. */
export function isWellFormed(text: string): boolean {
  return !/\p{Surrogate}/u.test(text);
}

export function checkText(argument: string, value: unknown): string {
  if (typeof value === 'string' && value !== '') return value;
  throw invalidArgument(argument, 'a string that is not empty', value);
}

/** Strict, so that the text `false` cannot switch something on. */
export function checkFlag(argument: string, value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  throw invalidArgument(argument, 'true or false', value);
}

export function checkOptions<T extends object>(options: T): T {
  if (typeof options === 'object' && options !== null) return options;
  throw invalidArgument('options', 'an object', options);
}
