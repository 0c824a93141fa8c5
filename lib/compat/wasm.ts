// The API and the bytes of @subspace/reed-solomon-erasure.wasm 0.2.
import { checkBytes, checkInteger } from '../base/arguments.js';
import { invalidArgument } from '../base/errors.js';
import { BoundedMap } from '../coder/bounded-map.js';
import { type Coder, createCoder } from '../coder/index.js';
import { MAX_SHARDS, range } from '../codes/code.js';

const coders = new BoundedMap<number, Coder>(32);

function coderFor(dataShards: number, parityShards: number): Coder {
  checkInteger('dataShards', dataShards, 1, MAX_SHARDS - 1);
  checkInteger('parityShards', parityShards, 1, MAX_SHARDS - dataShards);
  const shape = dataShards * MAX_SHARDS + parityShards;
  return coders.get(shape) ?? coders.remember(shape, createCoder(`rs-vandermonde-${dataShards}-${parityShards}`));
}

/** Undefined if the bytes do not divide evenly. */
function cut(shards: Uint8Array, count: number): Uint8Array[] | undefined {
  const { buffer, byteOffset, length } = checkBytes('shards', shards);
  if (length < count) throw invalidArgument('shards.length', `a byte or more for each of ${count} shards`, length);
  if (length % count !== 0) return undefined;
  const shardBytes = length / count;
  return range(0, count).map((index) => new Uint8Array(buffer, byteOffset + index * shardBytes, shardBytes));
}

/** Reed-Solomon on shards that lie end to end in one array. Its bytes are those of `rs-vandermonde-K-M`. */
export class ReedSolomonErasure {
  static readonly RESULT_OK = 0;
  static readonly RESULT_ERROR_TOO_FEW_SHARDS = 1;
  static readonly RESULT_ERROR_TOO_MANY_SHARDS = 2;
  static readonly RESULT_ERROR_TOO_FEW_DATA_SHARDS = 3;
  static readonly RESULT_ERROR_TOO_MANY_DATA_SHARDS = 4;
  static readonly RESULT_ERROR_TOO_FEW_PARITY_SHARDS = 5;
  static readonly RESULT_ERROR_TOO_MANY_PARITY_SHARDS = 6;
  static readonly RESULT_ERROR_TOO_FEW_BUFFER_SHARDS = 7;
  static readonly RESULT_ERROR_TOO_MANY_BUFFER_SHARDS = 8;
  static readonly RESULT_ERROR_INCORRECT_SHARD_SIZE = 9;
  static readonly RESULT_ERROR_TOO_FEW_SHARDS_PRESENT = 10;
  static readonly RESULT_ERROR_EMPTY_SHARD = 11;
  static readonly RESULT_ERROR_INVALID_SHARD_FLAGS = 12;
  static readonly RESULT_ERROR_INVALID_INDEX = 13;

  /** There is no WebAssembly to load, so no file is read. */
  static async fromCurrentDirectory(): Promise<ReedSolomonErasure> {
    return new ReedSolomonErasure();
  }

  /** There is no WebAssembly to load, so the response is awaited and not read. */
  static async fromResponse(source?: unknown): Promise<ReedSolomonErasure> {
    await source;
    return new ReedSolomonErasure();
  }

  /** There is no WebAssembly to load, so the bytes are not read. */
  static fromBytes(_bytes?: unknown): ReedSolomonErasure {
    return new ReedSolomonErasure();
  }

  /** Fills in the parity shards. Returns one of the `RESULT_` codes. */
  encode(shards: Uint8Array, dataShards: number, parityShards: number): number {
    const coder = coderFor(dataShards, parityShards);
    const views = cut(shards, coder.totalShards);
    if (!views) return ReedSolomonErasure.RESULT_ERROR_INCORRECT_SHARD_SIZE;
    coder.encodeSync(views.slice(0, dataShards), views.slice(dataShards));
    return ReedSolomonErasure.RESULT_OK;
  }

  /** Rebuilds the data shards whose flags are false, and leaves the parity as it is. Returns a `RESULT_` code. */
  reconstruct(
    shards: Uint8Array,
    dataShards: number,
    parityShards: number,
    shardsAvailable: ArrayLike<unknown>,
  ): number {
    const coder = coderFor(dataShards, parityShards);
    const views = cut(shards, coder.totalShards);
    if (typeof shardsAvailable !== 'object' || typeof shardsAvailable?.length !== 'number') {
      throw invalidArgument('shardsAvailable', 'an array of flags', shardsAvailable);
    }
    if (shardsAvailable.length !== coder.totalShards) return ReedSolomonErasure.RESULT_ERROR_INVALID_SHARD_FLAGS;
    if (!views) return ReedSolomonErasure.RESULT_ERROR_INCORRECT_SHARD_SIZE;
    const present = views.map((view, index) => (shardsAvailable[index] ? view : null));
    const lost = range(0, coder.totalShards).filter((index) => !present[index]);
    if (lost.length > parityShards) return ReedSolomonErasure.RESULT_ERROR_TOO_FEW_SHARDS_PRESENT;
    const wanted = lost.filter((index) => index < dataShards);
    const outputs = wanted.map((index) => views[index]!);
    coder.decodeSync(present, wanted, outputs);
    return ReedSolomonErasure.RESULT_OK;
  }
}
