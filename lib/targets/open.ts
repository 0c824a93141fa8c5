import { invalidArgument } from '../base/errors.js';
import { DirectoryTarget } from './directory.js';
import type { Target } from './target.js';

/** Settings for the targets that URLs name. */
export type TargetOptions = Record<never, never>;

export function isUrl(location: string): boolean {
  return /^[a-z][a-z0-9+]+:\/\//i.test(location);
}

/** The target at a path or URL. */
export async function openTarget(location: string, _options: TargetOptions = {}): Promise<Target> {
  if (isUrl(location)) throw invalidArgument('target', 'a directory', location);
  return new DirectoryTarget(location);
}
