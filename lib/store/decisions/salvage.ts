import type { GroupLabel } from '../labels.js';

/** A sealed group that was found on the targets. */
export interface Piece {
  label: GroupLabel;
  length: number;
}

export interface Version<P extends Piece> {
  /** In order. */
  pieces: P[];
  length: number;
  /** The bytes before `length` that no group was found for. */
  gaps: { offset: number; length: number }[];
  /** Whether any of it was ever acknowledged: that always takes a short group. */
  hasEnd: boolean;
}

/** Puts the groups of one version in order. A later lease began where the object then ended, so it overrules. */
export function assemble<P extends Piece>(found: readonly P[]): Version<P> {
  const pieces: P[] = [];
  const inWritingOrder = (a: P, b: P) =>
    a.label.epoch - b.label.epoch || a.label.offset - b.label.offset || a.length - b.length;
  const endOf = (piece: P | undefined) => (piece ? piece.label.offset + piece.length : 0);
  for (const piece of found.toSorted(inWritingOrder)) {
    while (endOf(pieces.at(-1)) > piece.label.offset) pieces.pop();
    pieces.push(piece);
  }
  const gaps = pieces
    .map(({ label }, i) => ({ offset: endOf(pieces[i - 1]), length: label.offset - endOf(pieces[i - 1]) }))
    .filter(({ length }) => length > 0);
  const hasEnd = pieces.some(({ label, length }) => length < label.groupBytes);
  return { pieces, length: endOf(pieces.at(-1)), gaps, hasEnd };
}

/**
 * Which version of a key to bring back: the newest that was acknowledged, or else the newest that a writer began.
 * Part of a `put` is never passed off as an object.
 */
export function chooseVersion<P extends Piece>(versions: readonly Version<P>[]): Version<P> | undefined {
  const newestFirst = versions.toSorted((a, b) => b.pieces[0]!.label.version - a.pieces[0]!.label.version);
  return newestFirst.find(({ hasEnd }) => hasEnd) ?? newestFirst.find(({ pieces }) => !pieces[0]!.label.isPut);
}
