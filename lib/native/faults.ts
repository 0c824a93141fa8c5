import { invalidArgument, ShardsmithError } from '../base/errors.js';
import { type Call, CHECKSUMS, CHUNK_BYTES, type Fault, FIRST_BUFFER } from './addon.js';
import { lengthOf } from './length.js';

/** What error messages call a buffer, such as "parity[2]". */
export type BufferNamer = (role: 'inputs' | 'outputs', index: number) => string;

export const indexedName: BufferNamer = (role, index) => `${role}[${index}]`;

interface Shape {
  inputs: number;
  outputs: number;
  parts: number;
}

function refusal(argument: string, problem: string, details?: Record<string, unknown>): ShardsmithError {
  return new ShardsmithError('ERR_INVALID_ARGUMENT', `${argument} ${problem}`, { argument, ...details });
}

export function changedError(argument: string): ShardsmithError {
  return refusal(argument, 'was transferred or resized during the call');
}

/** Puts the addon's refusal of a call into words. */
export function faultError([kind, index, other]: Fault, call: Call, shape: Shape, name: BufferNamer): ShardsmithError {
  const { inputs, outputs, parts } = shape;
  const nameOf = (at: number) => (at < inputs ? name('inputs', at) : name('outputs', at - inputs));
  const isChecksums = index === inputs + outputs;
  const argument = isChecksums ? 'checksums' : nameOf(index);
  const value = call[isChecksums ? CHECKSUMS : FIRST_BUFFER + index];
  const length = lengthOf(value);
  switch (kind) {
    case 'type':
      return invalidArgument(argument, isChecksums ? 'a Uint32Array' : 'a Uint8Array or Buffer', value);
    case 'detached':
      return refusal(argument, 'is detached: its ArrayBuffer was transferred');
    case 'overlap':
      return refusal(argument, `overlaps ${nameOf(other)}`, { overlaps: nameOf(other) });
    case 'length': {
      const expected = isChecksums ? `${other} elements` : `${other} bytes, like ${nameOf(0)}`;
      return refusal(argument, `must have ${expected}, got ${length}`, { length, expected: other });
    }
    case 'chunks':
      return invalidArgument(`${argument}.length`, `a multiple of ${call[CHUNK_BYTES]}`, length);
    case 'parts':
      return call[CHUNK_BYTES] === 0
        ? invalidArgument(`${argument}.length`, `a multiple of ${parts}`, length)
        : invalidArgument('chunkBytes', `a multiple of ${parts}`, call[CHUNK_BYTES]);
    case 'shape':
      return refusal('matrix', 'must have outputs, and one part, to compare them');
    default:
      return refusal('buffers', `must number ${inputs + outputs}`);
  }
}
