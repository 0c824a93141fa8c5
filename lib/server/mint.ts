import { checkInteger, checkOptions, checkText } from '../base/arguments.js';
import { invalidArgument } from '../base/errors.js';
import { checkName } from '../targets/names.js';
import { NodeSession } from '../targets/node/session.js';
import { DEFAULT_TOKEN_SECONDS, type Grant, MAX_TOKEN_SECONDS, TOKEN_MODES } from '../targets/node/token.js';
import type { TargetOptions } from '../targets/options.js';

/** What a token allows, and how to reach its node. */
export interface TokenOptions extends Grant, Omit<TargetOptions, 's3'> {
  /** How long it lasts. Default: 300. At most a day. */
  seconds?: number;
  signal?: AbortSignal;
}

/** A token for one mode and shard on the node at `url`, which is asked for its id and its time. */
export async function createToken(url: string, options: TokenOptions): Promise<string> {
  const { mode, name, seconds = DEFAULT_TOKEN_SECONDS, signal } = checkOptions(options);
  if (!TOKEN_MODES.includes(mode)) throw invalidArgument('mode', `one of ${TOKEN_MODES.join(', ')}`, mode);
  if (mode !== 'list') checkName(name);
  else if (name !== undefined) throw invalidArgument('name', 'left out of a list token', name);
  checkInteger('seconds', seconds, 1, MAX_TOKEN_SECONDS);
  return new NodeSession(checkText('url', url), options).token({ mode, name }, seconds, signal);
}
