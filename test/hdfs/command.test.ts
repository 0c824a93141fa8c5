import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { repairBlockGroup } from '../../lib/compat/hdfs/index.js';
import { runCli } from '../support/cli.js';
import { scratchDirectory } from '../support/files.js';
import { flipBit, snapshot } from '../support/groups.js';
import { cat, copyGroup } from './groups.js';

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

test('verify does not call a group beyond repair that is only unchecked', async () => {
  const group = copyGroup('xor-2-1');
  group.remove(2);
  rmSync(group.meta(0));
  expect(await run('verify', group)).toMatchObject({ code: 3, stdout: expect.stringContaining('--accept-unchecked') });
});

test('a repair that is killed at any step loses nothing, and can be run again', { timeout: 120_000 }, async () => {
  const NODE_OPTIONS = `--require ${JSON.stringify(join(__dirname, 'kill-at-step.cjs'))}`;
  for (let step = 1; ; step++) {
    // Each damaged block is needed to make up for the other.
    const group = copyGroup('rs-6-3-ragged');
    const { directory, policy, length } = group;
    group.remove(2, 3);
    group.copy(4, '', { as: 3, stamp: 999 });
    flipBit(group.block(0), 5);
    flipBit(group.block(1), 9000);
    const args = ['hdfs', 'repair', directory, '--policy', policy, '--length', String(length)];
    const { code, signal } = await runCli(args, { env: { NODE_OPTIONS, KILL_AT_STEP: String(step) } });
    expect((await cat(group, { length })).bytes.equals(group.bytes), `step ${step}`).toBe(true);
    await repairBlockGroup(directory, { policy, length });
    const files = snapshot(directory);
    expect(files, `step ${step}`).toMatchObject(snapshot(group.original));
    expect(Object.keys(files).filter((name) => name.endsWith('.partial'))).toEqual([]);
    if (signal === 'SIGKILL') continue;
    expect({ code, wasKilledOften: step > 10 }).toEqual({ code: 0, wasKilledOften: true });
    break;
  }
});
