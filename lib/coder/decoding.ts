import { range } from '../codes/code.js';
import type { BufferNamer, Matrix } from '../native/index.js';
import { planDecode } from './shard-plans.js';
import type { UnitCoder } from './unit-coder.js';

/** An entry for every shard: null if it is missing. */
export type ShardsWithGaps = readonly (Uint8Array | null | undefined)[];

export const isPresent = (shard: ShardsWithGaps[number]) => shard !== null && shard !== undefined;

/** A small integer that depends on which shards are present. */
export function hashPattern(shards: ShardsWithGaps): number {
  let hash = 0;
  for (let i = 0; i < shards.length; i++) if (!isPresent(shards[i])) hash = (Math.imul(hash, 257) + i + 1) & 0x3fffffff;
  return hash;
}

/** A plan bound to `decode`'s arguments. Keeping it halves the time of a small call that repeats a pattern of losses. */
export class Decoding {
  readonly matrix: Matrix;
  readonly name: BufferNamer = (role, i) => (role === 'outputs' ? `outputs[${i}]` : `shards[${this.#sources[i]}]`);
  readonly #wanted: readonly number[];
  readonly #present: readonly boolean[];
  readonly #sources: readonly number[];

  /** `wanted` has been checked, and is not empty. */
  constructor(coder: UnitCoder, shards: ShardsWithGaps, wanted: readonly number[]) {
    const indexes = range(0, coder.code.totalShards);
    this.#wanted = wanted;
    this.#present = indexes.map((index) => isPresent(shards[index]));
    this.#sources = indexes.filter((index) => this.#present[index]);
    const costs = this.#present.map((present) => (present ? 1 : Infinity));
    this.matrix = planDecode(coder, wanted, costs).overShards;
  }

  fits(shards: ShardsWithGaps, wanted: readonly number[]): boolean {
    if (!Array.isArray(wanted) || wanted.length !== this.#wanted.length) return false;
    for (let i = 0; i < wanted.length; i++) if (wanted[i] !== this.#wanted[i]) return false;
    for (let i = 0; i < shards.length; i++) if (isPresent(shards[i]) !== this.#present[i]) return false;
    return true;
  }

  inputsIn(shards: ShardsWithGaps): Uint8Array[] {
    const inputs = new Array<Uint8Array>(this.#sources.length);
    for (let i = 0; i < inputs.length; i++) inputs[i] = shards[this.#sources[i]!]!;
    return inputs;
  }
}
