import type { Command } from 'commander';
import { type ShardReport, type VerifyResult, verifyFile } from '../../files/verify-file.js';
import { STATUS_EXIT_CODES } from '../exit.js';
import { firstOf, listUnused } from '../findings.js';
import { addCommonFlags, addShardsCommand, type CommonFlags, commonOptions, parseRate } from '../options.js';
import { runJob } from '../progress.js';
import { formatBytes, formatRange } from '../quantities.js';
import { printReport } from '../terminal.js';

const MAP_WIDTH = 40;
const VERDICTS = {
  healthy: 'Healthy.',
  damaged: 'Damaged, but every byte can be recovered: run `shardsmith repair`.',
  unrecoverable: 'Beyond repair. `shardsmith decode --salvage` saves what is left.',
};

export function register(program: Command): void {
  const command = addShardsCommand(program, 'verify', 'check every span, and that parity agrees with data').option(
    '--limit <rate>',
    'the most bytes to read a second, such as 50MiB',
    parseRate,
  );
  addCommonFlags(command).action(async (shards: string[], flags: CommonFlags & { limit?: number }) => {
    const options = { ...commonOptions(flags), bytesPerSecond: flags.limit };
    const result = await runJob('verifying', (job) => verifyFile(shards, { ...options, ...job }));
    process.exitCode = STATUS_EXIT_CODES[result.status];
    printReport(flags, result, () => describe(result));
  });
}

function describe(result: VerifyResult): string[] {
  const { name, code, length, shards, lost, inconsistentStripes, unreadable } = result;
  return [
    `${name}: ${formatBytes(length)} as ${code}   (. good, X damaged, - missing)`,
    ...shards.map((shard) =>
      `${String(shard.shard).padStart(3)} ${drawMap(shard)} ${shard.status} ${shard.name ?? ''}`.trimEnd(),
    ),
    ...shards
      .filter((shard) => !unreadable.some((it) => it.target === shard.target && it.name === shard.name))
      .flatMap(listDamage),
    ...firstOf(inconsistentStripes.map((stripe) => `stripe ${stripe}: parity does not agree with data`)),
    ...firstOf(lost.map((range) => `lost from the file: ${formatRange(range)}`)),
    ...listUnused(result),
    verdictOf(result),
  ];
}

function verdictOf({ status, unreadable, inconsistentStripes }: VerifyResult): string {
  if (status === 'unrecoverable' && unreadable.length > 0)
    return 'Beyond repair, unless what could not be read comes back.';
  if (status === 'damaged' && inconsistentStripes.length > 0)
    return 'Written with wrong parity: decode it, and encode it again.';
  return VERDICTS[status];
}

function drawMap({ status, length, damage }: ShardReport): string {
  const cells = new Array<string>(MAP_WIDTH).fill(status === 'missing' ? '-' : '.');
  const cellAt = (offset: number) => (MAP_WIDTH * offset) / length;
  for (const range of damage)
    cells.fill('X', Math.floor(cellAt(range.offset)), Math.ceil(cellAt(range.offset + range.length)));
  return cells.join('');
}

function listDamage({ shard, isFrameDamaged, damage }: ShardReport): string[] {
  const places = damage.map(({ firstStripe, lastStripe, ...range }) => {
    const stripes = firstStripe === lastStripe ? `stripe ${firstStripe}` : `stripes ${firstStripe} to ${lastStripe}`;
    return `shard ${shard}, ${stripes}: ${formatRange(range)} of its content are damaged`;
  });
  return [...(isFrameDamaged ? [`shard ${shard}: its header, footer or size is wrong`] : []), ...firstOf(places)];
}
