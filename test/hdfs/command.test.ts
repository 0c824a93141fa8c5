import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCli } from '../support/cli.js';
import { scratchDirectory } from '../support/files.js';
import { snapshot } from '../support/groups.js';
import { copyGroup } from './groups.js';

const run = (verb, { directory, policy }, ...flags) => runCli(['hdfs', verb, directory, '--policy', policy, ...flags]);

test('cat, verify and repair a group that has lost m blocks', { timeout: 60_000 }, async () => {
  const group = copyGroup('rs-6-3-ragged');
  group.remove(0, 2, 7);
  expect(await run('cat', group)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('--length') });
  const length = ['--length', String(group.length)];
  const piped = await run('cat', group, ...length);
  expect(piped).toMatchObject({ code: 0, stderr: expect.stringContaining('cannot confirm the length') });
  expect(piped.bytes.equals(group.bytes)).toBe(true);
  expect(await run('verify', group, ...length)).toMatchObject({ code: 1 });
  expect(JSON.parse((await run('repair', group, ...length, '--json')).stdout)).toMatchObject({ blocksRebuilt: 3 });
  expect(snapshot(group.directory)).toEqual(snapshot(group.original));
  expect(await run('verify', group)).toMatchObject({ code: 0, stdout: expect.stringContaining('Healthy.') });
});

test('--out is whole or absent, and replaces nothing without --force', { timeout: 60_000 }, async () => {
  const group = copyGroup('rs-legacy-6-3');
  const out = join(scratchDirectory(), 'file');
  expect(await run('cat', { ...group, policy: 'RS-6-3-2k' }, '--out', out)).toMatchObject({ code: 3 });
  expect(existsSync(out)).toBe(false);
  expect(await run('cat', group, '--out', out)).toMatchObject({ code: 0 });
  expect(await run('cat', group, '--out', out)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('ERR_EXISTS'),
  });
  expect(await run('cat', group, '--out', out, '--force')).toMatchObject({ code: 0 });
  expect(readFileSync(out).equals(group.bytes)).toBe(true);
});
