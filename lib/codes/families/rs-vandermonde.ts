import { type Family, range } from '../code.js';
import { divide, multiply } from '../field.js';

/**
 * The default of klauspost/reedsolomon and Backblaze: a Vandermonde matrix times the inverse of its top. So shard i is
 * the value at i of the polynomial through the data, and Lagrange's formula gives the rows with no inversion.
 */
export const rsVandermonde: Family = {
  prefix: 'rs-vandermonde',
  parameters: ['K', 'M'],
  construct(dataShards, parityShards) {
    const dataPoints = range(0, dataShards);
    const distances = range(0, dataShards + parityShards).map((point) =>
      dataPoints.reduce((product, other) => (other === point ? product : multiply(product, point ^ other)), 1),
    );
    return {
      dataShards,
      parityShards,
      coefficient(row, column) {
        const point = dataShards + row;
        return divide(distances[point]!, multiply(point ^ column, distances[column]!));
      },
    };
  },
};
