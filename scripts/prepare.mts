// npm runs this before it packs, and for an install from git. Only prebuilds/ and dist/ reach the user.
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildNative } from './addon.mjs';
import { projectRoot } from './commands.mjs';
import { deleteStalePrebuilds, installPrebuild, prebuildPath } from './prebuilds.mjs';

console.log = console.error; // `npm pack` owns standard output.

deleteStalePrebuilds();
if (!existsSync(prebuildPath(process.arch))) installPrebuild(await buildNative(), process.arch);
// tsc never deletes the output of a file that is gone.
rmSync(join(projectRoot, 'dist'), { recursive: true, force: true });
