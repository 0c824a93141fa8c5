// Makes release binaries for the architectures named, by default both on Linux and this machine's elsewhere.
import { relative } from 'node:path';
import { buildNative } from './addon.mjs';
import { projectRoot, run } from './commands.mjs';
import { installPrebuild } from './prebuilds.mjs';
import { releaseToolchain } from './release-toolchain.mjs';
import { defaultToolchain } from './toolchain.mjs';

async function prebuildForLinux(arch: string): Promise<string> {
  const toolchain = releaseToolchain(arch);
  const defines = { CMAKE_SHARED_LINKER_FLAGS: '-static-libstdc++ -static-libgcc -Wl,--gc-sections -s' };
  const path = installPrebuild(await buildNative({ toolchain, defines }), arch);
  run(toolchain.patchelf, ['--remove-rpath', path]); // These compilers point it at their own folder.
  return path;
}

async function prebuildWithSystemCompiler(arch: string): Promise<string> {
  return installPrebuild(await buildNative({ toolchain: { ...defaultToolchain(), arch } }), arch);
}

const isLinux = process.platform === 'linux';
const named = process.argv.slice(2);
for (const arch of named.length > 0 ? named : isLinux ? ['x64', 'arm64'] : [process.arch]) {
  console.log(relative(projectRoot, await (isLinux ? prebuildForLinux : prebuildWithSystemCompiler)(arch)));
}
