// Asking Node-API where 14 buffers lie takes half as long as coding 4 KiB of each. But the shards of `allocShards`
// never move, so they remember their place, and a run of neighbours goes to the addon as one view and an offset.
import { addon } from './addon.js';

/** Evenly spaced shards in one `SharedArrayBuffer`. */
export interface Block {
  /** From the first shard's start to the last one's end. */
  bytes: Uint8Array;
  shardBytes: number;
  stride: number;
}

// Its subclass adds private fields to an existing object: nothing can see or forge them, and they are quicker than a
// WeakMap.
class Existing {
  constructor(object: object) {
    // biome-ignore lint/correctness/noConstructorReturn: see above
    return object;
  }
}

export class Place extends Existing {
  readonly #block: Block;
  readonly #index: number;

  private constructor(shard: Uint8Array, block: Block, index: number) {
    super(shard);
    this.#block = block;
    this.#index = index;
  }

  static record(shard: Uint8Array, block: Block, index: number): void {
    new Place(shard, block, index);
  }

  /** The first of `count` buffers, if they are neighbours in a block. A getter may have changed the array's length. */
  static #startOfRun(buffers: readonly unknown[], count: number): Place | undefined {
    const first = buffers[0];
    if (typeof first !== 'object' || first === null || !(#block in first)) return undefined;
    for (let i = 1; i < count; i++) {
      const next = buffers[i];
      if (typeof next !== 'object' || next === null || !(#block in next)) return undefined;
      if (next.#block !== first.#block || next.#index !== first.#index + i) return undefined;
    }
    return first;
  }

  /** Makes a call that has no options but `threads`. Returns false, having done nothing, if it cannot. */
  static applyToRuns(
    handle: number,
    threads: number,
    counts: { inputs: number; outputs: number },
    inputs: readonly unknown[],
    outputs: readonly unknown[],
  ): boolean {
    const input = Place.#startOfRun(inputs, counts.inputs);
    const output = input && Place.#startOfRun(outputs, counts.outputs);
    if (!output) return false;
    const { bytes, shardBytes, stride } = input.#block;
    if (output.#block.shardBytes !== shardBytes) return false;
    return addon.applyToRuns(
      handle,
      threads,
      shardBytes,
      stride,
      bytes,
      input.#index,
      output.#block.bytes,
      output.#index,
    );
  }
}
