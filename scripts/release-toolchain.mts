// conda-forge's compilers, which can link against a glibc that is older than the system's.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDirectory, isInstalled, run } from './commands.mjs';
import { cpuName, type Toolchain } from './toolchain.mjs';

/** What Node 20's own binaries need. */
export const OLDEST_GLIBC = '2.28';

export interface ReleaseToolchain extends Toolchain {
  patchelf: string;
  /** The root of a system with the oldest glibc. */
  sysroot: string;
}

export function releaseToolchain(arch: string): ReleaseToolchain {
  const prefix = join(cacheDirectory, `conda-${arch}`);
  const triplet = `${cpuName(arch)}-conda-linux-gnu`;
  const tool = (name: string) => join(prefix, 'bin', `${triplet}-${name}`);
  const patchelf = join(prefix, 'bin', 'patchelf');
  if (![tool('g++'), patchelf].every(existsSync)) {
    if (!isInstalled('micromamba')) throw new Error('Release binaries for Linux need micromamba on the PATH.');
    console.log(`Fetching compilers for linux-${arch}`);
    const platform = arch === 'x64' ? 'linux-64' : `linux-${cpuName(arch)}`;
    const packages = [`gxx_${platform}=14`, `sysroot_${platform}=${OLDEST_GLIBC}`, 'patchelf'];
    run('micromamba', ['create', '--yes', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', ...packages]);
  }
  const sysroot = join(prefix, triplet, 'sysroot');
  return { arch, cc: tool('gcc'), cxx: tool('g++'), ar: tool('ar'), patchelf, sysroot };
}
