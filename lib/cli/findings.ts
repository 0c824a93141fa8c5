import type { VerifyResult } from '../files/verify-file.js';
import { plural } from './quantities.js';

const LINES_SHOWN = 20;

/** What a search for shards met, and could not or did not use. */
export function listUnused({ unreadable, otherGroups }: Pick<VerifyResult, 'unreadable' | 'otherGroups'>): string[] {
  return [
    ...firstOf(unreadable.map(({ error }) => `warning: ${error.message}`)),
    ...firstOf(
      otherGroups.map(
        ({ shards, name, id }) => `ignored: ${plural(shards.length, 'shard')} of another group (${name}, id ${id})`,
      ),
    ),
  ];
}

export function firstOf(lines: string[]): string[] {
  if (lines.length <= LINES_SHOWN) return lines;
  return [...lines.slice(0, LINES_SHOWN), `and ${lines.length - LINES_SHOWN} more: --json lists all`];
}
