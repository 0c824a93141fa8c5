import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** An empty directory that lasts until the current test ends. */
export function scratchDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'shardsmith-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
