import type { Step } from '../codes/steps.js';
import { type ApplyOptions, type BufferNamer, Matrix } from '../native/index.js';

/** Which units a call's buffers hold: buffer number `b` holds the units from `b * parts` on. */
export interface Binding {
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  readonly parts: number;
}

/** A plan's steps, ready to run. Like a `Matrix`, it checks all its buffers before it writes to any. */
export type Program = Pick<Matrix, 'apply' | 'applySync'>;

function toMatrix(step: Step, { inputs, outputs, parts }: Binding, backend: string): Matrix {
  const width = inputs.length * parts;
  const columnOf = placesOf(inputs, parts);
  const rowOf = placesOf(outputs, parts);
  const coefficients = new Uint8Array(outputs.length * parts * width);
  for (const { unit, sources, factors } of step) {
    for (let i = 0; i < sources.length; i++) coefficients[rowOf[unit]! * width + columnOf[sources[i]!]!] = factors[i]!;
  }
  return new Matrix({ inputs: inputs.length, outputs: outputs.length, parts, coefficients, backend });
}

/** For each unit of these buffers, its place among them all. */
function placesOf(buffers: readonly number[], parts: number): number[] {
  const places: number[] = [];
  for (const [place, buffer] of buffers.entries()) {
    for (let part = 0; part < parts; part++) places[buffer * parts + part] = place * parts + part;
  }
  return places;
}

const pick = <T>(items: readonly T[], places: readonly number[]) => places.map((place) => items[place]!);

class Sequence implements Program {
  /** All zeros: adding its product changes nothing, and checks every buffer against every other. */
  readonly #guard: Matrix;
  readonly #stages: { matrix: Matrix; from: number[]; to: number[] }[];

  constructor(steps: readonly Step[], binding: Binding, backend: string) {
    const { parts } = binding;
    const buffersOf = (units: readonly number[]) => [...new Set(units.map((unit) => Math.floor(unit / parts)))];
    this.#guard = toMatrix([], binding, backend);
    this.#stages = steps.map((step) => {
      const inputs = buffersOf(step.flatMap(({ sources }) => sources));
      const outputs = buffersOf(step.map(({ unit }) => unit));
      return {
        matrix: toMatrix(step, { inputs, outputs, parts }, backend),
        from: inputs.map((buffer) => binding.inputs.indexOf(buffer)),
        to: outputs.map((buffer) => binding.outputs.indexOf(buffer)),
      };
    });
  }

  applySync(inputs: readonly Uint8Array[], outputs: readonly Uint8Array[], options?: ApplyOptions, name?: BufferNamer) {
    this.#guard.applySync(inputs, outputs, { ...options, accumulate: true }, name);
    for (const { matrix, from, to } of this.#stages) matrix.applySync(pick(inputs, from), pick(outputs, to), options);
  }

  async apply(
    inputs: readonly Uint8Array[],
    outputs: readonly Uint8Array[],
    options?: ApplyOptions,
    name?: BufferNamer,
  ) {
    this.#guard.applySync(inputs, outputs, { ...options, accumulate: true }, name);
    const calls = this.#stages.map(({ matrix, from, to }) => [matrix, pick(inputs, from), pick(outputs, to)] as const);
    for (const [matrix, sources, results] of calls) await matrix.apply(sources, results, options);
  }
}

export function compile(steps: readonly Step[], binding: Binding, backend: string): Program {
  return steps.length === 1 ? toMatrix(steps[0]!, binding, backend) : new Sequence(steps, binding, backend);
}
