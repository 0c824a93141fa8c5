import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const PEERS = join(__dirname, '../../bench/peers/');

/** The real package, if `npm run bench:peers` has installed it. */
export function loadPeer(name) {
  return existsSync(join(PEERS, 'node_modules', name)) ? createRequire(PEERS)(name) : undefined;
}
