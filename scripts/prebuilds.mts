// The binaries that ship in the package, in node-gyp-build's layout.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installBinary, sourcesDigest } from './addon.mjs';
import { projectRoot } from './commands.mjs';

const PREBUILDS = join(projectRoot, 'prebuilds');
const STAMP = 'sources.sha256';

export function prebuildPath(arch: string): string {
  const isGlibc = process.platform === 'linux' && !existsSync('/etc/alpine-release');
  return join(PREBUILDS, `${process.platform}-${arch}`, isGlibc ? 'shardsmith.glibc.node' : 'shardsmith.node');
}

export function installPrebuild(binary: string, arch: string): string {
  const path = prebuildPath(arch);
  installBinary(binary, path);
  writeFileSync(join(dirname(path), STAMP), sourcesDigest());
  return path;
}

/** Deletes binaries that were built from other sources than today's: they would not fit lib/native. */
export function deleteStalePrebuilds(): void {
  for (const platform of existsSync(PREBUILDS) ? readdirSync(PREBUILDS) : []) {
    const stamp = join(PREBUILDS, platform, STAMP);
    if (existsSync(stamp) && readFileSync(stamp, 'utf8') === sourcesDigest()) continue;
    console.error(`Deleting prebuilds/${platform}, which was built from other sources`);
    rmSync(join(PREBUILDS, platform), { recursive: true });
  }
}
