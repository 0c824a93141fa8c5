import { type Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_CODE } from '../../coder/index.js';
import { encodeFile } from '../../files/encode-file.js';
import { addCommonFlags, type CommonFlags, commonOptions, parseSize } from '../options.js';
import { runJob } from '../progress.js';
import { formatSpeed, plural } from '../quantities.js';
import { inputOf } from '../stdio.js';
import { printNote, printReport } from '../terminal.js';

interface Flags extends CommonFlags {
  out?: string;
  to?: string[];
  code: string;
  cell?: number;
  force?: boolean;
}

function parseOut(text: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError('To deal the shards to several places, use --to.');
  if (text === '-') throw new InvalidArgumentError('Shards are several files, so give a directory or a URL.');
  return text;
}

export function register(program: Command): void {
  const command = program
    .command('encode')
    .description('cut a file into shards named NAME.00.shard, NAME.01.shard, ...')
    .argument('<file>', 'the file, or - for standard input')
    .option('-o, --out <dir>', 'the directory or URL for all shards', parseOut)
    .addOption(new Option('--to <targets...>', 'directories or URLs to deal the shards to, in turn').conflicts('out'))
    .option('-c, --code <spec>', 'such as rs-10-4 or lrc-12-2-2; see `shardsmith codes`', DEFAULT_CODE)
    .option('--cell <size>', 'the cell size (default: 1MiB)', parseSize)
    .option('--name <name>', "the shards' NAME (default: the file's, or data)")
    .option('-f, --force', 'replace shards of the same NAME, once the new ones are durable');
  addCommonFlags(command).action(async (file: string, flags: Flags) => {
    const destinations = flags.to ?? flags.out ?? command.error('error: say where the shards go, with --out or --to');
    const startedMs = performance.now();
    const options = { ...commonOptions(flags), code: flags.code, cellBytes: flags.cell, force: flags.force };
    const result = await runJob('encoding', (job) => encodeFile(inputOf(file), destinations, { ...options, ...job }));
    for (const { shard, error } of result.failures) printNote(`warning: shard ${shard} is missing: ${error.message}`);
    if (flags.to && !result.survivesTargetLoss) printNote('warning: losing one whole target would lose the file');
    printReport(flags, result, () => [
      `Encoded ${result.name} as ${result.code} into ${plural(result.shards.length, 'shard')}: ` +
        `${formatSpeed(result.length, startedMs)}, backend ${result.backend}`,
    ]);
  });
}
