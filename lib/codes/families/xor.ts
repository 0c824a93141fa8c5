import type { Family } from '../code.js';

/** Hadoop's `xor`: one parity shard, the sum of the data. */
export const xor: Family = {
  prefix: 'xor',
  parameters: ['K', '1'],
  objection: (_, parityShards) => (parityShards === 1 ? undefined : 'XOR has exactly one parity shard'),
  construct: (dataShards, parityShards) => ({ dataShards, parityShards, coefficient: () => 1 }),
};
