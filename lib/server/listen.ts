import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import { type AddressInfo, BlockList, isIPv6, type Socket } from 'node:net';
import { hostname } from 'node:os';
import { checkInteger, checkOptions, checkText } from '../base/arguments.js';
import { systemClock } from '../base/clock.js';
import { ShardsmithError, toShardsmithError, withContext } from '../base/errors.js';
import { createNodeHandler, DEFAULT_IDLE_TIMEOUT_MS, type NodeHandlerOptions } from './handler.js';

const DEFAULT_PORT = 7414;
const DEFAULT_MAX_CONNECTIONS = 1024;
const DEFAULT_GRACE_MS = 10_000;

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** Settings of a storage node with a server of its own. */
export interface NodeOptions extends NodeHandlerOptions {
  /** Default: 127.0.0.1. Any address but loopback needs `tls` or `insecure`. */
  host?: string;
  /** Default: 7414. With 0 the system picks a free one. */
  port?: number;
  /** The node's certificate chain and private key, in PEM. */
  tls?: { cert: string | Buffer; key: string | Buffer };
  /** Serve plain HTTP beyond loopback, where the network can read shards and replay tokens. */
  insecure?: boolean;
  /** Further connections are closed at once. Default: 1,024. */
  maxConnections?: number;
}

/** A storage node that is listening. */
export interface StorageNode {
  readonly url: string;
  readonly id: string;
  /** Where the secret is, if none was given. */
  readonly secretFile?: string;
  /** Takes no more connections, and gives open requests `graceMs` to finish (default: 10,000). */
  close(options?: { graceMs?: number }): Promise<void>;
}

/** Serves the shards in `directory`, which is made if it is absent. */
export async function startNode(directory: string, options: NodeOptions = {}): Promise<StorageNode> {
  const { host = '127.0.0.1', port = DEFAULT_PORT, maxConnections = DEFAULT_MAX_CONNECTIONS } = checkOptions(options);
  checkInteger('port', port, 0, 65535);
  checkInteger('maxConnections', maxConnections, 1);
  const address = await resolveHost(checkText('host', host), options);
  const handler = await createNodeHandler(directory, options);
  const server = createServer(options);
  server.maxConnections = maxConnections;

  const sockets = new Set<Socket>();
  const running = new Set<Promise<void>>();
  const serve = (request: IncomingMessage, response: ServerResponse) => {
    const handled = handler(request, response).finally(() => running.delete(handled));
    running.add(handled);
    response.once('close', () => server.listening || server.closeIdleConnections());
  };
  server.on('request', serve).on('checkContinue', serve);
  server.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await withContext(`cannot listen on ${host}, port ${port}`, () => once(server.listen(port, address), 'listening'));
  server.on('error', (error) => options.onError?.(toShardsmithError(error, 'cannot accept a connection')));
  const closed = new Promise((resolve) => server.once('close', resolve));

  const shownHost = ['0.0.0.0', '::'].includes(address) ? hostname() : isIPv6(host) ? `[${host}]` : host;
  return {
    url: `${options.tls ? 'https' : 'http'}://${shownHost}:${(server.address() as AddressInfo).port}`,
    id: handler.id,
    secretFile: handler.secretFile,
    async close({ graceMs = DEFAULT_GRACE_MS } = {}) {
      const cancel = systemClock.schedule(checkInteger('graceMs', graceMs), () => {
        for (const socket of sockets) socket.destroy();
      });
      server.close();
      await closed;
      cancel();
      await Promise.all(running);
    },
  };
}

/** The address to bind. It is the address that must be loopback, whatever its name. */
async function resolveHost(host: string, { tls, insecure }: NodeOptions): Promise<string> {
  const { address, family } = await withContext(`cannot listen on ${host}`, () => lookup(host));
  if (tls || insecure === true || LOOPBACK.check(address, family === 6 ? 'ipv6' : 'ipv4')) return address;
  const message = `${host} is not a loopback address, so the node needs TLS (--cert and --key), or --insecure to waive it`;
  throw new ShardsmithError('ERR_INVALID_ARGUMENT', message, { argument: 'host', value: host });
}

function createServer({ tls, idleTimeoutMs = DEFAULT_IDLE_TIMEOUT_MS }: NodeOptions): http.Server {
  const settings = {
    noDelay: true,
    // An upload may take any time, as long as its client shows signs of life.
    requestTimeout: 0,
    headersTimeout: idleTimeoutMs,
    keepAliveTimeout: idleTimeoutMs,
    connectionsCheckingInterval: Math.ceil(idleTimeoutMs / 4),
  };
  if (!tls) return http.createServer(settings).setTimeout(idleTimeoutMs);
  try {
    if (!tls.cert?.length || !tls.key?.length) throw new Error('both are needed');
    return https.createServer({ ...settings, ...tls, handshakeTimeout: idleTimeoutMs }).setTimeout(idleTimeoutMs);
  } catch (cause) {
    const message = `cannot use the TLS certificate and key: ${(cause as Error).message}`;
    throw new ShardsmithError('ERR_INVALID_ARGUMENT', message, { argument: 'tls' }, { cause });
  }
}
