import { createHash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { hostname } from 'node:os';
import { sep } from 'node:path';
import { checkInteger, checkOptions } from '../base/arguments.js';
import { makeDirectory } from '../base/disk.js';
import { invalidArgument, ShardsmithError, toShardsmithError, withContext } from '../base/errors.js';
import { DirectoryTarget } from '../targets/directory.js';
import { IDLE_HEADER, NODE_HEADER } from '../targets/node/protocol.js';
import { ensureSecret } from '../targets/node/secret.js';
import { type Grant, judgeToken } from '../targets/node/token.js';
import { discardBody, type Exchange, Refusal, sendError, statusOf } from './exchange.js';
import { Leftovers } from './leftovers.js';
import { Metrics } from './metrics.js';
import { findOperation, type NodeState } from './operations.js';

export const DEFAULT_IDLE_TIMEOUT_MS = 60_000;
const MAX_IDLE_TIMEOUT_MS = 24 * 60 * 60 * 1000;
const DEFAULT_MAX_SHARD_BYTES = 1024 ** 4;

/** Settings of a storage node, whatever server it runs in. */
export interface NodeHandlerOptions {
  /** Default: `SHARDSMITH_SECRET`, or else the secret file, which is made if it is absent. */
  secret?: string;
  /** The name that tokens are bound to. No two nodes may share one. Default: a hash of the host and the directory. */
  id?: string;
  /** How long a client may stay silent in mid-request. Default: 60,000. */
  idleTimeoutMs?: number;
  /** The largest upload. Default: 1 TiB. */
  maxShardBytes?: number;
  /** Hears of the node's own faults, such as a full or failing disk. */
  onError?: (error: ShardsmithError) => void;
}

/** Answers one request. The promise never rejects, and resolves when the request's files are closed. */
export interface NodeHandler {
  (request: IncomingMessage, response: ServerResponse): Promise<void>;
  readonly id: string;
  /** Where the secret is, if none was given. */
  readonly secretFile?: string;
}

/** A storage node over `directory`, which is made if it is absent, for a `node:http` or `node:https` server. */
export async function createNodeHandler(directory: string, options: NodeHandlerOptions = {}): Promise<NodeHandler> {
  const { idleTimeoutMs = DEFAULT_IDLE_TIMEOUT_MS, maxShardBytes = DEFAULT_MAX_SHARD_BYTES } = checkOptions(options);
  checkInteger('idleTimeoutMs', idleTimeoutMs, 1, MAX_IDLE_TIMEOUT_MS);
  checkInteger('maxShardBytes', maxShardBytes, 1);
  const target = new DirectoryTarget(directory);
  const { secret, file: secretFile } = await ensureSecret(options.secret);
  const id = await withContext(`cannot serve ${target.location}`, async () => {
    await makeDirectory(target.location);
    return checkId(options.id ?? (await deriveId(target.location)));
  });
  const leftovers = new Leftovers(target);
  await leftovers.sweepIfDue();
  const node: NodeState = { id, target, idleTimeoutMs, maxShardBytes, leftovers, uploads: new Map() };
  const metrics = new Metrics();

  const handle = async (request: IncomingMessage, response: ServerResponse) => {
    const startedAt = performance.now();
    const [, path = '', query] = /^([^?]*)(.*)$/s.exec(request.url ?? '')!;
    const exchange: Exchange = { request, response, query: new URLSearchParams(query), metrics };
    response.setHeader(NODE_HEADER, id).setHeader(IDLE_HEADER, idleTimeoutMs).setHeader('cache-control', 'no-store');
    response.setTimeout(idleTimeoutMs, () => response.destroy());
    let operationName = 'unknown';
    try {
      const operation = findOperation(node, exchange, path);
      operationName = operation.name;
      for (const grant of operation.grants) authorize(request, secret, id, grant);
      await operation.run();
    } catch (thrown) {
      const error = await explain(thrown, operationName, target);
      const status = statusOf(error);
      // Clients have no business with the node's own paths.
      const message = error.message.replaceAll(target.location + sep, '').replaceAll(target.location, 'the directory');
      sendError(response, status, error.code, message);
      // A 403 is the file system's refusal, as when a failing disk has turned read-only.
      if (status >= 500 || status === 403) options.onError?.(error);
    }
    discardBody(request);
    metrics.countRequest(operationName, response.statusCode, (performance.now() - startedAt) / 1000);
  };
  return Object.assign(handle, { id, secretFile });
}

function checkId(id: unknown): string {
  if (typeof id === 'string' && /^[\w.:-]{1,128}$/.test(id)) return id;
  throw invalidArgument('id', 'up to 128 letters, digits, dots, colons, dashes or underscores', id);
}

/** The same after a restart, and for two nodes over one directory. Nothing is written: it may be a bare mount point. */
async function deriveId(directory: string): Promise<string> {
  const { dev, ino, birthtimeNs } = await stat(directory, { bigint: true });
  return createHash('sha256').update([hostname(), dev, ino, birthtimeNs].join('\n')).digest('hex').slice(0, 32);
}

function authorize(request: IncomingMessage, secret: string, nodeId: string, grant: Grant): void {
  const tokens = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1]?.split(',', 2) ?? [];
  const verdicts = tokens.map((token) => judgeToken(token.trim(), secret, nodeId, grant));
  if (verdicts.includes('valid')) return;
  const needed = `a ${grant.mode} token${grant.name ? ` for ${JSON.stringify(grant.name)}` : ''}`;
  let fault = 'the one given is for another secret, node, shard or mode';
  if (tokens.length === 0) fault = 'there is no "Authorization: Bearer" header';
  if (verdicts.includes('expired')) fault = 'the one given has expired';
  throw new Refusal(401, 'ERR_ACCESS_DENIED', `this needs ${needed}, and ${fault}`);
}

/** A shard is missing only if its directory is there: otherwise the disk may just not be mounted. */
async function explain(thrown: unknown, operation: string, target: DirectoryTarget): Promise<ShardsmithError> {
  const error = toShardsmithError(thrown, `cannot ${operation}`);
  if (error.code !== 'ERR_NOT_FOUND') return error;
  return target.identity().then(
    () => error,
    (cause) => new ShardsmithError('ERR_UNAVAILABLE', "the node's directory is gone", {}, { cause }),
  );
}
