// Checks every kernel, and the choice among them, whatever this Linux machine's CPU. .ci/native lists what it needs.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { buildNative } from './addon.mjs';
import { projectRoot, run } from './commands.mjs';
import { cpuName, debianToolchain, defaultToolchain } from './toolchain.mjs';

/** The backends that each of qemu's CPUs must offer. */
const EMULATED_CPUS = {
  arm64: { max: ['neon-sha3', 'neon', 'isal'], 'cortex-a53': ['neon', 'isal'] },
  x64: { Haswell: ['avx2', 'isal'], Nehalem: ['isal'] },
};

function check(label: string, expected: string[], program: string, args: string[] = []): void {
  assert.deepEqual(run(program, args).trim().split('\n'), expected, `the backends of ${label}`);
  console.log(`${label}: ${expected.join(', ')} agree with scalar arithmetic`);
}

for (const [arch, cpus] of Object.entries(EMULATED_CPUS)) {
  const program = await buildNative({
    target: 'kernel-check',
    toolchain: arch === process.arch ? defaultToolchain() : debianToolchain(arch),
    defines: { CMAKE_EXE_LINKER_FLAGS: '-static' },
  });
  for (const [cpu, expected] of Object.entries(cpus)) {
    check(`qemu ${arch} ${cpu}`, expected, `qemu-${cpuName(arch)}`, ['-cpu', cpu, program]);
  }
}

// qemu has neither AVX-512 nor GFNI.
const defines = { SHARDSMITH_INTRINSICS: join(projectRoot, 'test', 'native', 'emulated_x86.h') };
check(
  'SIMDe',
  ['gfni512', 'gfni256', 'avx512', 'avx2', 'isal'],
  await buildNative({ target: 'kernel-check', defines }),
);
