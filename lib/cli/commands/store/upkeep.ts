import type { Command } from 'commander';
import type { StoreStatus, TargetStatus } from '../../../store/index.js';
import { ExitCode, STATUS_EXIT_CODES } from '../../exit.js';
import { type CommonFlags, parseDuration, parseRate, parseSize } from '../../options.js';
import { formatBytes, plural } from '../../quantities.js';
import { printReport } from '../../terminal.js';
import { addStoreCommand, describeProblems, withStore } from './shared.js';

interface Flags extends CommonFlags {
  limit?: number;
  max?: number;
  restart?: boolean;
  deleteGrace?: number;
}

export function registerUpkeepCommands(parent: Command): void {
  addStoreCommand(parent, 'status', 'show the targets, and how much more can be lost').action(
    async (location: string, flags: Flags) => {
      const status = await withStore(location, flags, 'checking', (store, job) => store.status(job));
      printReport(flags, status, () => describeStatus(status));
    },
  );

  addStoreCommand(parent, 'scrub', 'read every shard, and queue what is damaged; it goes on from where it stopped')
    .option('--limit <rate>', 'the most bytes to read a second, such as 50MiB', parseRate)
    .option('--max <size>', 'stop after about this many bytes', parseSize)
    .option('--restart', 'start from the beginning')
    .action(async (location: string, flags: Flags) => {
      const options = { bytesPerSecond: flags.limit, maxBytes: flags.max, restart: flags.restart };
      const result = await withStore(location, flags, 'scrubbing', (store, job) => store.scrub({ ...options, ...job }));
      process.exitCode = STATUS_EXIT_CODES[result.status];
      const extent = `${result.wasResumed ? ', resumed' : ''}${result.isComplete ? '' : ', more to go'}`;
      printReport(flags, result, () => [
        ...describeProblems('Damaged', result.damaged),
        ...describeProblems('UNRECOVERABLE', result.unrecoverable),
        `Checked ${plural(result.groupsChecked, 'group')} (${formatBytes(result.bytesRead)}${extent}): ${result.status}`,
      ]);
    });

  addStoreCommand(parent, 'heal', 'rebuild what is missing, damaged or out of reach, and free what is deleted')
    .option('--limit <rate>', 'the most bytes to move a second, such as 50MiB', parseRate)
    .option('--delete-grace <time>', "free what has been dead this long (default: the store's)", parseDuration)
    .action(async (location: string, flags: Flags) => {
      const options = { bytesPerSecond: flags.limit, deleteGraceMs: flags.deleteGrace };
      const result = await withStore(location, flags, 'healing', (store, job) => store.heal({ ...options, ...job }));
      if (result.unrecoverable.length > 0) process.exitCode = ExitCode.unrecoverable;
      else if (result.errors.length > 0) process.exitCode = ExitCode.failure;
      else if (result.degraded.length > 0) process.exitCode = ExitCode.damaged;
      printReport(flags, result, () => [
        ...result.targetsAway.map(({ error }) => `Did without a target: ${error.message}`),
        ...result.recovered.map((key) => `Recovered ${key}`),
        ...result.errors.map(({ message }) => `Failed: ${message}`),
        ...describeProblems('Still degraded', result.degraded),
        ...describeProblems('UNRECOVERABLE', result.unrecoverable),
        `${plural(result.shardsRebuilt, 'shard')} rebuilt and ${result.shardsDeleted} deleted: ` +
          `read ${formatBytes(result.bytesRead)}, wrote ${formatBytes(result.bytesWritten)}`,
      ]);
    });
}

export function describeTolerance({ tolerance: { shards, targets, domains } }: StoreStatus): string {
  return `Can lose ${plural(shards, 'shard')} of each group, ${plural(targets, 'target')}, or ${plural(domains, 'domain')}`;
}

function describeStatus(status: StoreStatus): string[] {
  return [
    `${status.location} (${status.code}): ${status.status}`,
    `${plural(status.objects, 'object')}, ${formatBytes(status.bytes)}, in ${plural(status.groups, 'group')}: ` +
      `${status.degradedGroups} degraded, ${status.unrecoverable.length} unrecoverable, ${status.jobs} queued for repair`,
    ...(status.deadBytes > 0
      ? [`${formatBytes(status.deadBytes)} of replaced and deleted data is yet to be freed`]
      : []),
    describeTolerance(status),
    ...status.targets.flatMap(describeTarget),
    ...status.leases.map((key) => `Open for writing: ${key}`),
    ...describeProblems('UNRECOVERABLE', status.unrecoverable),
  ];
}

function describeTarget(target: TargetStatus): string[] {
  const { id, location, condition, state, domain, type, shards, freeBytes, unknownShards, problem } = target;
  const facts = [
    state !== 'active' && state,
    domain !== null && `domain ${domain}`,
    type,
    condition === 'up' && plural(shards, 'shard'),
    unknownShards.length > 0 && `${unknownShards.length} unknown`,
    freeBytes !== undefined && `${formatBytes(freeBytes)} free`,
  ];
  const line = `  ${id}  ${condition.padEnd(11)}  ${location}  (${facts.filter(Boolean).join(', ')})`;
  return problem ? [line, `    ${problem}`] : [line];
}
