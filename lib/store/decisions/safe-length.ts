import type { UnitCoder } from '../../coder/index.js';

/**
 * How many leading stripes can be decoded, given how many whole stripes each shard is long enough to hold (undefined
 * for a shard that is not there). Lengths give only an upper bound: it takes checksums to confirm the stripes.
 */
export function decodableStripes(coder: UnitCoder, stripesOfShards: readonly (number | undefined)[]): number {
  const candidates = [...new Set(stripesOfShards.map((stripes) => stripes ?? 0))].sort((a, b) => b - a);
  const shardsWith = (wanted: number) => [...stripesOfShards.keys()].filter((i) => (stripesOfShards[i] ?? 0) >= wanted);
  return candidates.find((stripes) => coder.canDecode(shardsWith(stripes))) ?? 0;
}
