// Uploads and range downloads over HTTP, on a store. It has no authentication, so it listens on loopback only.
//
//   npm run example:server -- ./my-store 8080
//   curl -T film.mp4 http://127.0.0.1:8080/film.mp4
//   curl -r 0-1023 http://127.0.0.1:8080/film.mp4 -o start.bin
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import parseRange from 'range-parser';
import { createStore, type ErrorCode, openStore, ShardsmithError } from 'shardsmith/store';

const STATUSES: Partial<Record<ErrorCode, number>> = {
  ERR_INVALID_ARGUMENT: 400,
  ERR_NOT_FOUND: 404,
  ERR_LEASE_HELD: 409,
  ERR_NO_SPACE: 507,
};

const [location = 'my-store', port = '8080'] = process.argv.slice(2);
const store = await openStore(location).catch((error) => {
  if (error.code !== 'ERR_NOT_FOUND') throw error;
  return createStore(location);
});

async function download(key: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  // The reader keeps its version, so the headers fit the bytes even if an upload replaces the object now.
  const reader = await store.open(key);
  const ranges = request.headers.range ? parseRange(reader.length, request.headers.range) : undefined;
  if (ranges === -1) {
    response.writeHead(416, { 'content-range': `bytes */${reader.length}` }).end();
    return;
  }
  // A server may ignore a Range header that it does not support.
  const range = Array.isArray(ranges) && ranges.type === 'bytes' && ranges.length === 1 ? ranges[0] : undefined;
  const { start, end } = range ?? { start: 0, end: reader.length - 1 };
  const length = end - start + 1;
  response.writeHead(range ? 206 : 200, {
    'accept-ranges': 'bytes',
    'content-length': length,
    'content-type': 'application/octet-stream',
    ...(range && { 'content-range': `bytes ${start}-${end}/${reader.length}` }),
  });
  await pipeline(reader.createReadStream({ offset: start, length: request.method === 'HEAD' ? 0 : length }), response);
}

async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const key = decodeURIComponent(request.url!.split('?')[0]!.slice(1));
  if (request.method === 'GET' || request.method === 'HEAD') return download(key, request, response);
  if (request.method === 'PUT') {
    const stored = await store.put(key, request);
    response.writeHead(201, { 'content-type': 'application/json' }).end(`${JSON.stringify(stored)}\n`);
  } else if (request.method === 'DELETE') {
    response.writeHead((await store.delete(key)) ? 204 : 404).end();
  } else {
    response.writeHead(405, { allow: 'GET, HEAD, PUT, DELETE' }).end();
  }
}

const server = createServer({ requestTimeout: 0 }, (request, response) => {
  handle(request, response).catch((error) => {
    const known = error instanceof ShardsmithError ? STATUSES[error.code] : undefined;
    const status = known ?? (error instanceof URIError ? 400 : 500);
    if (status === 500 && !response.destroyed) console.error(error);
    if (!response.headersSent) response.writeHead(status).end();
  });
});
server.listen(Number(port), '127.0.0.1', () => {
  console.log(`Serving ${location} at http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
});
