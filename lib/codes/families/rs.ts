import type { Family } from '../code.js';
import { divide } from '../field.js';

export function cauchyCoefficient(dataShards: number, row: number, column: number): number {
  return divide(1, (dataShards + row) ^ column);
}

/** Reed-Solomon on the Cauchy matrix of ISA-L and of Hadoop's `rs`. */
export const rs: Family = {
  prefix: 'rs',
  parameters: ['K', 'M'],
  construct: (dataShards, parityShards) => ({
    dataShards,
    parityShards,
    coefficient: (row, column) => cauchyCoefficient(dataShards, row, column),
  }),
};
