import { DEFAULT_TIMEOUT_MS, systemClock, withDeadline } from '../../base/clock.js';
import { throwIfAborted } from '../../base/errors.js';
import { shardRanges, stripesOf } from '../../format/layout.js';
import type { PassOptions } from '../../repair/pacer.js';
import { ShardCopies } from '../../stripe/shard-source.js';
import type { BlockSource } from './block-source.js';
import type { BlockGroup } from './open-group.js';

/**
 * Puts each block's best copy first, and lets copies that agree make up for each other's damage. `disputed` has the
 * blocks whose copies differ where both pass their checksums.
 */
export async function rankCopies(group: BlockGroup, sources: BlockSource[], options: PassOptions) {
  const { clock = systemClock, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const rivalsOf = (source: BlockSource) =>
    sources.filter((other) => other !== source && other.meta && other.copy.index === source.copy.index);
  const scans = new Map<BlockSource, Map<number, number>>();
  for (const source of sources) {
    if (source.meta && rivalsOf(source).length > 0) scans.set(source, await scan(group, source, options));
  }

  const disputed = new Set<number>();
  for (const [source, good] of scans) {
    const rivals = rivalsOf(source);
    const agreeing = rivals.filter((rival) =>
      [...scans.get(rival)!].every(([at, sum]) => (good.get(at) ?? sum) === sum),
    );
    if (agreeing.length < rivals.length) disputed.add(source.copy.index);
    source.withStandIns = new ShardCopies(group.layout.spanBytes, [source, ...agreeing], { clock, timeoutMs });
  }
  const merit = (source: BlockSource) => (source.meta ? (scans.get(source)?.size ?? 0) : -1);
  return { ranked: sources.toSorted((a, b) => merit(b) - merit(a)), disputed };
}

/** The checksums of a copy's good spans, by their offsets in the block. */
async function scan({ layout, length }: BlockGroup, source: BlockSource, options: PassOptions) {
  const buffer = Buffer.allocUnsafe(layout.cellBytes);
  const good = new Map<number, number>();
  try {
    for (const stripe of stripesOf(layout, length)) {
      for (const { unit, to } of shardRanges(layout, stripe, [source.copy.index])) {
        const reading = source.read({ stripe, unit, firstSpan: 0, bytes: to }, buffer.subarray(0, to));
        const read = await withDeadline(reading, `reading ${source.copy.path}`, options).catch(() => undefined);
        throwIfAborted(options.signal);
        if (!read) return good;
        read.checksums.forEach((sum, span) => {
          if (!read.damaged.includes(span)) good.set(stripe.index * layout.cellBytes + span * layout.spanBytes, sum);
        });
      }
    }
    return good;
  } finally {
    void source.close(); // Not awaited: its disk may have stalled.
  }
}
