// Builds Intel ISA-L as a static library, from a release that is pinned by hash.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { cacheDirectory, run } from './commands.mjs';
import { fetchOriginalSource, isDebian } from './debian.mjs';
import { cpuName, defaultToolchain, requireCompiler, requireTool, type Toolchain } from './toolchain.mjs';

const VERSION = '2.31.1';
const RELEASE_URL = `https://github.com/intel/isa-l/archive/refs/tags/v${VERSION}.tar.gz`;
const SHA256 = 'e1d5573a4019738243b568ab1e1422e6ab7557c5cae33cc8686944d327ad6bb4';
/** Its `libisal` source package holds the very same tarball. */
const DEBIAN_SUITE = 'trixie';

export interface Isal {
  version: string;
  /** The static library, with the erasure code, RAID and CRC units. */
  library: string;
  /** Holds `erasure_code.h`, `raid.h` and `crc.h`. */
  includeDirectory: string;
}

const sha256 = (bytes: Uint8Array | string) => createHash('sha256').update(bytes).digest('hex');

async function download(): Promise<Uint8Array> {
  const response = await fetch(RELEASE_URL, { signal: AbortSignal.timeout(120_000) });
  if (!response.ok) throw new Error(`${RELEASE_URL} answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

async function fetchTarball(): Promise<Uint8Array> {
  const path = join(cacheDirectory, `isa-l-${VERSION}.tar.gz`);
  const sources = [
    ...(existsSync(path) ? [() => readFileSync(path)] : []),
    ...(isDebian ? [() => fetchOriginalSource('libisal', DEBIAN_SUITE)] : []),
    download,
  ];
  const failures: unknown[] = [];
  for (const source of sources) {
    try {
      const tarball = await source();
      if (sha256(tarball) !== SHA256) throw new Error(`the tarball's SHA-256 is ${sha256(tarball)}, not ${SHA256}`);
      writeFileSync(path, tarball);
      return tarball;
    } catch (error) {
      failures.push(error);
    }
  }
  throw new AggregateError(failures, `Cannot fetch ISA-L. Download ${RELEASE_URL} and save it as ${path}`);
}

/** Returns the library's path. */
function compile(source: string, { arch, cc, ar }: Toolchain): string {
  if (process.platform === 'win32') {
    run('nmake', ['-f', 'Makefile.nmake', 'static'], { cwd: source });
    return join(source, 'isa-l_static.lib');
  }
  const cpu = cpuName(arch);
  const settings = [`CC=${cc} -fPIC`, `AR=${ar}`, 'DEBUG=', 'units=erasure_code raid crc', `host_cpu=${cpu}`];
  if (cpu === 'aarch64') settings.push('arch=aarch64');
  run('make', ['-f', 'Makefile.unx', `-j${availableParallelism()}`, 'lib', ...settings], { cwd: source });
  return join(source, 'bin', 'isa-l.a');
}

/** Fetches and builds ISA-L, unless the cache has it for this toolchain. */
export async function ensureIsal(toolchain = defaultToolchain()): Promise<Isal> {
  const name = `isa-l-${VERSION}-${process.platform}-${toolchain.arch}-${sha256(toolchain.cc).slice(0, 8)}`;
  const directory = join(cacheDirectory, name);
  const libraryName = process.platform === 'win32' ? 'isal.lib' : 'libisal.a';
  const isal = {
    version: VERSION,
    library: join(directory, libraryName),
    includeDirectory: join(directory, 'include'),
  };
  if (existsSync(directory)) return isal;

  requireCompiler(toolchain);
  if (toolchain.arch === 'x64') requireTool('nasm');
  console.log(`Building ISA-L ${VERSION} for ${toolchain.arch}`);
  const partial = `${directory}.${process.pid}`;
  mkdirSync(cacheDirectory, { recursive: true });
  const scratch = mkdtempSync(join(tmpdir(), 'shardsmith-isal-'));
  try {
    run('tar', ['-xzf', '-', '--strip-components=1'], { cwd: scratch, input: await fetchTarball() });
    cpSync(compile(scratch, toolchain), join(partial, libraryName));
    cpSync(join(scratch, 'include'), join(partial, 'include'), { recursive: true });
    if (!existsSync(directory)) renameSync(partial, directory);
  } finally {
    for (const path of [scratch, partial]) rmSync(path, { recursive: true, force: true });
  }
  return isal;
}
