import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { runCli } from '../support/cli.js';

it('prints the table that docs/codes.md shows', async () => {
  const { code, stdout } = await runCli(['codes']);
  expect(code).toBe(0);
  expect(readFileSync(join(__dirname, '../../docs/codes.md'), 'utf8')).toContain(`\`\`\`text\n${stdout}\`\`\``);
});

it('reports the named codes as JSON', async () => {
  const { stdout } = await runCli(['codes', 'LRC-12-2-2', 'RS-10-4-1024k', '--json']);
  expect(JSON.parse(stdout)).toMatchObject([
    { name: 'lrc-12-2-2', tolerance: 3, repairReads: { max: 6 }, largerLosses: [{ losses: 4, share: 1568 / 1820 }] },
    { name: 'rs-10-4', tolerance: 4, overhead: 1.4 },
  ]);
});

it('marks estimates, and never shows a risky count of losses as certain', async () => {
  const { stdout } = await runCli(['codes', 'lrc-200-20-8']);
  expect(stdout).toContain('10: ~99.99%');
});

it('exits 2 for a spec that is no code, and prints no table', async () => {
  const { code, stdout, stderr } = await runCli(['codes', 'rs-6-3', 'rs-200-57']);
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toContain('257 shards');
});
