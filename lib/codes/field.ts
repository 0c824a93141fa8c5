// GF(256) with the polynomial 0x11d. Addition is XOR.
const POLYNOMIAL = 0x11d;
const ORDER = 255;
// Zero has no logarithm. This stand-in sends every sum that includes it to the zeros at the end of POWERS.
const LOG_OF_ZERO = 2 * ORDER;
const POWERS = new Uint8Array(2 * LOG_OF_ZERO + 1);
const LOGS = new Uint16Array(256).fill(LOG_OF_ZERO);

for (let exponent = 0, value = 1; exponent < ORDER; exponent++) {
  POWERS[exponent] = POWERS[exponent + ORDER] = value;
  LOGS[value] = exponent;
  value = (value << 1) ^ (value & 0x80 ? POLYNOMIAL : 0);
}

export function multiply(a: number, b: number): number {
  return POWERS[LOGS[a]! + LOGS[b]!]!;
}

/** `b` must not be zero. */
export function divide(a: number, b: number): number {
  return POWERS[LOGS[a]! + ORDER - LOGS[b]!]!;
}

/** `base` must not be zero. */
export function power(base: number, exponent: number): number {
  return POWERS[(LOGS[base]! * exponent) % ORDER]!;
}

/** Adds `factor * source` to `target`. */
export function addScaled(target: Uint8Array | number[], source: ArrayLike<number>, factor: number): void {
  const log = LOGS[factor]!;
  for (let i = 0; i < source.length; i++) target[i]! ^= POWERS[log + LOGS[source[i]!]!]!;
}
