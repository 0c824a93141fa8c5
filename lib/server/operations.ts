import { join } from 'node:path';
import { checkInteger } from '../base/arguments.js';
import { invalidArgument, ShardsmithError } from '../base/errors.js';
import type { DirectoryTarget } from '../targets/directory.js';
import { checkName } from '../targets/names.js';
import { MAX_PAGE_NAMES, type Page } from '../targets/node/protocol.js';
import type { Grant } from '../targets/node/token.js';
import { sendShard } from './download.js';
import { type Exchange, Refusal, sendJson, sendText } from './exchange.js';
import { checkLastingName, type Leftovers } from './leftovers.js';
import { METRICS_TYPE } from './metrics.js';
import { receiveShard } from './upload.js';

const DEFAULT_PAGE_NAMES = 1000;
const SHARD_PATH = '/shards/';

/** What all requests to one node share. */
export interface NodeState {
  id: string;
  target: DirectoryTarget;
  idleTimeoutMs: number;
  maxShardBytes: number;
  leftovers: Leftovers;
  /** The open uploads whose clients send signs of life, by `uploadKey`. */
  uploads: Map<string, Exchange>;
}

/** What a request asks for. It runs only if the request's tokens cover the grants. */
export interface Operation {
  name: string;
  grants: readonly Grant[];
  run(): Promise<void>;
}

const uploadKey = (name: string, id: string | null) => `${name}/${id}`;

export function findOperation(node: NodeState, exchange: Exchange, path: string): Operation {
  if (path.startsWith(SHARD_PATH)) return shardOperation(node, exchange, decodeName(path.slice(SHARD_PATH.length)));
  const operation = nodeOperation(node, exchange, path);
  if (exchange.request.method === 'GET' || exchange.request.method === 'HEAD') return operation;
  throw wrongMethod(exchange, 'GET, HEAD');
}

function nodeOperation({ id, target }: NodeState, { response, query, metrics }: Exchange, path: string): Operation {
  const answer = (name: string, grants: Grant[], body: () => Promise<object>) => ({
    name,
    grants,
    run: async () => sendJson(response, 200, await body()),
  });
  switch (path) {
    case '/health':
      return answer('health', [], () => target.identity().then(() => ({ status: 'ok', node: id })));
    case '/capacity':
      return answer('capacity', [{ mode: 'list' }], () => target.capacity());
    case '/shards':
      return answer('list', [{ mode: 'list' }], () => listPage(target, query));
    case '/metrics': {
      const render = async () => metrics.render(await target.capacity().catch(() => undefined));
      return { name: 'metrics', grants: [], run: async () => sendText(response, 200, METRICS_TYPE, await render()) };
    }
    default:
      // Not ERR_NOT_FOUND: a mistyped address must not pass for a missing shard.
      throw new Refusal(404, 'ERR_WRONG_TARGET', 'a node has only /shards, /health, /capacity and /metrics');
  }
}

function shardOperation(node: NodeState, exchange: Exchange, name: string): Operation {
  const { request, response, query } = exchange;
  const path = join(node.target.location, name);
  const change = (operation: string, grants: Grant[], status: number, work: () => Promise<void>) => ({
    name: operation,
    grants,
    run: async () => {
      await work();
      response.statusCode = status;
      response.end();
    },
  });
  switch (request.method) {
    case 'GET':
    case 'HEAD':
      return { name: 'read', grants: [{ mode: 'read', name }], run: () => sendShard(exchange, path) };
    case 'PUT':
      return change('upload', [{ mode: 'write', name }], 201, async () => {
        checkLastingName(name);
        const key = uploadKey(name, query.get('upload'));
        if (query.has('upload')) node.uploads.set(key, exchange);
        await receiveShard(exchange, path, node.maxShardBytes, node.leftovers).finally(() => node.uploads.delete(key));
      });
    case 'DELETE':
      return change('delete', [{ mode: 'delete', name }], 204, () => node.target.delete(name));
    case 'POST': {
      if (query.has('keep-alive')) {
        const key = uploadKey(name, query.get('keep-alive'));
        return change('keep-alive', [{ mode: 'write', name }], 204, async () => restartIdleTime(node, key));
      }
      if (!query.has('rename-to')) throw invalidArgument('the query', 'rename-to or keep-alive', String(query));
      const to = checkLastingName(checkName(query.get('rename-to')));
      const grants: Grant[] = [
        { mode: 'delete', name },
        { mode: 'write', name: to },
      ];
      return change('rename', grants, 204, () => node.target.rename(name, to));
    }
    default:
      throw wrongMethod(exchange, 'GET, HEAD, PUT, POST, DELETE');
  }
}

function restartIdleTime(node: NodeState, key: string): void {
  const upload = node.uploads.get(key);
  if (!upload) throw new Refusal(410, 'ERR_CLOSED', 'that upload is over');
  if (!upload.request.complete) upload.response.setTimeout(node.idleTimeoutMs);
}

async function listPage(target: DirectoryTarget, query: URLSearchParams): Promise<Page> {
  const limit = checkInteger('limit', Number(query.get('limit') ?? DEFAULT_PAGE_NAMES), 1, MAX_PAGE_NAMES);
  const names: string[] = [];
  for await (const name of target.list({ prefix: query.get('prefix') ?? '', after: query.get('after') ?? '' })) {
    if (names.length === limit) return { names, next: names.at(-1) };
    names.push(name);
  }
  return { names };
}

function decodeName(encoded: string): string {
  try {
    return checkName(decodeURIComponent(encoded));
  } catch (error) {
    throw error instanceof ShardsmithError ? error : invalidArgument('name', 'percent-encoded UTF-8', encoded);
  }
}

function wrongMethod({ response }: Exchange, allowed: string): Refusal {
  response.setHeader('allow', allowed);
  return new Refusal(405, 'ERR_INVALID_ARGUMENT', `this path takes ${allowed}`);
}
