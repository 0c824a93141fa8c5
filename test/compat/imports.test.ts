import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';

it.each([
  ['ronomon', 'create'],
  ['ronomon', 'MAX_K'],
  ['wasm', 'ReedSolomonErasure'],
])('shardsmith/compat/%s gives %s to every kind of import', (adapter, name) => {
  const script = `
    import whole, { ${name} as named } from 'shardsmith/compat/${adapter}';
    import { createRequire } from 'node:module';
    const required = createRequire(process.cwd() + '/')('shardsmith/compat/${adapter}');
    console.log(named !== undefined && [whole, required].every((api) => api.${name} === named));`;
  const options = { cwd: join(__dirname, '../..'), encoding: 'utf8' };
  expect(execFileSync(process.execPath, ['--input-type=module', '-e', script], options)).toBe('true\n');
});
