import type { IncomingMessage } from 'node:http';
import { type ErrorCode, hasCode, ShardsmithError } from '../../base/errors.js';
import { HttpClient, type HttpRequest, parseHttpUrl, type Receiver, readText, ServerClock } from '../http/client.js';
import { RANGE_NOT_SATISFIABLE } from '../http/ranges.js';
import type { TargetOptions } from '../options.js';
import { IDLE_HEADER, NODE_HEADER } from './protocol.js';
import { findSecret } from './secret.js';
import { DEFAULT_TOKEN_SECONDS, type Grant, signToken } from './token.js';

export interface NodeRequest extends Omit<HttpRequest, 'url'> {
  path: string;
  grants: readonly Grant[];
}

/** What a client knows of one node: its id, clock and idle limit. Every reply brings them up to date. */
export class NodeSession {
  readonly location: string;
  readonly http: HttpClient;
  idleTimeoutMs = 0;
  private nodeId = '';
  private secret?: string;
  private readonly clock = new ServerClock();

  constructor(
    url: string,
    private readonly options: TargetOptions,
  ) {
    this.location = parseHttpUrl('target', url).href.replace(/[/?#]+$/, '');
    this.http = new HttpClient(this.location, options, process.env.SHARDSMITH_CA_FILE);
  }

  /** Asks the node for its id. */
  async greet(signal?: AbortSignal): Promise<string> {
    const request = { method: 'GET', url: new URL(`${this.location}/health`), signal };
    await this.http.exchange(request, (response) => this.accept(response).then(readText));
    return this.nodeId;
  }

  async token(grant: Grant, seconds = DEFAULT_TOKEN_SECONDS, signal?: AbortSignal): Promise<string> {
    this.secret ??= await findSecret(this.options.secret);
    const nodeId = this.nodeId || (await this.greet(signal));
    return signToken(this.secret, nodeId, grant, Math.ceil(this.clock.now() / 1000) + seconds);
  }

  exchange<T>(request: NodeRequest, receive: Receiver<T>): Promise<T> {
    return this.authorized(request, (signed) =>
      this.http.exchange(signed, (response) => this.accept(response).then(receive)),
    );
  }

  /** Signs a request for `send`. A refusal changes nothing and may show a new id or time, so it earns a second try. */
  async authorized<T>(request: NodeRequest, send: (signed: HttpRequest) => Promise<T>): Promise<T> {
    const attempt = async () => {
      const tokens: string[] = [];
      for (const grant of request.grants) tokens.push(await this.token(grant, undefined, request.signal));
      const headers = { ...request.headers, authorization: `Bearer ${tokens.join(',')}` };
      return send({ ...request, url: new URL(this.location + request.path), headers });
    };
    return attempt().catch((error) => {
      if (hasCode(error, 'ERR_ACCESS_DENIED') && error.details.status === 401) return attempt();
      throw error;
    });
  }

  /** Passes a node's good reply on, and turns any other into an error. */
  async accept(response: IncomingMessage): Promise<IncomingMessage> {
    const { statusCode: status = 0, headers } = response;
    const nodeId = headers[NODE_HEADER];
    if (typeof nodeId !== 'string') {
      const message = `${this.location} answered with status ${status}, but not as a shardsmith node`;
      throw new ShardsmithError('ERR_UNAVAILABLE', message, { status });
    }
    this.nodeId = nodeId;
    this.idleTimeoutMs = Number(headers[IDLE_HEADER]);
    this.clock.observe(response);
    if (status < 300 || status === RANGE_NOT_SATISFIABLE) return response;
    const { code, message } = await readJson<{ code: ErrorCode; message: string }>(response);
    throw new ShardsmithError(code, `${this.location}: ${message}`, { status });
  }
}

export async function readJson<T>(response: IncomingMessage): Promise<T> {
  return JSON.parse(await readText(response));
}
