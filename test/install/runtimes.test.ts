import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { isInstalled } from '../../scripts/commands.mjs';
import { OLDEST_GLIBC, releaseToolchain } from '../../scripts/release-toolchain.mjs';
import { cpuName } from '../../scripts/toolchain.mjs';
import { CHECKOUT, projectWith, run, runMainJob } from './projects.js';

let project;
beforeAll(() => {
  project = projectWith('runtimes', inject('tarball'));
});

/** A program from the npm package that holds its binary, even if that is for another CPU. */
function fetchProgram(name, version, path) {
  return join(
    projectWith(`${name.replace('/', '-')}-${version}`, '--force', `${name}@${version}`),
    'node_modules',
    name,
    path,
  );
}

const fetchNode = (arch, version) => fetchProgram(`node-linux-${arch}`, version, 'bin/node');

describe.skipIf(process.platform !== 'linux')('other runtimes', () => {
  test.each(['22', '24'])('Node %s', (version) => {
    const node = fetchNode(process.arch, version);
    runMainJob(project, node);
    run(project, node, ['node_modules/.bin/shardsmith', 'store', 'init', `store-${version}`]);
  });

  test('Bun', () => {
    const name = process.arch === 'x64' ? '@oven/bun-linux-x64' : '@oven/bun-linux-aarch64';
    runMainJob(project, fetchProgram(name, '1', 'bin/bun'));
  });

  test('Deno', () => {
    const permissions = ['--allow-read', '--allow-write', '--allow-env', '--allow-ffi', '--allow-sys'];
    const deno = fetchProgram(`@deno/linux-${process.arch}-glibc`, '2', 'deno');
    runMainJob(project, deno, ['run', ...permissions], {
      env: { DENO_NO_UPDATE_CHECK: '1', DENO_DIR: join(project, '.deno') },
    });
  });
});

describe.each(['x64', 'arm64'])('the release binary for linux-%s', (arch) => {
  const qemu = `qemu-${cpuName(arch)}`;
  const canRun = existsSync(join(CHECKOUT, '.cache', `conda-${arch}`)) && isInstalled(qemu);

  test.skipIf(!canRun)(`needs only glibc, and runs on ${OLDEST_GLIBC} with Node 20.19 and an old CPU`, () => {
    const binary = join(project, `node_modules/shardsmith/prebuilds/linux-${arch}/shardsmith.glibc.node`);
    const dynamic = run(project, 'readelf', ['--dynamic', binary]);
    expect(dynamic).not.toMatch(/RPATH|RUNPATH|stdc\+\+|libgcc|isal/);

    const { sysroot, cxx } = releaseToolchain(arch);
    const cxxLibraries = join(run(project, cxx, ['-print-file-name=libstdc++.so.6']).trim(), '..');
    const loader = join(sysroot, 'lib64', `ld-${OLDEST_GLIBC}.so`);
    const node = fetchNode(arch, '20.19.0');
    const emulator = run(project, 'which', [qemu]).trim();
    const onCpu = (cpu) =>
      runMainJob(project, emulator, ['-cpu', cpu, loader, '--library-path', `${sysroot}/lib64:${cxxLibraries}`, node]);
    if (arch === 'x64') expect([onCpu('Nehalem'), onCpu('Haswell')]).toEqual([['isal'], ['avx2', 'isal']]);
    else
      expect([onCpu('cortex-a53'), onCpu('max,sve=off')]).toEqual([
        ['neon', 'isal'],
        ['neon-sha3', 'neon', 'isal'],
      ]);
  });
});
