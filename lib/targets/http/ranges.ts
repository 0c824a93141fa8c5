import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream/promises';
import { checkInteger } from '../../base/arguments.js';
import { copyBytes, totalBytes } from '../../base/buffers.js';
import type { CallOptions } from '../../base/clock.js';
import { ShardsmithError } from '../../base/errors.js';
import type { ShardHandle } from '../target.js';
import { type Receiver, readText } from './client.js';

export const RANGE_NOT_SATISFIABLE = 416;

/** Sends a GET with this `Range` header. Only a success or a 416 reaches `receive`. */
export type RangeGetter = <T>(range: string, receive: Receiver<T>, signal?: AbortSignal) => Promise<T>;

/** A shard that is read by range requests. It holds nothing open between them. */
export class RangeHandle implements ShardHandle {
  constructor(
    private readonly location: string,
    private readonly get: RangeGetter,
  ) {}

  async size(options?: CallOptions): Promise<number> {
    return (await this.probe(options)).size;
  }

  /** Asks for the first byte: a failed HEAD has no body to say what is missing. */
  probe({ signal }: CallOptions = {}): Promise<{ size: number; headers: IncomingMessage['headers'] }> {
    const receive = async (response: IncomingMessage) => {
      const size = response.statusCode === RANGE_NOT_SATISFIABLE ? 0 : this.checkRange(response, 0, 1).size;
      await readText(response);
      return { size, headers: response.headers };
    };
    return this.get('bytes=0-0', receive, signal);
  }

  async read(buffers: readonly Uint8Array[], position: number, { signal }: CallOptions = {}): Promise<number> {
    const wantedBytes = totalBytes(buffers);
    checkInteger('position', position);
    if (wantedBytes === 0) return 0;
    let isSettled = false;
    const receive = async (response: IncomingMessage) => {
      if (response.statusCode === RANGE_NOT_SATISFIABLE) return readText(response).then(() => 0);
      const { bytes } = this.checkRange(response, position, wantedBytes);
      const fill = filler(buffers);
      let received = 0;
      response.on('data', (chunk: Buffer) => {
        received += chunk.length;
        if (!isSettled && received <= bytes) fill(chunk);
      });
      await finished(response);
      if (received !== bytes) throw this.wrongReply(`${received} bytes where it announced ${bytes}`);
      return bytes;
    };
    try {
      return await this.get(`bytes=${position}-${position + wantedBytes - 1}`, receive, signal);
    } finally {
      isSettled = true;
    }
  }

  async close(): Promise<void> {}

  /** A server may ignore `Range`, or answer with less: only the very bytes that were asked for will do. */
  private checkRange({ statusCode, headers }: IncomingMessage, position: number, wantedBytes: number) {
    const sent = statusCode === 206 ? headers['content-range'] : undefined;
    const size = Number(sent ? sent.split('/')[1] : headers['content-length']);
    const bytes = Math.min(wantedBytes, size - position);
    const isRight = sent
      ? sent === `bytes ${position}-${position + bytes - 1}/${size}`
      : statusCode === 200 && bytes === size;
    if (isRight && Number.isSafeInteger(size)) return { bytes, size };
    throw this.wrongReply(`${sent ?? `status ${statusCode}`} when asked for ${wantedBytes} bytes from ${position}`);
  }

  private wrongReply(what: string): ShardsmithError {
    return new ShardsmithError('ERR_IO', `cannot read ${this.location}: the server sent ${what}`);
  }
}

/** Returns a function that copies each chunk to the next free bytes of the buffers. */
function filler(buffers: readonly Uint8Array[]): (chunk: Buffer) => void {
  let index = 0;
  let filled = 0;
  return (chunk) => {
    for (let at = 0; at < chunk.length && index < buffers.length; ) {
      const buffer = buffers[index]!;
      const piece = chunk.subarray(at, at + buffer.length - filled);
      if (piece.length > 0) copyBytes(piece, buffer, filled);
      at += piece.length;
      filled += piece.length;
      if (filled === buffer.length) [index, filled] = [index + 1, 0];
    }
  };
}
