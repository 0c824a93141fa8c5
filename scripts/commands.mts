import { type SpawnSyncOptions, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const projectRoot = fileURLToPath(new URL('..', import.meta.url));

/** Downloads and build trees that outlive `build/`. */
export const cacheDirectory = join(projectRoot, '.cache');

/** Runs a program to its end, and returns what it printed. A failure's message includes that. */
export function run(program: string, args: readonly string[], options: SpawnSyncOptions = {}): string {
  const result = spawnSync(program, args, { maxBuffer: 2 ** 28, ...options, encoding: 'utf8' });
  if (result.status === 0) return result.stdout ?? '';
  const reason = result.error?.message ?? `exit ${result.status ?? result.signal}`;
  throw new Error(`${[program, ...args].join(' ')} failed (${reason})\n${result.stdout ?? ''}${result.stderr ?? ''}`);
}

export function isInstalled(program: string): boolean {
  return spawnSync(program, ['--version']).error === undefined;
}
