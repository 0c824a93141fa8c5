import { invalidArgument, ShardsmithError } from '../base/errors.js';
import { addon } from './addon.js';

/** The version of Intel ISA-L that is linked into the addon. */
export const isalVersion: string = addon.isalVersion;

/** The backends that this CPU can run, best first. `isal` is always one of them. */
export function listBackends(): string[] {
  return [...addon.backends];
}

/** The backend to use: `name`, else the one in `SHARDSMITH_BACKEND`, else the best. Letter case does not matter. */
export function resolveBackend(name?: string): string {
  if (name !== undefined && typeof name !== 'string') throw invalidArgument('backend', 'a string', name);
  const asked = name ?? (process.env.SHARDSMITH_BACKEND?.trim() || addon.backends[0]!);
  const backend = asked.trim().toLowerCase();
  if (addon.backends.includes(backend)) return backend;
  const origin = name === undefined ? ' (from SHARDSMITH_BACKEND)' : '';
  throw new ShardsmithError(
    'ERR_BACKEND_UNAVAILABLE',
    `this CPU has no backend ${JSON.stringify(asked)}${origin}; it has ${addon.backends.join(', ')}`,
    { backend: asked, available: listBackends() },
  );
}
