// Builds the addon into build/Release, where node-gyp-build looks first.
import { join } from 'node:path';
import { buildNative, installBinary } from './addon.mjs';
import { projectRoot } from './commands.mjs';

installBinary(await buildNative(), join(projectRoot, 'build', 'Release', 'shardsmith.node'));
