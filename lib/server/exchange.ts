import type { IncomingMessage, ServerResponse } from 'node:http';
import { type ErrorCode, ShardsmithError } from '../base/errors.js';
import type { Metrics } from './metrics.js';

/** How long the rest of an unwanted body is read and dropped. Closing at once could lose the reply to a reset. */
const LINGER_MS = 2000;

const STATUSES: Partial<Record<ErrorCode, number>> = {
  ERR_ABORTED: 400,
  ERR_INVALID_ARGUMENT: 400,
  ERR_ACCESS_DENIED: 403,
  ERR_NOT_FOUND: 404,
  ERR_EXISTS: 409,
  ERR_CORRUPT: 422,
  ERR_UNSUPPORTED_VERSION: 422,
  ERR_UNAVAILABLE: 503,
  ERR_NO_SPACE: 507,
};

/** One request being answered. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  query: URLSearchParams;
  metrics: Metrics;
}

/** How many bytes each of this many transfers moves at a time: large steps are faster, but a crowd must fit in memory. */
export function stepBytes(transfers: number): number {
  return transfers <= 8 ? 1024 * 1024 : 128 * 1024;
}

/** An error whose HTTP status does not follow from its code. */
export class Refusal extends ShardsmithError {
  constructor(
    readonly status: number,
    code: ErrorCode,
    message: string,
  ) {
    super(code, message);
  }
}

export function statusOf(error: ShardsmithError): number {
  return error instanceof Refusal ? error.status : (STATUSES[error.code] ?? 500);
}

export function sendText(response: ServerResponse, status: number, type: string, text: string): void {
  response.writeHead(status, { 'content-type': type, 'content-length': Buffer.byteLength(text) }).end(text);
}

export function sendJson(response: ServerResponse, status: number, body: object): void {
  sendText(response, status, 'application/json', `${JSON.stringify(body)}\n`);
}

export function sendError(response: ServerResponse, status: number, code: ErrorCode, message: string): void {
  if (response.headersSent) {
    response.destroy();
    return;
  }
  if (status === 401) response.setHeader('www-authenticate', 'Bearer');
  sendJson(response, status, { code, message });
}

export function discardBody(request: IncomingMessage): void {
  request.resume();
  if (!request.complete) setTimeout(() => request.complete || request.socket.destroy(), LINGER_MS).unref();
}
