#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { ExitCode, reportError, watchOutput } from './exit.js';

// Only the command that is run is loaded, which keeps start-up short.
const COMMANDS: Record<string, () => { register(program: Command): void }> = {
  encode: () => require('./commands/encode.js'),
  decode: () => require('./commands/decode.js'),
  verify: () => require('./commands/verify.js'),
  repair: () => require('./commands/repair.js'),
  codes: () => require('./commands/codes.js'),
  serve: () => require('./commands/serve.js'),
  token: () => require('./commands/token.js'),
  store: () => require('./commands/store.js'),
  hdfs: () => require('./commands/hdfs.js'),
  bench: () => require('./commands/bench.js'),
};

async function main(args: string[]): Promise<void> {
  const [first = ''] = args;
  const program = new Command('shardsmith')
    .description('Erasure coding: cut files into shards, lose some, and get every byte back.')
    .version(require('../../package.json').version)
    .showHelpAfterError('(add --help for the usage)')
    .exitOverride();
  const needed = Object.hasOwn(COMMANDS, first)
    ? [first]
    : ['--version', '-V'].includes(first)
      ? []
      : Object.keys(COMMANDS);
  for (const name of needed) COMMANDS[name]!().register(program);
  await program.parseAsync(args, { from: 'user' });
}

watchOutput();
main(process.argv.slice(2)).catch((error) => {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? ExitCode.done : ExitCode.usage;
  else reportError(error);
});
