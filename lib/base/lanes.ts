/** Runs `lanes` copies of `work` at once, and fails only when all have ended. */
export async function inLanes(lanes: number, work: () => Promise<unknown>): Promise<void> {
  for (const outcome of await Promise.allSettled(Array.from({ length: lanes }, work))) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}

/** Runs `work` on each item, on at most `lanes` of them at once. */
export function forEachInLanes<T>(items: readonly T[], lanes: number, work: (item: T) => Promise<unknown>) {
  const waiting = items.values();
  return inLanes(Math.min(lanes, items.length), async () => {
    for (const item of waiting) await work(item);
  });
}
