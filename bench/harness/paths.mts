import { join } from 'node:path';
import { cacheDirectory, projectRoot } from '../../scripts/commands.mjs';

/** The built command. */
export const CLI = join(projectRoot, 'dist/cli/main.js');
/** The peers' programs, and the package that holds the npm peers. */
export const PEER_SOURCES = join(projectRoot, 'bench/peers');
/** Where peers are built and installed. */
export const PEER_BUILDS = join(cacheDirectory, 'bench');
