import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../..');
/** The built command. */
export const CLI = join(ROOT, 'dist/cli/main.js');
/** The peers' programs, and the package that holds the npm peers. */
export const PEER_SOURCES = join(ROOT, 'bench/peers');
/** Where peers are built and installed. */
export const PEER_BUILDS = join(ROOT, '.cache/bench');
