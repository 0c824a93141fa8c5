// Runs the addon's tests under AddressSanitizer and UndefinedBehaviorSanitizer. Needs Linux and GCC.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { buildNative, installBinary } from './addon.mjs';
import { cacheDirectory, projectRoot, run } from './commands.mjs';
import { defaultToolchain } from './toolchain.mjs';

const directory = join(cacheDirectory, 'sanitized');
const binary = join(directory, 'build', 'Release', 'shardsmith.node');
installBinary(await buildNative({ defines: { SHARDSMITH_SANITIZE: 'ON' } }), binary);

const options = {
  cwd: projectRoot,
  env: {
    ...process.env,
    // node-gyp-build then looks here instead of in the package.
    SHARDSMITH_PREBUILD: directory,
    LD_PRELOAD: run(defaultToolchain().cxx, ['-print-file-name=libasan.so']).trim(),
    // Node does not free everything at exit.
    ASAN_OPTIONS: 'detect_leaks=0:allocator_may_return_null=1',
    UBSAN_OPTIONS: 'print_stacktrace=1',
  },
};
assert.equal(run(process.execPath, ['-p', "require('node-gyp-build').resolve('.')"], options).trim(), binary);
const vitest = join(projectRoot, 'node_modules', 'vitest', 'vitest.mjs');
run(process.execPath, [vitest, 'run', 'test/native', ...process.argv.slice(2)], { ...options, stdio: 'inherit' });
