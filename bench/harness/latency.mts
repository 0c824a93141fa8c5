/** The least sample that `share` percent of the samples do not exceed. */
export function percentile(samples: readonly number[], share: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil((samples.length * share) / 100) - 1]!;
}

/** The longest time for which a 1 ms timer did not tick during `work`. */
export async function longestPauseMs(work: () => Promise<unknown>): Promise<number> {
  let longest = 0;
  let last = performance.now();
  const tick = () => {
    const now = performance.now();
    longest = Math.max(longest, now - last);
    last = now;
  };
  const timer = setInterval(tick, 1);
  await work().finally(() => clearInterval(timer));
  // Work that never lets the timer run must not pass for no delay.
  tick();
  return longest;
}
