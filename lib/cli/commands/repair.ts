import type { Command } from 'commander';
import { ShardsmithError } from '../../base/errors.js';
import { type RepairResult, repairFile } from '../../files/repair-file.js';
import { listUnused } from '../findings.js';
import { addCommonFlags, addShardsCommand, type CommonFlags, commonOptions, parseRate } from '../options.js';
import { runJob } from '../progress.js';
import { formatBytes, plural } from '../quantities.js';
import { printReport } from '../terminal.js';

interface Flags extends CommonFlags {
  missing?: boolean;
  to?: string[];
  limit?: number;
}

export function register(program: Command): void {
  const command = addShardsCommand(program, 'repair', 'rebuild missing and damaged shards')
    .option('--missing', 'rebuild only absent shards, and read only what that takes')
    .option('--to <targets...>', 'directories or URLs for the absent shards (default: among the others)')
    .option('--limit <rate>', 'the most bytes to move a second, such as 50MiB', parseRate);
  addCommonFlags(command).action(async (shards: string[], flags: Flags) => {
    const options = { ...commonOptions(flags), missing: flags.missing, to: flags.to, bytesPerSecond: flags.limit };
    const report = (result: RepairResult) => printReport(flags, result, () => describe(result));
    await runJob('repairing', (job) => repairFile(shards, { ...options, ...job })).then(report, (error) => {
      if (error instanceof ShardsmithError && error.details.result) report(error.details.result as RepairResult);
      throw error;
    });
  });
}

function describe(result: RepairResult): string[] {
  const { shards, movedAside, shardsRebuilt, bytesRead, bytesWritten } = result;
  return [
    ...listUnused(result),
    ...movedAside.map(({ target, from, to }) => `Moved ${from} aside to ${to} in ${target}`),
    ...shards.map(({ shard, target, name }) => `Rebuilt shard ${shard} as ${name} in ${target}`),
    `${plural(shardsRebuilt, 'shard')} rebuilt: read ${formatBytes(bytesRead)}, wrote ${formatBytes(bytesWritten)}`,
  ];
}
