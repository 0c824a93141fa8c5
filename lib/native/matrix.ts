import { availableParallelism } from 'node:os';
import { checkBytes, checkInteger, checkOptions } from '../base/arguments.js';
import { invalidArgument, throwIfAborted } from '../base/errors.js';
import {
  ACCUMULATE,
  ACTION,
  addon,
  type Call,
  COMPARE,
  type CodingFunction,
  FIRST_BUFFER,
  HANDLE,
  OVERWRITE,
} from './addon.js';
import { bufferBytesOf, runInBackground, runInSlices } from './async.js';
import { resolveBackend } from './backends.js';
import { type BufferNamer, faultError, indexedName } from './faults.js';
import { lengthOf } from './length.js';
import { Place } from './runs.js';

const MOST_COLUMNS = 1024;
const CORES = availableParallelism();
// Memory, not arithmetic, limits a call on more threads than this.
const DEFAULT_THREADS = Math.min(CORES, 8);
// A call that moves fewer bytes ends sooner on this thread than after a round trip through sleeping ones.
const LEAST_BACKGROUND_BYTES = 2 ** 22;
const NO_OPTIONS: ApplyOptions = {};
const SYNC_REPORT = new Uint32Array(2);

/** A matrix over GF(256), polynomial 0x11d. */
export interface MatrixSpec {
  /** How many input buffers a call takes. `inputs * parts` is at most 1,024. */
  inputs: number;
  /** How many output buffers a call takes; 0 computes only checksums. `outputs * parts` is at most 1,024. */
  outputs: number;
  /**
   * Every buffer is a run of chunks, and a chunk is this many equal parts. The matrix is applied to each chunk in
   * turn. Part `p` of buffer `b` is its column, or row, `b * parts + p`. Default: 1.
   */
  parts?: number;
  /** `outputs * parts` rows of `inputs * parts` coefficients. A column of zeros is read only for checksums. */
  coefficients: Uint8Array;
  /** As for `resolveBackend`. */
  backend?: string;
}

export interface ApplyOptions {
  /** The most threads that the call may use. Default: one for each core, up to 8. Small calls use one. */
  threads?: number;
  /** Stops an async call. Its outputs are then undefined. */
  signal?: AbortSignal;
  /** Gets the CRC32C of each input, then of each output. Its length must be exactly their number. */
  checksums?: Uint32Array;
  /** Makes `checksums` one for each span of this size, buffer by buffer. Spans restart at each part. */
  spanBytes?: number;
  /** XORs the products into the outputs instead of overwriting them. */
  accumulate?: boolean;
  /** The size of a chunk: a multiple of `parts` that divides the buffers' length. Default: the whole buffer. */
  chunkBytes?: number;
}

export type CompareOptions = Pick<ApplyOptions, 'threads' | 'signal'>;

/**
 * A matrix that is ready to multiply buffers of one length. A call checks all its arguments before it writes a byte.
 * It needs no freeing.
 */
export class Matrix {
  readonly inputs: number;
  readonly outputs: number;
  readonly parts: number;
  readonly backend: string;
  readonly #coefficients: Uint8Array;
  /** Roughly how many bytes a call moves for each byte of a buffer. */
  readonly #weight: number;
  #handle = -1;

  constructor({ inputs, outputs, parts = 1, coefficients, backend }: MatrixSpec) {
    this.parts = checkInteger('parts', parts, 1, MOST_COLUMNS);
    this.inputs = checkInteger('inputs', inputs, 1, Math.floor(MOST_COLUMNS / parts));
    this.outputs = checkInteger('outputs', outputs, 0, Math.floor(MOST_COLUMNS / parts));
    this.backend = resolveBackend(backend);
    this.#coefficients = new Uint8Array(checkBytes('coefficients', coefficients));
    const count = inputs * outputs * parts * parts;
    if (this.#coefficients.length !== count) throw invalidArgument('coefficients', `${count} bytes long`, coefficients);
    this.#weight = inputs * Math.max(1, outputs / 4) + outputs;
  }

  applySync(
    inputs: readonly Uint8Array[],
    outputs: readonly Uint8Array[],
    options = NO_OPTIONS,
    name: BufferNamer = indexedName,
  ): void {
    this.#checkCall(inputs, outputs, options, name);
    const { checksums, spanBytes, chunkBytes, accumulate } = options;
    const isPlain = checksums === undefined && spanBytes === undefined && chunkBytes === undefined && !accumulate;
    if (isPlain && Place.applyToRuns(this.#handle, threadsFor(options), this, inputs, outputs)) return;
    this.#invoke(addon.apply, this.#toCall(inputs, outputs, options), name);
  }

  /** Settles only once no thread touches the buffers. The arrays may be reused as soon as it returns. */
  apply(
    inputs: readonly Uint8Array[],
    outputs: readonly Uint8Array[],
    options = NO_OPTIONS,
    name: BufferNamer = indexedName,
  ): Promise<void> {
    try {
      this.#checkCall(inputs, outputs, options, name);
      return this.#runAsync(this.#toCall(inputs, outputs, options), options.signal, name);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * The first offset at which `outputs` differ from what `apply` would write, or -1. It writes nothing, so the buffers
   * may overlap. The matrix must have one part.
   */
  findMismatchSync(
    inputs: readonly Uint8Array[],
    outputs: readonly Uint8Array[],
    options: CompareOptions = NO_OPTIONS,
    name: BufferNamer = indexedName,
  ): number {
    this.#checkCall(inputs, outputs, options, name);
    const call = this.#toComparison(inputs, outputs, options, SYNC_REPORT);
    this.#invoke(addon.apply, call, name);
    return mismatchIn(SYNC_REPORT, lengthOf(call[FIRST_BUFFER]));
  }

  async findMismatch(
    inputs: readonly Uint8Array[],
    outputs: readonly Uint8Array[],
    options: CompareOptions = NO_OPTIONS,
    name: BufferNamer = indexedName,
  ): Promise<number> {
    this.#checkCall(inputs, outputs, options, name);
    const report = new Uint32Array(2);
    const call = this.#toComparison(inputs, outputs, options, report);
    const bufferBytes = lengthOf(call[FIRST_BUFFER]);
    await this.#runAsync(call, options.signal, name);
    return mismatchIn(report, bufferBytes);
  }

  #runAsync(call: Call, signal: AbortSignal | undefined, name: BufferNamer): Promise<void> {
    const task = { call, signal, invoke: (fn: CodingFunction) => this.#invoke(fn, call, name) };
    const isLarge = bufferBytesOf(task) * this.#weight >= LEAST_BACKGROUND_BYTES;
    // Slices never run at the same time, so calls that accumulate into the same outputs cannot lose an XOR.
    return (isLarge && call[ACTION] !== ACCUMULATE && runInBackground(task)) || runInSlices(task);
  }

  /** The addon checks the buffers themselves. */
  #checkCall(inputs: unknown, outputs: unknown, options: ApplyOptions, name: BufferNamer): void {
    checkBuffers(inputs, this.inputs, 'inputs', name);
    checkBuffers(outputs, this.outputs, 'outputs', name);
    const { signal } = checkOptions(options);
    if (signal === undefined) return;
    if (!(signal instanceof AbortSignal)) throw invalidArgument('signal', 'an AbortSignal', signal);
    throwIfAborted(signal);
  }

  #toCall(inputs: readonly Uint8Array[], outputs: readonly Uint8Array[], options: ApplyOptions): Call {
    const { checksums, spanBytes, chunkBytes, accumulate } = options;
    const call = new Array(FIRST_BUFFER + this.inputs + this.outputs) as Call;
    call[0] = this.#handle;
    call[1] = threadsFor(options);
    call[2] = 0;
    call[3] = checksums;
    call[4] = spanBytes === undefined ? 0 : checkInteger('spanBytes', spanBytes, 1);
    call[5] = chunkBytes === undefined ? 0 : checkInteger('chunkBytes', chunkBytes, 1);
    call[6] = accumulate ? ACCUMULATE : OVERWRITE;
    for (let i = 0; i < this.inputs; i++) call[FIRST_BUFFER + i] = inputs[i]!;
    for (let i = 0; i < this.outputs; i++) call[FIRST_BUFFER + this.inputs + i] = outputs[i]!;
    return call;
  }

  #toComparison(
    inputs: readonly Uint8Array[],
    outputs: readonly Uint8Array[],
    { threads }: CompareOptions,
    report: Uint32Array,
  ): Call {
    const call = this.#toCall(inputs, outputs, { threads, checksums: report });
    call[ACTION] = COMPARE;
    return call;
  }

  #invoke(fn: CodingFunction, call: Call, name: BufferNamer): number | undefined {
    const result = fn(...call);
    if (typeof result !== 'object') return result;
    if (result[0] !== 'stale') throw faultError(result, call, this, name);
    if (call[HANDLE] === this.#handle) {
      const { inputs, outputs, parts } = this;
      const backend = addon.backends.indexOf(this.backend);
      this.#handle = addon.prepare(backend, inputs * parts, outputs * parts, parts, this.#coefficients);
    }
    call[HANDLE] = this.#handle;
    return this.#invoke(fn, call, name);
  }
}

function mismatchIn(report: Uint32Array, bufferBytes: number): number {
  const remaining = report[0]! + report[1]! * 2 ** 32;
  return remaining === 0 ? -1 : bufferBytes - remaining;
}

function threadsFor({ threads }: ApplyOptions): number {
  return threads === undefined ? DEFAULT_THREADS : Math.min(checkInteger('threads', threads, 1), CORES);
}

function checkBuffers(buffers: unknown, count: number, role: 'inputs' | 'outputs', name: BufferNamer): void {
  if (Array.isArray(buffers) && buffers.length === count) return;
  const argument = name(role, 0).replace(/\[\d+\]$/, '');
  if (Array.isArray(buffers)) throw invalidArgument(`${argument}.length`, String(count), buffers.length);
  throw invalidArgument(argument, `an array of ${count} buffers`, buffers);
}
