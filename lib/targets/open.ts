import { checkOptions, checkText } from '../base/arguments.js';
import { invalidArgument } from '../base/errors.js';
import { DirectoryTarget } from './directory.js';
import type { TargetOptions } from './options.js';
import type { Target } from './target.js';

export type { S3Credentials, S3Options, TargetOptions } from './options.js';

export function isUrl(location: string): boolean {
  return /^[a-z][a-z0-9+]+:\/\//i.test(location);
}

/** The target at a path, an `http(s)://` storage node or an `s3://bucket/prefix`. Nothing is contacted yet. */
export async function openTarget(location: string, options: TargetOptions = {}): Promise<Target> {
  checkOptions(options);
  if (!isUrl(checkText('target', location))) return new DirectoryTarget(location);
  if (/^https?:/i.test(location)) return new (await import('./node/target.js')).NodeTarget(location, options);
  if (/^s3:/i.test(location)) return new (await import('./s3/target.js')).S3Target(location, options);
  // The rest of an unknown URL may hold a password.
  throw invalidArgument('target', 'a directory, or an http://, https:// or s3:// URL', `${location.split(':')[0]}://`);
}
