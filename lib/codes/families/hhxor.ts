import { type Family, range } from '../code.js';
import { cauchyCoefficient } from './rs.js';

const firstHalf = (shard: number) => 2 * shard;
const secondHalf = (shard: number) => 2 * shard + 1;
const setSize = (dataShards: number, parityShards: number) => Math.floor(dataShards / (parityShards - 1));

/**
 * Hitchhiker-XOR (Rashmi and others, SIGCOMM 2014), as in Hadoop. Each half of the shards is coded by `rs`. The second
 * half of parity t+1 also carries the XOR of the first halves of set t, so a repair needs few first halves.
 */
export const hhxor: Family = {
  prefix: 'hhxor',
  parameters: ['K', 'M'],
  objection: (k, m) =>
    m >= 2 && m <= k && k <= m * setSize(k, m) ? undefined : 'Hadoop needs 2 <= M <= K <= M * floor(K / (M - 1))',
  construct(dataShards, parityShards) {
    const setOf = (shard: number) => Math.min(Math.floor(shard / setSize(dataShards, parityShards)), parityShards - 2);
    const data = range(0, dataShards);
    const hints = data.map((lost) => {
      const others = data.filter((shard) => shard !== lost);
      const restOfSet = others.filter((shard) => setOf(shard) === setOf(lost));
      return [[...[...others, dataShards, dataShards + setOf(lost) + 1].map(secondHalf), ...restOfSet.map(firstHalf)]];
    });
    return {
      dataShards,
      parityShards,
      parts: 2,
      hints,
      coefficient(row, column) {
        const parity = row >> 1;
        const shard = column >> 1;
        if (row % 2 === column % 2) return cauchyCoefficient(dataShards, parity, shard);
        return row === secondHalf(parity) && parity === setOf(shard) + 1 ? 1 : 0;
      },
    };
  },
};
