import { type Family, range } from '../code.js';
import { divide, multiply, power } from '../field.js';

/** Gives a data shard's coefficient in each global parity, from its group and its place there, counted from 0. */
type GlobalColumn = (group: number, place: number) => number[];

const powersOfTwo = (count: number) => range(0, count).map((exponent) => power(2, exponent));

// With three or four global parities, these survive more patterns than the general rule. See docs/codes.md.
const SMALL_SHAPES = [
  { globals: 3, exponent: 4, places: [1, 2, 4, 8, 15, 17, 67, 159, 182], groups: powersOfTwo(3) },
  { globals: 3, exponent: 2, places: [1, 10, 68, 146, 221], groups: powersOfTwo(17) },
  { globals: 4, exponent: 4, places: [1, 120, 251, 228, 218], groups: [1, 79, 253] },
];

// The divisors of 255. Such a stride keeps each group's points in their own coset of a multiplicative subgroup.
const COSET_STRIDES = [3, 5, 15, 17, 51, 85];

function smallShapeColumn(sizes: readonly number[], globals: number): GlobalColumn | undefined {
  const shape = SMALL_SHAPES.find(
    (small) => small.globals === globals && sizes.length <= small.groups.length && sizes[0]! <= small.places.length,
  );
  if (!shape) return undefined;
  return (group, place) => {
    const column = [shape.places[place]!];
    while (column.length < globals) column.push(multiply(shape.groups[group]!, power(column.at(-1)!, shape.exponent)));
    return column;
  };
}

/** A subcode of a Reed-Solomon code with one check more than there are global parities. */
function generalColumn(sizes: readonly number[], globals: number): GlobalColumn {
  const stride = COSET_STRIDES.find((s) => s >= sizes.length && s * (sizes[0]! + 1) <= 255) ?? sizes.length;
  // For each group: its local parity's point, then its data shards' points.
  const points = sizes.map((size, group) => range(0, size + 1).map((t) => power(2, group + stride * t)));
  const taken = new Set(points.flat());
  const poles = range(0, 256)
    .filter((byte) => !taken.has(byte))
    .slice(0, globals - 1);
  return (group, place) => {
    const local = points[group]![0]!;
    const point = points[group]![place + 1]!;
    return [point ^ local, ...poles.map((pole) => divide(1, point ^ pole) ^ divide(1, local ^ pole))];
  };
}

/** A locally repairable code: K data shards in L groups, an XOR parity for each group, and R global parities. */
export const lrc: Family = {
  prefix: 'lrc',
  parameters: ['K', 'L', 'R'],
  objection: (dataShards, groups) => (groups > dataShards ? 'it has more groups (L) than data shards (K)' : undefined),
  construct(dataShards, groups, globals) {
    const sizes = range(0, groups).map((group) => Math.ceil((dataShards - group) / groups));
    const globalColumn = smallShapeColumn(sizes, globals) ?? generalColumn(sizes, globals);
    const columns = sizes.flatMap((size, group) => range(0, size).map((place) => globalColumn(group, place)));
    // The group of each data shard, then of each local parity.
    const groupOf = [...sizes.flatMap((size, group) => Array<number>(size).fill(group)), ...range(0, groups)];
    const members = range(0, groupOf.length);
    return {
      dataShards,
      parityShards: groups + globals,
      tolerance: globals + 1,
      hints: members.map((lost) => [members.filter((shard) => shard !== lost && groupOf[shard] === groupOf[lost])]),
      coefficient: (row, column) => (row < groups ? Number(groupOf[column] === row) : columns[column]![row - groups]!),
    };
  },
};
