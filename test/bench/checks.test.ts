import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkOutput, expectedStripe } from '../../bench/contenders/job.mjs';
import { ours } from '../../bench/contenders/ours.mjs';
import { timedShell } from '../../bench/harness/shell.mjs';
import { listBackends } from '../../lib/native/index.js';
import { runCli } from '../support/cli.js';
import { scratchDirectory } from '../support/files.js';

describe('the check of outputs', () => {
  const job = { operation: 'encode', code: 'rs-4-2', shardBytes: 1001 };
  const expected = expectedStripe(job.code, job);

  test.each([0, 5])('catches one wrong bit in shard %i, or in its checksum', (index) => {
    const shards = expected.shards.map((shard) => Buffer.from(shard));
    const checksums = [...expected.checksums];
    for (const got of [shards, checksums]) checkOutput('peer', job, got, expected);
    shards[index][1000] ^= 1;
    checksums[index] ^= 1;
    for (const got of [shards, checksums])
      expect(() => checkOutput('peer', job, got, expected)).toThrow(`peer got shard ${index} wrong`);
  });

  test('catches an answer that is cut short', () => {
    expect(() => checkOutput('peer', job, [...expected.checksums].slice(0, 5), expected)).toThrow('shard 5');
  });

  test.each(['encode', 'checksum', 'decode', 'verify', 'update'])(
    'passes our %s in every layout',
    async (operation) => {
      expect(await ours().enter({ ...job, operation, lost: 2, unaligned: true })).toHaveLength(4);
    },
  );
});

describe('a timed command', () => {
  test('runs between its steps, and its output is not taken for a time', () => {
    const directory = scratchDirectory();
    const script = {
      before: 'echo a | tee -a log',
      job: 'echo b | tee -a log; echo x >&2',
      after: 'echo c | tee -a log',
    };
    expect(timedShell(script, directory)(2)).toBeGreaterThanOrEqual(0);
    expect(readFileSync(join(directory, 'log'), 'utf8')).toBe('a\nb\nc\na\nb\nc\n');
  });

  test.each([
    { job: 'false | cat' },
    { job: 'false; true' },
    { job: ':', after: 'false; true' },
    { job: 'shardsmith nonsense' },
  ])('fails with any part of %j', (script) =>
    expect(() => timedShell(script, scratchDirectory())(1)).toThrow('failed'),
  );
});

describe('shardsmith bench', () => {
  test('reports every backend and memcpy', async () => {
    const { code, stdout } = await runCli(['bench', '--json', '--code', 'XOR-2-1']);
    const report = JSON.parse(stdout);
    expect([code, report.code]).toEqual([0, 'xor-2-1']);
    expect(new Set(report.speeds.map(({ operation }) => operation))).toEqual(
      new Set(['encode', 'encode + CRC32C', 'decode 1 lost']),
    );
    for (const { gigabytesPerSecond } of report.speeds) {
      expect(Object.keys(gigabytesPerSecond)).toEqual([...listBackends(), 'memcpy']);
      for (const speed of Object.values(gigabytesPerSecond)) expect(speed).toBeGreaterThan(0);
    }
  });

  test('refuses an unknown code', async () => {
    const { code, stderr } = await runCli(['bench', '--code', 'nonsense']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('nonsense')]);
  });
});
