import type { Command } from 'commander';
import { type DecodeResult, decodeFile } from '../../files/decode-file.js';
import { ExitCode } from '../exit.js';
import { listUnused } from '../findings.js';
import { addCommonFlags, addShardsCommand, type CommonFlags, commonOptions, parseSize } from '../options.js';
import { runJob } from '../progress.js';
import { formatRange, formatSpeed } from '../quantities.js';
import { isStandardOutput, outputOf, reportStreamFor } from '../stdio.js';
import { printReport } from '../terminal.js';

interface Flags extends CommonFlags {
  out: string;
  offset?: number;
  length?: number;
  salvage?: boolean;
  force?: boolean;
}

export function register(program: Command): void {
  const command = addShardsCommand(program, 'decode', 'restore a file from enough of its shards')
    .requiredOption('-o, --out <file>', 'the file to write, or - for standard output')
    .option('--offset <size>', 'start at this byte of the file', parseSize)
    .option('--length <size>', 'stop after this many bytes', parseSize)
    .option('--salvage', 'write what can be saved of a file that is beyond repair, with zeros for the rest')
    .option('-f, --force', 'replace the file, once the new one is whole');
  addCommonFlags(command).action(async (shards: string[], flags: Flags) => {
    const { out, offset, length, salvage, force } = flags;
    const options = { ...commonOptions(flags), offset, length, salvage, force };
    const startedMs = performance.now();
    const result = await runJob('decoding', (job) => decodeFile(shards, outputOf(out), { ...options, ...job }));
    if (!result.isComplete) process.exitCode = ExitCode.unrecoverable;
    const summary = `Decoded ${result.name} from ${result.code}: ${formatSpeed(result.length, startedMs)}, backend ${result.backend}`;
    printReport(
      flags,
      result,
      () => [...(isStandardOutput(out) ? [] : [summary]), ...faults(result)],
      reportStreamFor(out),
    );
  });
}

function faults(result: DecodeResult): string[] {
  const { missing, damaged, lost, isComplete } = result;
  return [
    missing.length > 0 && `Missing shards: ${missing.join(', ')}`,
    damaged.length > 0 && `Damaged shards: ${damaged.join(', ')}`,
    ...listUnused(result),
    ...lost.map((range) => `Lost, and written as zeros: ${formatRange(range)}`),
    !isComplete && 'The output is NOT the whole file.',
  ].filter((line) => line !== false);
}
