import { seededBytes } from './bytes.js';

/** A small seeded generator, so that a failing run can be repeated from its seed. */
export function seededRandom(seed) {
  let state = seededBytes(seed, 4).readUInt32LE() || 1;
  const next = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  /** From min to max, both included. */
  const int = (min, max) => min + Math.floor(next() * (max - min + 1));
  const shuffle = (items) =>
    items
      .map((item) => [next(), item])
      .sort((a, b) => a[0] - b[0])
      .map(([, item]) => item);
  return { next, int, shuffle, chance: (share) => next() < share, pick: (items) => items[int(0, items.length - 1)] };
}
