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
  /** The most threads that the call may use. Default: one for each core. Small calls use one. */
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

/** What error messages call a buffer, such as "parity[2]". */
export type BufferNamer = (role: 'inputs' | 'outputs', index: number) => string;

/**
 * A matrix that is ready to multiply buffers of one length. A call checks all its arguments before it writes a byte.
 * It needs no freeing.
 */
export declare class Matrix {
  readonly inputs: number;
  readonly outputs: number;
  readonly parts: number;
  readonly backend: string;
  constructor(spec: MatrixSpec);
  applySync(
    inputs: readonly Uint8Array[],
    outputs: readonly Uint8Array[],
    options?: ApplyOptions,
    name?: BufferNamer,
  ): void;
  /** Settles only once no thread touches the buffers. The arrays may be reused as soon as it returns. */
  apply(
    inputs: readonly Uint8Array[],
    outputs: readonly Uint8Array[],
    options?: ApplyOptions,
    name?: BufferNamer,
  ): Promise<void>;
}
