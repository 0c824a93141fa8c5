import type { UnitCoder } from '../../coder/index.js';
import { range } from '../../codes/code.js';
import { allShards, type Layout, shardContentBytes } from '../../format/layout.js';

/** Past this many ways to lose them, a count that is not proven is not claimed. */
const MOST_TRIALS = 20_000;

/**
 * How many bins can be lost, whichever they are, with the data still decodable; -1 if it is not decodable now.
 * A bin is the shards that fail together: one shard, or those on a target, or those in a domain.
 */
export function lossesSurvived(coder: UnitCoder, bins: readonly (readonly number[])[]): number {
  const present = bins.flat();
  if (!coder.canDecode(present)) return -1;
  const { totalShards, tolerance, parityShards } = coder.code;
  let lostShards = totalShards - present.length;
  let losses = 0;
  for (const size of bins.map((bin) => bin.length).sort((a, b) => b - a)) {
    lostShards += size;
    if (lostShards > parityShards || (lostShards > tolerance && !survivesAny(coder, bins, losses + 1))) break;
    losses++;
  }
  return losses;
}

/** For codes that are not MDS, where it matters which shards are lost. */
function survivesAny(coder: UnitCoder, bins: readonly (readonly number[])[], losses: number): boolean {
  let trials = 0;
  const survives = (lost: number[]): boolean =>
    lost.length === losses
      ? ++trials <= MOST_TRIALS && coder.canDecode(bins.filter((_, bin) => !lost.includes(bin)).flat())
      : range((lost.at(-1) ?? -1) + 1, bins.length).every((bin) => survives([...lost, bin]));
  return survives([]);
}

/** The shards in each bin, given the bin of each shard (undefined for one that is lost). */
export function binsOf(binOfShard: readonly unknown[]): number[][] {
  const bins = new Map<unknown, number[]>();
  binOfShard.forEach((bin, shard) => {
    if (bin !== undefined) bins.set(bin, [...(bins.get(bin) ?? []), shard]);
  });
  return [...bins.values()];
}

/** How many more shards a group with these can lose. */
export function spareShards(coder: UnitCoder, shards: readonly number[]): number {
  return lossesSurvived(
    coder,
    shards.map((shard) => [shard]),
  );
}

/** In a short group some shards hold no bytes, and those are not missed. */
export function givesAllData(coder: UnitCoder, group: Layout & { length: number }, shards: readonly number[]): boolean {
  const empty = allShards(group).filter((shard) => shardContentBytes(group, group.length, shard) === 0);
  return coder.canDecode([...shards, ...empty]);
}
