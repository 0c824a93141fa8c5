import type { Step } from '../codes/planner.js';
import { Matrix } from '../native/index.js';

/** Which units a call's buffers hold: the buffer with number `b` holds `parts` units, from `b * parts` on. */
export interface Binding {
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  readonly parts: number;
}

/** For each unit of these buffers, its place among them all. */
function placesOf(buffers: readonly number[], parts: number): number[] {
  const places: number[] = [];
  for (const [place, buffer] of buffers.entries()) {
    for (let part = 0; part < parts; part++) places[buffer * parts + part] = place * parts + part;
  }
  return places;
}

/**
 * No step reads another's output, so all fit in one sparse matrix. The addon runs its blocks apart, and a single call
 * checks every buffer before it writes to any.
 */
export function compile(steps: readonly Step[], { inputs, outputs, parts }: Binding, backend: string): Matrix {
  const width = inputs.length * parts;
  const columnOf = placesOf(inputs, parts);
  const rowOf = placesOf(outputs, parts);
  const coefficients = new Uint8Array(outputs.length * parts * width);
  for (const step of steps) {
    for (const [r, row] of step.rows.entries()) {
      const start = rowOf[step.outputs[r]!]! * width;
      for (let i = 0; i < row.length; i++) coefficients[start + columnOf[step.inputs[i]!]!] = row[i]!;
    }
  }
  return new Matrix({ inputs: inputs.length, outputs: outputs.length, parts, coefficients, backend });
}
