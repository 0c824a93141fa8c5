// Compiles native/ with cmake-js.
import { createHash } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { cacheDirectory, projectRoot, run } from './commands.mjs';
import { ensureIsal } from './isal.mjs';
import { cpuName, defaultToolchain, requireCompiler, requireTool, type Toolchain } from './toolchain.mjs';

export interface BuildOptions {
  toolchain?: Toolchain;
  /** CMake variables, such as `SHARDSMITH_SANITIZE`. */
  defines?: Record<string, string>;
  /** A CMake target. Default: the addon. */
  target?: 'shardsmith' | 'kernel-check';
}

const require = createRequire(import.meta.url);

function digest(parts: (string | Uint8Array)[]): string {
  return parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest('hex');
}

export function sourcesDigest(): string {
  const sources = ['native', join('test', 'native')].flatMap((directory) =>
    readdirSync(join(projectRoot, directory), { recursive: true, encoding: 'utf8' })
      .filter((file) => /\.(cc|h)$/.test(file))
      .map((file) => join(directory, file)),
  );
  const files = [...sources.sort(), 'CMakeLists.txt'].map((file) => join(projectRoot, file));
  return digest([...files, require.resolve('node-addon-api/napi-inl.h')].map((file) => readFileSync(file)));
}

/** Builds a target in a tree of its own for each set of options, unless it is up to date. Returns its path. */
export async function buildNative(options: BuildOptions = {}): Promise<string> {
  const { toolchain = defaultToolchain(), target = 'shardsmith' } = options;
  const isal = await ensureIsal(toolchain);
  const isCross = toolchain.arch !== process.arch && process.platform === 'linux';
  const defines = {
    ISAL_LIBRARY: isal.library,
    ISAL_INCLUDE_DIR: isal.includeDirectory,
    ISAL_VERSION: isal.version,
    SHARDSMITH_ARCH: toolchain.arch,
    ...(isCross && { CMAKE_SYSTEM_NAME: 'Linux', CMAKE_SYSTEM_PROCESSOR: cpuName(toolchain.arch) }),
    ...options.defines,
  };
  const settings = JSON.stringify([projectRoot, toolchain, defines, process.env.CXXFLAGS, process.env.LDFLAGS]);
  const tree = join(cacheDirectory, `cmake-${toolchain.arch}-${digest([settings]).slice(0, 8)}`);
  const output = join(tree, 'Release', target === 'shardsmith' ? 'shardsmith.node' : target);
  const stamp = join(tree, `${target}.sha256`);
  const sources = sourcesDigest();
  if (existsSync(output) && existsSync(stamp) && readFileSync(stamp, 'utf8') === sources) return output;

  requireCompiler(toolchain);
  requireTool('cmake');
  console.log(`Building ${target} for ${toolchain.arch}`);
  rmSync(stamp, { force: true });
  // Left alone, make would call itself by its full path, unquoted, and that may hold spaces.
  const env = process.platform === 'win32' ? process.env : { ...process.env, CXX: toolchain.cxx, MAKE: 'make' };
  const cmakeJs = (...args: string[]) =>
    run(
      process.execPath,
      [require.resolve('cmake-js/bin/cmake-js'), ...args, '--out', tree, '--arch', toolchain.arch],
      {
        cwd: projectRoot,
        env,
      },
    );
  cmakeJs('configure', '--prefer-make', ...Object.entries(defines).map(([name, value]) => `--CD${name}=${value}`));
  cmakeJs('build', '--target', target, '--parallel', String(availableParallelism()));
  writeFileSync(stamp, sources);
  return output;
}

/** Puts a binary in place by renaming, so that running processes keep the one they loaded. */
export function installBinary(binary: string, destination: string): void {
  if (existsSync(destination) && readFileSync(destination).equals(readFileSync(binary))) return;
  mkdirSync(dirname(destination), { recursive: true });
  const partial = `${destination}.${process.pid}`;
  copyFileSync(binary, partial);
  renameSync(partial, destination);
}
