import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { type ShardsmithError, withContext } from '../../base/errors.js';
import { type NodeOptions, startNode } from '../../server/listen.js';
import type { StorageType, Store } from '../../store/index.js';
import { interruptSignal } from '../exit.js';
import { parseCount, parseDuration, parseSize } from '../options.js';
import { printNote, printReport } from '../terminal.js';

/** Under the time after which an interrupted command is ended by force. */
const GRACE_MS = 8000;

interface Flags extends Pick<NodeOptions, 'host' | 'port' | 'insecure' | 'maxConnections'> {
  cert?: string;
  key?: string;
  idleTimeout?: number;
  maxShard?: number;
  store?: string;
  url?: string;
  domain?: string;
  type?: StorageType;
  json?: boolean;
}

export function register(program: Command): void {
  program
    .command('serve')
    .description('run a storage node over a directory; its secret is SHARDSMITH_SECRET')
    .argument('<dir>', 'where the shards are kept')
    .option('--port <number>', 'the port, or 0 for any free one (default: 7414)', parseCount)
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1); beyond loopback it needs TLS')
    .option('--cert <file>', 'the TLS certificate chain, in PEM')
    .option('--key <file>', 'its private key, in PEM')
    .option('--insecure', 'serve plain HTTP beyond loopback')
    .option('--idle-timeout <time>', 'how long a client may stay silent (default: 60s)', parseDuration)
    .option('--max-connections <count>', 'the most connections at once (default: 1024)', parseCount)
    .option('--max-shard <size>', 'the largest upload (default: 1TiB)', parseSize)
    .option('--store <store>', 'join this store, send heartbeats, and take on its repairs')
    .option('--url <url>', 'where others in the store reach this node (default: where it listens)')
    .option('--domain <name>', "what it fails together with, such as a rack (default: the host's name)")
    .option('--type <type>', 'ssd, disk or archive (default: disk)')
    .option('--json', 'report as JSON')
    .action(async (directory: string, flags: Flags, command: Command) => {
      const { domain, type } = flags;
      if (flags.store === undefined && (flags.url ?? domain ?? type) !== undefined) {
        command.error('error: --url, --domain and --type need --store');
      }
      const signal = interruptSignal();
      const node = await startNode(directory, await nodeOptions(flags));
      let store: Store | undefined;
      try {
        const { url, id, secretFile } = node;
        if (secretFile) printNote(`SHARDSMITH_SECRET is not set, so the secret is the one in ${secretFile}`);
        if (flags.store !== undefined) {
          const { openStore } = await import('../../store/index.js');
          store = await openStore(flags.store, { background: 'heal', onError, signal });
        }
        const target = await store?.registerNode(directory, { location: flags.url ?? url, domain, type }, { signal });
        if (target && target.state !== 'active') printNote(`warning: target ${target.id} is ${target.state}`);
        printReport(flags, { url, id, secretFile, target }, () => [url]);
        if (!signal.aborted) await once(signal, 'abort');
      } finally {
        await Promise.all([store?.close(), node.close({ graceMs: GRACE_MS })]);
      }
    });
}

async function nodeOptions(flags: Flags): Promise<NodeOptions> {
  const { host, port, insecure, maxConnections, cert, key } = flags;
  const readPem = async (path?: string) => (path ? withContext(`cannot read ${path}`, () => readFile(path)) : '');
  return {
    host,
    port,
    insecure,
    maxConnections,
    tls: cert || key ? { cert: await readPem(cert), key: await readPem(key) } : undefined,
    idleTimeoutMs: flags.idleTimeout,
    maxShardBytes: flags.maxShard,
    onError,
  };
}

function onError({ message, code }: ShardsmithError): void {
  printNote(`${message} [${code}]`);
}
