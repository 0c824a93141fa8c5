import type { SingleBar } from 'cli-progress';
import type { Progress } from '../repair/pacer.js';
import { interruptSignal } from './exit.js';
import { formatBytes } from './quantities.js';

/** Runs a job that Ctrl-C aborts, with a progress bar on standard error if that is a terminal. */
export async function runJob<T>(
  verb: string,
  job: (options: { signal: AbortSignal; onProgress?: (progress: Progress) => void }) => Promise<T>,
): Promise<T> {
  let bar: SingleBar | undefined;
  const onProgress = ({ bytes, totalBytes }: Progress) => {
    const payload = { done: formatBytes(bytes) };
    if (bar) return bar.update(bytes, payload);
    const { SingleBar }: typeof import('cli-progress') = require('cli-progress');
    const format = totalBytes
      ? `${verb} [{bar}] {percentage}%  {done} of ${formatBytes(totalBytes)}`
      : `${verb} {done}`;
    bar = new SingleBar({ format, barsize: 30, clearOnComplete: true, linewrap: true, gracefulExit: false });
    bar.start(totalBytes || Number.MAX_SAFE_INTEGER, bytes, payload);
  };
  try {
    return await job({ signal: interruptSignal(), onProgress: process.stderr.isTTY ? onProgress : undefined });
  } finally {
    bar?.stop();
  }
}
