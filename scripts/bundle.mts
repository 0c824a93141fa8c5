// Compiles lib/ into one file, since Node takes a quarter of a millisecond to load each. Every entry point is a thin
// file over it, so all share one copy of each module, and a module still runs only when it is first needed.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { type BuildOptions, buildSync } from 'esbuild';
import { projectRoot } from './commands.mjs';

// As deep as lib/native/addon.ts, which finds the package's root from its own folder.
const BUNDLE = 'dist/bundle/shardsmith.js';
/** Not exported, but loaded by the tests' child processes and by bench/. */
const INTERNAL_ENTRIES = ['dist/native/index.js', 'dist/bench/race.js'];

interface Manifest {
  bin: { shardsmith: string };
  exports: Record<string, { default?: string }>;
}

const { bin, exports }: Manifest = JSON.parse(readFileSync(join(projectRoot, 'package.json'), 'utf8'));
const publicEntries = Object.values(exports).flatMap((entry) => (entry.default ? posix.normalize(entry.default) : []));
const entries = [...publicEntries, bin.shardsmith, ...INTERNAL_ENTRIES];
const sourceOf = (entry: string) => entry.replace(/^dist(.*)js$/, './lib$1ts');

const settings = {
  absWorkingDir: projectRoot,
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  packages: 'external',
} satisfies BuildOptions;

function exportedNames(entry: string): string[] {
  const { metafile } = buildSync({
    ...settings,
    entryPoints: [sourceOf(entry)],
    format: 'esm',
    metafile: true,
    write: false,
  });
  return Object.values(metafile.outputs)[0]!.exports;
}

const loaders = entries.map((entry) => `'${entry}': () => require('${sourceOf(entry)}')`);
buildSync({
  ...settings,
  stdin: { contents: `module.exports = { ${loaders.join(', ')} };`, resolveDir: projectRoot },
  banner: { js: "'use strict';" },
  supported: { 'dynamic-import': false },
  outfile: BUNDLE,
});

for (const entry of entries) {
  const load = `require('./${posix.relative(posix.dirname(entry), BUNDLE)}')['${entry}']();`;
  const isCommand = entry === bin.shardsmith;
  // Named one by one, because that is how `import` finds the names of a CommonJS module.
  const lines = isCommand
    ? ['#!/usr/bin/env node', load]
    : [`const entry = ${load}`, ...exportedNames(entry).map((name) => `exports.${name} = entry.${name};`)];
  mkdirSync(dirname(join(projectRoot, entry)), { recursive: true });
  writeFileSync(join(projectRoot, entry), `${lines.join('\n')}\n`, { mode: isCommand ? 0o755 : 0o644 });
}
