// A context is the bytes w, k and m, then a matrix of m*w rows and k*w columns with one byte for each bit.
import { invalidArgument } from '../../base/errors.js';
import { buildCode, type Code, range } from '../../codes/code.js';
import { PARAMETERS } from './parameters.js';

/** The most data shards. */
export const MAX_K = 24;
/** The most parity shards. */
export const MAX_M = 6;
export const HEADER_BYTES = 3;
const CACHE_BYTES = 2 ** 20;

/** GF(2^w), in which the package works before it turns each element into a block of bits. */
class Field {
  readonly w: number;

  constructor(readonly polynomial: number) {
    this.w = 31 - Math.clz32(polynomial);
  }

  /** The columns of an element's block: its products with 1, 2, 4 and so on. */
  block(element: number): number[] {
    const columns = [element];
    while (columns.length < this.w) {
      const doubled = columns.at(-1)! << 1;
      columns.push(doubled >> this.w ? doubled ^ this.polynomial : doubled);
    }
    return columns;
  }

  multiply(a: number, b: number): number {
    return this.block(a).reduce((sum, column, bit) => ((b >> bit) & 1 ? sum ^ column : sum), 0);
  }

  /** The element to the power 2^w - 2, which is 2 + 4 + ... + 2^(w-1). */
  invert(element: number): number {
    let inverse = 1;
    for (let bit = 1, square = element; bit < this.w; bit++) {
      square = this.multiply(square, square);
      inverse = this.multiply(inverse, square);
    }
    return inverse;
  }

  /** The number of ones in the blocks of these elements. */
  weight(elements: readonly number[]): number {
    let ones = 0;
    for (const element of elements) for (let bits of this.block(element)) for (; bits; bits >>= 1) ones += bits & 1;
    return ones;
  }
}

function lightestElements(field: Field, count: number): number[] {
  const weights = range(0, 2 ** field.w).map((element) => field.weight([element]));
  return range(1, weights.length)
    .sort((a, b) => weights[a]! - weights[b]!)
    .slice(0, count);
}

/** A Cauchy row relative to row 0, divided by whichever of its entries leaves it lightest. */
function cauchyRow(field: Field, k: number, x: number, y: number, row: number): number[] {
  const start = range(x, x + k).map((point) => field.multiply(y ^ point, field.invert((y + row) ^ point)));
  return start
    .map((divisor) => field.invert(divisor))
    .map((factor) => start.map((entry) => field.multiply(entry, factor)))
    .reduce((lightest, scaled) => (field.weight(scaled) < field.weight(lightest) ? scaled : lightest), start);
}

export function buildContext(k: number, m: number): Buffer {
  const [polynomial, x = 0, y = 0] = PARAMETERS[k - 1]![m - 1]!;
  const field = new Field(polynomial);
  const bits = range(0, m).flatMap((row) => {
    const elements =
      row === 0 ? Array<number>(k).fill(1) : m === 2 ? lightestElements(field, k) : cauchyRow(field, k, x, y, row);
    const columns = elements.flatMap((element) => field.block(element));
    return range(0, field.w).flatMap((bit) => columns.map((column) => (column >> bit) & 1));
  });
  return Buffer.from([field.w, k, m, ...bits]);
}

/** Zeros and ones mean the same in GF(256), so the bit-matrix is a code whose shards have w parts. */
export function parseContext(context: Uint8Array): Code {
  const { 0: w = 0, 1: k = 0, 2: m = 0 } = context; // By index: iterating throws if the memory is detached.
  const width = k * w;
  const bitAt = (row: number, column: number) => Number(context[HEADER_BYTES + row * width + column] !== 0);
  const isValid =
    [2, 4, 8].includes(w) &&
    k >= 1 &&
    k <= MAX_K &&
    m >= 1 &&
    m <= MAX_M &&
    k + m <= 2 ** w &&
    context.length === HEADER_BYTES + m * w * width &&
    range(0, w).every((row) => range(0, width).every((column) => bitAt(row, column) === Number(column % w === row)));
  if (!isValid) throw invalidArgument('context', 'a result of create(k, m)', context);
  return buildCode(`ronomon-${k}-${m}`, { dataShards: k, parityShards: m, parts: w, coefficient: bitAt });
}

/** The package codes a shard in chunks sized for the cache, so the parity depends on this size. */
export function chunkBytesOf({ dataShards, parts }: Code, shardBytes: number): number {
  let partBytes = shardBytes / parts;
  while (partBytes % 2 === 0 && partBytes > 64 && (1 + dataShards * parts) * partBytes > CACHE_BYTES) partBytes /= 2;
  return partBytes * parts;
}
