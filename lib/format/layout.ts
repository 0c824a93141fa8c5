import { MAX_SHARDS, range, unitsOf } from '../codes/code.js';

export const DEFAULT_CELL_BYTES = 1024 * 1024;
export const MAX_SPAN_BYTES = 64 * 1024;
export const MAX_SPANS_PER_CELL = 1024;
/** All cells of one stripe, parity included. A stripe is held in memory whole. */
export const MAX_STRIPE_BYTES = 1024 ** 3;

/** How a group's bytes are dealt to its shards. */
export interface Layout {
  dataShards: number;
  totalShards: number;
  /** The code works on this many equal parts of a cell. */
  parts: number;
  /** A multiple of `parts`. */
  cellBytes: number;
  spanBytes: number;
  /** Keep the cell size in a short stripe, as HDFS does. By default it shrinks, so small files stay cheap. */
  keepCellSize?: boolean;
}

export interface Stripe {
  index: number;
  /** Where its bytes start in the group. */
  offset: number;
  /** The group's bytes in it. */
  bytes: number;
  /** The length of its parity cells. Data cells are this long or shorter. */
  cellBytes: number;
  partBytes: number;
}

/** Bytes `from` up to `to` of one unit of a stripe. A unit is one part of one cell: `shard * parts + part`. */
export interface UnitRange {
  unit: number;
  from: number;
  to: number;
}

const clamp = (value: number, max: number) => Math.max(0, Math.min(value, max));

export const roundUp = (value: number, step: number) => Math.ceil(value / step) * step;

/** The group's bytes in a whole stripe. */
export function stripeCapacity(layout: Layout): number {
  return layout.dataShards * layout.cellBytes;
}

function countStripes(layout: Layout, groupBytes: number): number {
  return Math.ceil(groupBytes / stripeCapacity(layout));
}

export function stripeAt(layout: Layout, groupBytes: number, index: number): Stripe {
  const offset = index * stripeCapacity(layout);
  const bytes = clamp(groupBytes - offset, stripeCapacity(layout));
  const longestCell = layout.keepCellSize ? Math.min(bytes, layout.cellBytes) : Math.ceil(bytes / layout.dataShards);
  const cellBytes = roundUp(longestCell, layout.parts);
  return { index, offset, bytes, cellBytes, partBytes: cellBytes / layout.parts };
}

/** The stripes that hold the group's bytes `from` up to `to`. */
export function* stripesOf(layout: Layout, groupBytes: number, from = 0, to = groupBytes): Generator<Stripe> {
  if (from >= to) return;
  for (let index = Math.floor(from / stripeCapacity(layout)); index < countStripes(layout, to); index++) {
    yield stripeAt(layout, groupBytes, index);
  }
}

/** The bytes stored for a unit. The rest of it counts as zeros. */
export function unitBytes(layout: Layout, stripe: Stripe, unit: number): number {
  if (unit >= layout.dataShards * layout.parts) return stripe.partBytes;
  return clamp(stripe.bytes - unit * stripe.partBytes, stripe.partBytes);
}

/** Where a unit starts in its shard's content: its cells end to end, with no header or checksums. */
export function unitOffset(layout: Layout, stripe: Stripe, unit: number): number {
  return stripe.index * layout.cellBytes + (unit % layout.parts) * stripe.partBytes;
}

export function shardContentBytes(layout: Layout, groupBytes: number, shard: number): number {
  const last = stripeAt(layout, groupBytes, Math.floor(groupBytes / stripeCapacity(layout)));
  return unitsOf(layout, [shard]).reduce(
    (sum, unit) => sum + unitBytes(layout, last, unit),
    last.index * layout.cellBytes,
  );
}

/** Where this stripe keeps its share of the group's bytes `from` up to `to`, in order. */
export function dataRanges(stripe: Stripe, from: number, to: number): UnitRange[] {
  const end = clamp(to - stripe.offset, stripe.bytes);
  const ranges: UnitRange[] = [];
  for (let at = clamp(from - stripe.offset, stripe.bytes); at < end; ) {
    const unit = Math.floor(at / stripe.partBytes);
    const unitStart = unit * stripe.partBytes;
    const next = Math.min(end, unitStart + stripe.partBytes);
    ranges.push({ unit, from: at - unitStart, to: next - unitStart });
    at = next;
  }
  return ranges;
}

/** All that these shards store of a stripe. */
export function shardRanges(layout: Layout, stripe: Stripe, shards: readonly number[]): UnitRange[] {
  return unitsOf(layout, shards)
    .map((unit) => ({ unit, from: 0, to: unitBytes(layout, stripe, unit) }))
    .filter(({ to }) => to > 0);
}

export function allShards({ totalShards }: Pick<Layout, 'totalShards'>): number[] {
  return range(0, totalShards);
}

/** Whether shards may be stored this way. The limits bound what a header can make a reader allocate. */
export function isWithinLimits({ dataShards, totalShards, parts, cellBytes, spanBytes }: Layout): boolean {
  return (
    dataShards >= 1 &&
    totalShards > dataShards &&
    totalShards <= MAX_SHARDS &&
    parts >= 1 &&
    parts <= 256 &&
    cellBytes >= 1 &&
    cellBytes % parts === 0 &&
    spanBytes <= MAX_SPAN_BYTES &&
    cellBytes <= spanBytes * MAX_SPANS_PER_CELL &&
    cellBytes * totalShards <= MAX_STRIPE_BYTES
  );
}
