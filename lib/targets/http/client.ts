import { readFile } from 'node:fs/promises';
import http, { type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { checkInteger } from '../../base/arguments.js';
import { DEFAULT_TIMEOUT_MS, systemClock, withDeadline } from '../../base/clock.js';
import { hasSystemCode } from '../../base/disk.js';
import { invalidArgument, ShardsmithError, throwIfAborted } from '../../base/errors.js';
import type { TargetOptions } from '../options.js';

const DEFAULT_CONNECT_TIMEOUT_MS = 10_000;
const MAX_TEXT_BYTES = 64 * 1024 * 1024;

// One pool for the process. A pool for each target would let a loop of calls on one URL use up a node's connections.
const POOL = { keepAlive: true, noDelay: true, timeout: 15_000, maxFreeSockets: 64 };
const AGENTS = { http: new http.Agent(POOL), https: new https.Agent(POOL) };

export interface HttpRequest {
  method: string;
  url: URL;
  headers?: OutgoingHttpHeaders;
  body?: Uint8Array;
  signal?: AbortSignal;
  /** It must not arrive twice. It gets a new connection, since a kept one may turn out to be dead. */
  once?: boolean;
}

/** A request whose body is still to be sent. */
export interface Call {
  request: ClientRequest;
  response: Promise<IncomingMessage>;
}

export type Receiver<T> = (response: IncomingMessage) => Promise<T>;

/** Requests to one server, over kept-alive connections and within deadlines. */
export class HttpClient {
  readonly timeoutMs: number;
  private readonly connectTimeoutMs: number;
  private ca?: string | Buffer;

  /** `location` names the server in errors. `caFile` serves when the options hold no `ca`. */
  constructor(
    private readonly location: string,
    options: TargetOptions,
    private readonly caFile: string | undefined,
  ) {
    const { timeoutMs = DEFAULT_TIMEOUT_MS, connectTimeoutMs = DEFAULT_CONNECT_TIMEOUT_MS } = options;
    this.timeoutMs = checkInteger('timeoutMs', timeoutMs, 1);
    this.connectTimeoutMs = checkInteger('connectTimeoutMs', connectTimeoutMs, 1);
    const { ca } = options;
    if (ca !== undefined && !String(ca).includes('-----BEGIN')) throw invalidArgument('ca', 'certificates in PEM', ca);
    this.ca = ca;
  }

  /** Sends a whole request. `receive` must read the response to its end, or throw. */
  exchange<T>(request: HttpRequest, receive: Receiver<T>): Promise<T> {
    return this.begin(request, (call) => {
      call.request.end(request.body);
      return call.response.then(receive);
    });
  }

  /** Opens a request and leaves the sending to `use`, which runs again if a kept connection proves dead. */
  async begin<T>(request: HttpRequest, use: (call: Call) => Promise<T>): Promise<T> {
    if (request.url.protocol === 'https:') this.ca ??= await readCaFile(this.caFile);
    for (;;) {
      throwIfAborted(request.signal);
      const call = this.open(request);
      try {
        return await this.within(call, use(call), request.signal);
      } catch (error) {
        const wasReset = hasSystemCode((error as Error).cause ?? {}, 'ECONNRESET', 'EPIPE');
        if (!wasReset || !call.request.reusedSocket) throw error;
      }
    }
  }

  /** Waits for one step of a call. If it fails or is late, the call is over: no more data is delivered. */
  async within<T>(call: Call, step: Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await withDeadline(step, `a request to ${this.location}`, { signal, timeoutMs: this.timeoutMs });
    } catch (error) {
      call.request.destroy();
      if (error instanceof ShardsmithError) throw error;
      // Whatever the system calls it, a failed connection says nothing about any shard.
      const { code: systemCode, message } = error as NodeJS.ErrnoException;
      const text = `cannot reach ${this.location}: ${message.trim() || systemCode}`;
      throw new ShardsmithError('ERR_UNAVAILABLE', text, { systemCode }, { cause: error });
    }
  }

  private open({ method, url, headers, once }: HttpRequest): Call {
    const [transport, pool] = url.protocol === 'https:' ? [https, AGENTS.https] : [http, AGENTS.http];
    const request = transport.request(url, { method, headers, ca: this.ca, agent: once ? false : pool });
    request.once('socket', (socket) => {
      if (request.reusedSocket) return;
      const timeoutMs = this.connectTimeoutMs;
      const cancel = systemClock.schedule(timeoutMs, () => {
        const message = `connecting to ${this.location} took over ${timeoutMs} ms`;
        request.destroy(new ShardsmithError('ERR_TIMEOUT', message, { timeoutMs }));
      });
      socket.once(transport === https ? 'secureConnect' : 'connect', cancel).once('close', cancel);
    });
    const response = new Promise<IncomingMessage>((resolve, reject) => {
      request.once('response', resolve).on('error', reject);
    });
    return { request, response };
  }
}

async function readCaFile(path: string | undefined): Promise<Buffer | undefined> {
  if (!path) return undefined;
  return readFile(path).catch(() => {
    throw invalidArgument('the CA file', 'a readable file', path);
  });
}

/** Parses the address of a server. */
export function parseHttpUrl(argument: string, text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash)) return url;
  const withoutSecrets = text.replace(/\/\/.*@/s, '//***@').replace(/\?.*/s, '?***');
  throw invalidArgument(argument, 'an http:// or https:// URL with no user, password or query', withoutSecrets);
}

/** A query string with its `?`. Spaces become `%20`, since not every server reads `+` as one. */
export function toQuery(fields: Record<string, string | number | undefined>): string {
  const given = Object.entries(fields).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  return given.length === 0 ? '' : `?${new URLSearchParams(given as [string, string][])}`.replaceAll('+', '%20');
}

export async function readText(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > MAX_TEXT_BYTES) throw new Error(`its reply is longer than ${MAX_TEXT_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

/** A server's clock, as its replies show it. Requests are signed by it, so ours may be wrong. */
export class ServerClock {
  private offsetMs = 0;

  observe(response: IncomingMessage): void {
    const date = Date.parse(response.headers.date ?? '');
    if (!Number.isNaN(date)) this.offsetMs = date - Date.now();
  }

  now(): number {
    return Date.now() + this.offsetMs;
  }
}
