// Arithmetic that shares nothing with lib/codes: shift-and-add products, and rank from the generator's own rows.
import { seededBytes } from '../support/bytes.js';

function slowProduct(a, b) {
  let product = 0;
  for (let bit = 7; bit >= 0; bit--) product = (product << 1) ^ (product & 0x80 ? 0x11d : 0) ^ ((b >> bit) & 1 ? a : 0);
  return product;
}

export const indexes = (count) => Array.from({ length: count }, (_, index) => index);

export const PRODUCTS = indexes(256).map((a) => Uint8Array.from(indexes(256), (b) => slowProduct(a, b)));

export function generatorRow(code, unit) {
  const width = code.dataShards * code.parts;
  if (unit < width) return indexes(width).map((column) => Number(column === unit));
  return [...code.parityRows.subarray((unit - width) * width, (unit - width + 1) * width)];
}

export function rankOf(code, units) {
  let rows = units.map((unit) => generatorRow(code, unit));
  let rank = 0;
  for (let column = 0; column < code.dataShards * code.parts; column++) {
    const pivot = rows.find((row) => row[column] !== 0);
    if (!pivot) continue;
    rank++;
    rows = rows
      .filter((row) => row !== pivot)
      .map((row) => row.map((entry, i) => PRODUCTS[entry][pivot[column]] ^ PRODUCTS[pivot[i]][row[column]]));
  }
  return rank;
}

export const unitsIn = (code, shards) =>
  shards.flatMap((shard) => indexes(code.parts).map((p) => shard * code.parts + p));

/** Whether the `available` units determine the `wanted` ones. */
export const determines = (code, available, wanted) =>
  rankOf(code, available) === rankOf(code, [...available, ...wanted]);

export function* subsets(count, size, start = 0) {
  if (size === 0) yield [];
  else
    for (let first = start; first < count; first++)
      for (const rest of subsets(count, size - 1, first + 1)) yield [first, ...rest];
}

export const vectorData = ({ k, label, shardBytes }) => indexes(k).map((i) => seededBytes(`${label}/${i}`, shardBytes));

/** Buffers full of rubbish, for a call to overwrite. */
export const outputsOf = (count, length) => indexes(count).map(() => Buffer.alloc(length, 0xa5));

export function encodedShards(coder, shardBytes, label = coder.name) {
  const data = vectorData({ k: coder.dataShards, label, shardBytes });
  const parity = outputsOf(coder.parityShards, shardBytes);
  coder.encodeSync(data, parity);
  return [...data, ...parity];
}

export const without = (shards, lost) => shards.map((shard, index) => (lost.includes(index) ? null : shard));

/** Much faster than a deep comparison. */
export const sameBytes = (a, b) => a.length === b.length && a.every((bytes, i) => Buffer.compare(bytes, b[i]) === 0);

export function errorOf(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error('expected an error');
}
