import type { Family } from '../code.js';
import { addScaled, power } from '../field.js';

const CYCLE_LENGTH = 255;

/** (x + 2^0)(x + 2^1)...(x + 2^(degree-1)), lowest power first. */
function generatorPolynomial(degree: number): number[] {
  let polynomial = [1];
  for (let root = 0; root < degree; root++) {
    const product = [0, ...polynomial];
    addScaled(product, polynomial, power(2, root));
    polynomial = product;
  }
  return polynomial;
}

/** Hadoop's `rs-legacy`, a cyclic code: column j is x^(M+j) modulo the generator polynomial. */
export const rsLegacy: Family = {
  prefix: 'rs-legacy',
  parameters: ['K', 'M'],
  objection: (dataShards, parityShards) =>
    dataShards + parityShards > CYCLE_LENGTH ? `rs-legacy has at most ${CYCLE_LENGTH} shards` : undefined,
  construct(dataShards, parityShards) {
    const lowTerms = generatorPolynomial(parityShards).slice(0, -1);
    const remainders = [lowTerms];
    while (remainders.length < dataShards) {
      const shifted = [0, ...remainders.at(-1)!];
      addScaled(shifted, lowTerms, shifted.pop()!);
      remainders.push(shifted);
    }
    return { dataShards, parityShards, coefficient: (row, column) => remainders[column]![row]! };
  },
};
