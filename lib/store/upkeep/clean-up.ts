import type { ShardsmithError } from '../../base/errors.js';
import type { Context } from '../context.js';
import { recoverOverdue } from '../objects/recovery.js';
import { type CleanUpOptions, collectGarbage } from './collect.js';

/** What `cleanUp` did. */
export interface CleanUpResult {
  /** Keys whose writers were past the hard limit. */
  recovered: string[];
  shardsDeleted: number;
  /** Work that failed. It will be tried again. */
  errors: ShardsmithError[];
}

/** Recovers leases past their hard limit, and deletes what is dead. */
export async function cleanUp(context: Context, options: CleanUpOptions): Promise<CleanUpResult> {
  const recovered: string[] = [];
  const errors: ShardsmithError[] = [];
  await recoverOverdue(context, options.signal, (key, error) => (error ? errors.push(error) : recovered.push(key)));
  return { recovered, shardsDeleted: await collectGarbage(context, options, (error) => errors.push(error)), errors };
}
