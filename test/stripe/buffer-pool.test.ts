import { expect, onTestFinished, test, vi } from 'vitest';
import { recycleBuffer, takeBuffer } from '../../lib/stripe/buffer-pool.js';

test('the buffers of a burst are let go, even while a trickle of work goes on', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const takeMany = () => Array.from({ length: 20 }, () => takeBuffer(5000));
  const burst = takeMany();
  for (const buffer of burst) recycleBuffer(buffer);
  for (let second = 0; second < 10; second++) {
    recycleBuffer(takeBuffer(5000));
    vi.advanceTimersByTime(1000);
  }
  expect(takeMany().filter((buffer) => burst.includes(buffer))).toHaveLength(1);
});
