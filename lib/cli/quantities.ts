import { filesize } from 'filesize';

export function formatBytes(bytes: number): string {
  return filesize(bytes, { standard: 'iec', round: 1 });
}

/** For example "94.1 MiB in 0.05 s (1.8 GiB/s)". */
export function formatSpeed(bytes: number, startedMs: number): string {
  const seconds = (performance.now() - startedMs) / 1000;
  return `${formatBytes(bytes)} in ${seconds.toFixed(2)} s (${formatBytes(Math.round(bytes / seconds))}/s)`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatRange({ offset, length }: { offset: number; length: number }): string {
  return `bytes ${offset} to ${offset + length - 1}`;
}
