import type { Command } from 'commander';
import {
  type BlockGroupReport,
  type BlockReport,
  decodeBlockGroup,
  repairBlockGroup,
  type Unconfirmed,
  verifyBlockGroup,
} from '../../compat/hdfs/index.js';
import { STATUS_EXIT_CODES } from '../exit.js';
import { addCommonFlags, type CommonFlags, commonOptions, parseSize } from '../options.js';
import { runJob } from '../progress.js';
import { formatBytes, formatRange, formatSpeed, plural } from '../quantities.js';
import { isStandardOutput, outputOf, reportStreamFor } from '../stdio.js';
import { printReport } from '../terminal.js';

interface Flags extends CommonFlags {
  policy: string;
  length?: number;
  group?: string;
  acceptUnchecked?: boolean;
}

const DOUBTS: Record<Unconfirmed, string> = {
  cellSize: 'the cell size: another would give the same blocks, with the bytes in another order',
  codec: 'the codec, or that each block is in its place: no spare block is left to show it',
  order: 'that no two blocks are swapped: XOR parity would be the same',
  length: 'the length: no checksum marks the end, and zeros there look like padding',
  content: 'the bytes of some blocks: neither checksums nor a spare block vouch for them',
};
const VERDICTS = {
  healthy: 'Healthy.',
  damaged: 'Damaged, but every byte can be recovered: run `shardsmith hdfs repair`.',
  unrecoverable: 'Beyond repair.',
};

export function register(program: Command): void {
  const hdfs = program.command('hdfs').description('read, check and repair the block files of an HDFS block group');
  const add = (name: string, description: string) =>
    addCommonFlags(
      hdfs
        .command(name)
        .description(description)
        .argument('<directory>', 'a folder with the blk_* and .meta files anywhere below it')
        .requiredOption('--policy <name>', "the file's erasure coding policy, such as RS-6-3-1024k")
        .option('--length <size>', "the group's length, where the files leave it open", parseSize)
        .option('--group <block>', 'the group to use, where there are several: the name of any of its blocks')
        .option('--accept-unchecked', 'use blocks without checksums even if no spare block can check them'),
    );

  add('cat', "restore the group's bytes")
    .option('-o, --out <file>', 'the file to write, or - for standard output', '-')
    .option('-f, --force', 'replace the file, once the new one is whole')
    .action(async (directory: string, flags: Flags & { out: string; force?: boolean }) => {
      const { out, force } = flags;
      const startedMs = performance.now();
      const report = await runJob('reading', (job) =>
        decodeBlockGroup(directory, outputOf(out), { ...optionsOf(flags), force, ...job }),
      );
      const summary = isStandardOutput(out)
        ? []
        : [`Restored ${report.group}: ${formatSpeed(report.length, startedMs)}`];
      const faulty = report.blocks.filter(({ status }) => status === 'missing' || status === 'damaged');
      printReport(
        flags,
        report,
        () => [...summary, ...faulty.map(describeBlock), ...notes(report)],
        reportStreamFor(out),
      );
    });

  add('verify', 'check every checksum, and that parity agrees with data').action(
    async (directory: string, flags: Flags) => {
      const report = await runJob('verifying', (job) => verifyBlockGroup(directory, { ...optionsOf(flags), ...job }));
      process.exitCode = STATUS_EXIT_CODES[report.status];
      printReport(flags, report, () => [
        `${report.group}: ${report.length} bytes as ${report.policy}, generation ${report.generation ?? 'unknown'}`,
        ...report.blocks.map(describeBlock),
        ...report.lost
          .slice(0, 1)
          .map((first) => `Lost: ${plural(report.lost.length, 'range')}, first ${formatRange(first)}`),
        ...notes(report),
        verdictOn(report),
      ]);
    },
  );

  add('repair', 'rebuild missing and damaged block and meta files').action(async (directory: string, flags: Flags) => {
    const result = await runJob('repairing', (job) => repairBlockGroup(directory, { ...optionsOf(flags), ...job }));
    const { movedAside, written, blocksRebuilt, bytesRead, bytesWritten } = result;
    printReport(flags, result, () => [
      ...notes(result),
      ...movedAside.map(({ from, to }) => `Moved ${from} aside to ${to}`),
      ...written.map((path) => `Wrote ${path}`),
      `${plural(blocksRebuilt, 'block')} rebuilt: read ${formatBytes(bytesRead)}, wrote ${formatBytes(bytesWritten)}`,
    ]);
  });
}

function optionsOf(flags: Flags) {
  const { policy, length, group, acceptUnchecked } = flags;
  return { ...commonOptions(flags), policy, length, group, acceptUnchecked };
}

function verdictOn({ status, lost, unchecked }: BlockGroupReport): string {
  if (status !== 'unrecoverable' || lost.length > 0) return VERDICTS[status];
  return `Nothing can check blocks ${unchecked.join(', ')}: --accept-unchecked uses them as they are.`;
}

function describeBlock({ index, status, path, faults }: BlockReport): string {
  return [`Block ${index}: ${status}`, path, faults.length > 0 && `(${faults.join('; ')})`].filter(Boolean).join(' ');
}

function notes({ ignored, unconfirmed }: BlockGroupReport): string[] {
  return [
    ...ignored.map(({ path, reason }) => `Ignored as ${reason}: ${path}`),
    ...unconfirmed.map((doubt) => `The files cannot confirm ${DOUBTS[doubt]}.`),
  ];
}
