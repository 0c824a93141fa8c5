import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { parseSize } from '../../lib/cli/options.js';
import { decodeFile, encodeFile, repairFile } from '../../lib/index.js';
import { seededBytes } from '../support/bytes.js';
import { runCli, startCli } from '../support/cli.js';
import { scratchDirectory } from '../support/files.js';
import { encodedFile, flipBit, snapshot } from '../support/groups.js';

const SMALL = { cellBytes: 10_000 };

async function until(condition) {
  while (!condition()) await setTimeout(1);
}

test('encode, lose, verify, decode and repair, with spaces and accents in the names', async () => {
  const cwd = scratchDirectory();
  const bytes = seededBytes('cli', 1_000_000);
  writeFileSync(join(cwd, 'résumé 1.bin'), bytes);
  const run = (...args) => runCli(args, { cwd });
  const encoded = await run('encode', 'résumé 1.bin', '--out', 'my shards', '--code', 'RS-10-4', '--cell', '16KiB');
  expect(encoded).toMatchObject({
    code: 0,
    stderr: '',
    stdout: expect.stringMatching(/rs-10-4 into 14 shards.*backend \w/),
  });
  expect((await run('verify', 'my shards')).code).toBe(0);

  const path = (shard) => join(cwd, 'my shards', `résumé 1.bin.${shard}.shard`);
  for (const shard of ['00', '05', '13']) rmSync(path(shard));
  flipBit(path('07'), 40_000);
  const verified = await run('verify', 'my shards');
  expect(verified.code).toBe(1);
  expect(verified.stdout).toMatch(/ 5 -{40} missing\n.*\n +7 \.+X+\.+ damaged/);
  expect(verified.stdout).toContain('shard 7, stripe 2: bytes 32768 to 49151');

  expect((await run('decode', 'my shards', '--out', 'back')).code).toBe(0);
  expect(readFileSync(join(cwd, 'back')).equals(bytes)).toBe(true);
  expect(JSON.parse((await run('repair', 'my shards', '--json')).stdout)).toMatchObject({ shardsRebuilt: 4 });
  expect(JSON.parse((await run('verify', 'my shards', '--json')).stdout).status).toBe('healthy');
});

test('pipes and ranges', async () => {
  const [directory, input] = [scratchDirectory(), seededBytes('pipe', 500_000)];
  expect((await runCli(['encode', '-', '--out', directory], { input })).code).toBe(0);
  const whole = await runCli(['decode', directory, '--out', '-', '--json']);
  expect([whole.bytes.equals(input), JSON.parse(whole.stderr).length]).toEqual([true, 500_000]);
  const part = await runCli(['decode', directory, '--out', '-', '--offset', '1k', '--length', '10']);
  expect(part.bytes).toEqual(input.subarray(1024, 1034));
});

test('a pipe that closes early gets no stack trace', async () => {
  const { directory } = await encodedFile(5_000_000);
  const { child, finished } = startCli(['decode', directory, '--out', '-']);
  finished.catch(() => {});
  let stderr = '';
  child.stderr.on('data', (text) => {
    stderr += text;
  });
  child.stdout.destroy();
  expect([(await once(child, 'close'))[0], stderr]).toEqual([4, '']);
});

test.skipIf(process.platform === 'win32')('a device is written to, not replaced', async () => {
  const { directory } = await encodedFile(1000);
  expect((await runCli(['decode', directory, '--out', '/dev/null'])).code).toBe(0);
  expect(statSync('/dev/null').isCharacterDevice()).toBe(true);
});

test('too much loss exits 3, names the shards and leaves no file', async () => {
  const { directory, output, paths } = await encodedFile(100_000, SMALL);
  for (const shard of [0, 2, 6, 7]) rmSync(paths[shard]);
  expect(await runCli(['decode', directory, '--out', output])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('missing shards: 0, 2, 6, 7'),
  });
  expect(existsSync(output)).toBe(false);
  for (const command of ['verify', 'repair']) expect((await runCli([command, directory])).code).toBe(3);
  expect(await runCli(['decode', directory, '--out', output, '--salvage'])).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('bytes 20000 to 29999'),
  });
  expect(statSync(output).size).toBe(100_000);
});

test('wrong usage exits 2, and other failures 4', async () => {
  const { input, directory, output, root } = await encodedFile(1000);
  await encodeFile(input, directory, { name: 'second\x1b[2J' });
  const cases = [
    [['encode', input], 2, '--out'],
    [['encode', input, '--out', directory], 2, 'use --force'],
    [['encode', input, '--out', root, '--code', 'rs-200-57'], 2, '256'],
    [['encode', input, '--out', root, '--cell', 'big'], 2, '64k'],
    [['encode', input, '--out', root, '--backend', 'abacus'], 2, 'abacus'],
    [['decode', directory, '--out', output], 2, /file\.bin .*second\\u001b/],
    [['decode', directory, '--name', 'file.bin', '--out', input], 2, 'already exists'],
    [['decode', directory, '--out', output, '--offset', '-1'], 2, '--offset'],
    [['encode', input, '--out', '-'], 2, 'a directory or a URL'],
    [['encode', input, '--out', root, '--out', directory], 2, 'use --to'],
    [['verify', directory, '--timeout', '0'], 2, '--timeout must be'],
    [['shred'], 2, 'unknown command'],
    [['encode', output, '--out', root], 4, 'no such file'],
    [['verify', output], 4, 'no such file'],
  ];
  for (const [args, code, message] of cases) {
    expect(await runCli(args), args.join(' ')).toMatchObject({ code, stderr: expect.stringMatching(message) });
  }
});

test('sizes are read as people type them', () => {
  expect(['65536', '64k', '64K', '64kb', '64Kb', '64KiB', ' 64 kib ', '0.0625M'].map(parseSize)).toEqual(
    new Array(8).fill(65_536),
  );
  expect(parseSize('1.3k')).toBe(1331);
  for (const text of ['', 'k', '1,024', '1.5', '-1', '64x', '1e3']) expect(() => parseSize(text)).toThrow();
});

describe('being killed', () => {
  test.each(['SIGINT', 'SIGKILL'])('%s in mid-encode leaves no shards, and the next run tidies up', async (signal) => {
    const directory = scratchDirectory();
    const { child, finished } = startCli(['encode', '-', '--out', directory, '--cell', '1k']);
    child.stdin.write(Buffer.alloc(100_000));
    await until(
      () => readdirSync(directory).filter((name) => statSync(join(directory, name)).size > 10_000).length === 9,
    );
    child.kill(signal);
    expect((await finished).signal).toBe(signal);
    expect(readdirSync(directory)).toHaveLength(signal === 'SIGINT' ? 0 : 9);
    expect((await runCli(['decode', directory, '--out', '-'])).code).toBe(3);
    expect((await runCli(['encode', '-', '--out', directory], { input: 'x' })).code).toBe(0);
    expect(readdirSync(directory)).toHaveLength(9);
  });

  /** Kills the command at moments spread over the time in which it changes the directory. */
  async function killRepeatedly(args, directory, check) {
    const saved = scratchDirectory();
    cpSync(directory, saved, { recursive: true });
    const count = readdirSync(saved).length;
    for (const delayMs of [0, 1, 2, 3, 5, 7, 10, 14, 20, 30]) {
      const { child, finished } = startCli(args);
      await until(() => readdirSync(directory).length !== count || child.exitCode !== null);
      await setTimeout(delayMs);
      child.kill('SIGKILL');
      await finished;
      await check();
      rmSync(directory, { recursive: true });
      cpSync(saved, directory, { recursive: true });
    }
  }

  test('encode --force leaves the old set or the new', async () => {
    const { input, directory, output, bytes } = await encodedFile(300_000, { code: 'rs-10-4' });
    const newer = seededBytes('newer', 300_000);
    writeFileSync(input, newer);
    await killRepeatedly(['encode', input, '--out', directory, '--code', 'rs-4-2', '--force'], directory, async () => {
      await decodeFile(directory, output, { force: true });
      expect([bytes, newer].some((version) => version.equals(readFileSync(output)))).toBe(true);
    });
  });

  test('repair has made nothing worse, and a second run finishes', async () => {
    const { directory, paths } = await encodedFile(600_000, SMALL);
    const healthy = snapshot(directory);
    for (const shard of [0, 1]) rmSync(paths[shard]);
    for (const shard of [2, 3]) flipBit(paths[shard], 20_000 * shard);
    await killRepeatedly(['repair', directory], directory, async () => {
      await repairFile(directory);
      expect(snapshot(directory)).toEqual(healthy);
    });
  });
});
