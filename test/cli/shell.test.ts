import { spawnSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { encodeFile } from '../../lib/index.js';
import { CLI, runCli } from '../support/cli.js';
import { encodedFile } from '../support/groups.js';

function shell(cwd, script) {
  const prelude = 'shardsmith() { "$NODE" "$CLI" "$@"; }';
  const env = { ...process.env, NODE: process.execPath, CLI };
  return spawnSync('bash', ['-c', `${prelude}; ${script}`], { cwd, env, encoding: 'utf8' });
}

describe.skipIf(process.platform === 'win32')('redirection', () => {
  test('files and slow pipes carry every byte, under either name of the stream', async () => {
    const { root, bytes } = await encodedFile(3_000_000);
    const script = `shardsmith encode /dev/stdin --out again --cell 10k < file.bin &&
      shardsmith decode again --out /dev/stdout > direct &&
      shardsmith decode again --out - | (sleep 0.3; cat > piped)`;
    expect(shell(root, script)).toMatchObject({ status: 0, stderr: '' });
    for (const name of ['direct', 'piped']) expect(readFileSync(join(root, name)).equals(bytes)).toBe(true);
  });

  test('a file that has no room for the last few bytes fails the command', async () => {
    const { root } = await encodedFile(100 * 1024 + 10);
    expect(shell(root, 'ulimit -f 100; shardsmith decode shards --out - > output')).toMatchObject({
      status: 4,
      stderr: expect.stringContaining('cannot write the output'),
    });
  });

  test('a report that cannot be written is a failure that says so', async () => {
    const { root } = await encodedFile(1000);
    expect(shell(root, 'ulimit -f 0; shardsmith verify shards > report')).toMatchObject({
      status: 4,
      stderr: expect.stringContaining('cannot write to standard output'),
    });
  });
});

test('what could not be read, and what was passed over, is named', async () => {
  const { root, input, directory, output } = await encodedFile(1000);
  const { shards } = await encodeFile(input, directory, { name: 'remnant' });
  for (const { name } of shards.slice(2)) rmSync(join(directory, name));
  for (const args of [['verify'], ['repair'], ['decode', '--out', output]]) {
    const { code, stdout } = await runCli([...args, directory, join(root, 'typo')]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/cannot list .*typo.*\nignored: 2 shards .*remnant/)]);
  }
});
