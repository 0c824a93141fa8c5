import { constants, fstatSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { hasSystemCode } from '../base/disk.js';
import { ShardsmithError } from '../base/errors.js';
import { type Exchange, Refusal, stepBytes } from './exchange.js';

const MAX_SPARE_PAIRS = 128;
/** By the length of their pieces. */
const sparePairs: Record<number, [Buffer, Buffer][]> = {};
let downloads = 0;

/** A link could lead out of the directory, and opening a named pipe would block a thread for good. */
const OPEN_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** Answers a GET or HEAD with the file at `path`, or one range of it. */
export async function sendShard(exchange: Exchange, path: string): Promise<void> {
  const { request, response } = exchange;
  const notAFile = () => new Refusal(403, 'ERR_ACCESS_DENIED', `${path} is not a plain file`);
  const file = await open(path, OPEN_FLAGS).catch((error) => {
    throw hasSystemCode(error, 'ELOOP') ? notAFile() : error;
  });
  downloads++;
  try {
    // Opening has just loaded the inode, so this needs no disk, and saves a trip to another thread.
    const stats = fstatSync(file.fd);
    if (!stats.isFile()) throw notAFile();
    const { size } = stats;
    const range = rangeOf(request, size);
    if (range === 'unsatisfiable') {
      response.writeHead(416, { 'content-range': `bytes */${size}`, 'content-length': 0 }).end();
      return;
    }
    const { start, end } = range ?? { start: 0, end: size - 1 };
    if (range) response.setHeader('content-range', `bytes ${start}-${end}/${size}`);
    response.writeHead(range ? 206 : 200, {
      'accept-ranges': 'bytes',
      'content-length': end + 1 - start,
      'content-type': 'application/octet-stream',
    });
    if (request.method === 'GET') await sendBytes(exchange, file, start, end + 1);
    response.end();
  } finally {
    downloads--;
    await file.close();
  }
}

/** The one range that is asked for (RFC 9110, section 14). Any other request is answered with the whole. */
function rangeOf({ method, headers }: IncomingMessage, size: number) {
  // A shard has no validator, so no If-Range can match.
  if (method !== 'GET' || headers['if-range']) return undefined;
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(headers.range ?? '') ?? [];
  if (!first && !last) return undefined;
  const start = first ? Number(first) : Math.max(0, size - Number(last));
  const end = Math.min(size - 1, first && last ? Number(last) : size);
  return start <= end ? { start, end } : 'unsatisfiable';
}

/** One piece is read while the other is sent. */
async function sendBytes({ response, metrics }: Exchange, file: FileHandle, from: number, to: number): Promise<void> {
  const pieceBytes = stepBytes(downloads);
  sparePairs[pieceBytes] ??= [];
  const spares = sparePairs[pieceBytes];
  let [piece, other] = spares.pop() ?? [Buffer.allocUnsafeSlow(pieceBytes), Buffer.allocUnsafeSlow(pieceBytes)];
  let sent = Promise.resolve(true);
  for (let at = from; at < to; [piece, other] = [other, piece]) {
    const { bytesRead } = await file.read(piece, 0, Math.min(pieceBytes, to - at), at);
    if (bytesRead === 0) throw new ShardsmithError('ERR_IO', 'the shard shrank while it was being sent');
    if (!(await sent)) return;
    sent = send(response, piece.subarray(0, bytesRead));
    at += bytesRead;
    metrics.sentBytes += bytesRead;
  }
  if ((await sent) && spares.length < MAX_SPARE_PAIRS) spares.push([piece, other]);
}

/** True once the system has taken the bytes, and false if the client has gone. */
function send(response: ServerResponse, bytes: Buffer): Promise<boolean> {
  // A response that is queued behind another is not told when their connection closes.
  const { socket } = response.req;
  return new Promise((resolve) => {
    const onClose = () => resolve(false);
    if (socket.destroyed) return onClose();
    socket.once('close', onClose);
    response.write(bytes, (error) => {
      socket.off('close', onClose);
      resolve(!error);
    });
  });
}
