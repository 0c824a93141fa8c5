import type { Command } from 'commander';
import { createToken } from '../../server/mint.js';
import type { TokenMode } from '../../targets/node/token.js';
import { parseDuration } from '../options.js';
import { printReport } from '../terminal.js';

export function register(program: Command): void {
  program
    .command('token')
    .description('print a token for requests to a storage node, signed with SHARDSMITH_SECRET')
    .argument('<url>', 'the node')
    .argument('<mode>', 'read, write, delete or list')
    .argument('[name]', 'the shard; not for list')
    .option('--expires <time>', 'how long it lasts (default: 5min; at most 1d)', parseDuration)
    .option('--json', 'report as JSON')
    .action(
      async (url: string, mode: string, name: string | undefined, flags: { expires?: number; json?: boolean }) => {
        const seconds = flags.expires && Math.ceil(flags.expires / 1000);
        const token = await createToken(url, { mode: mode.toLowerCase() as TokenMode, name, seconds });
        printReport(flags, { token }, () => [token]);
      },
    );
}
