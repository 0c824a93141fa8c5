import { Readable } from 'node:stream';
import type { ReadableStream as WebStream } from 'node:stream/web';
import { copyBytes, totalBytes } from './buffers.js';
import { onAbort } from './clock.js';

// Large enough to be cheap, and small enough for the allocator to reuse its pages.
const CHUNK_BYTES = 64 * 1024;

/**
 * A byte stream of copies of the views that `produce` lends. The signal that it is given aborts as soon as the
 * stream is destroyed, even in mid-read.
 */
export function copyingStream(
  produce: (signal: AbortSignal) => AsyncIterable<readonly Uint8Array[]>,
  signal?: AbortSignal,
): Readable {
  const stop = new AbortController();
  const chunks = copies(produce(stop.signal));
  const stream = new Readable({
    highWaterMark: CHUNK_BYTES,
    read() {
      chunks.next().then(
        ({ value }) => this.push(value ?? null),
        (error) => this.destroy(error),
      );
    },
    destroy(error, callback) {
      stop.abort();
      const done = () => callback(error);
      chunks.return(undefined).then(done, done);
    },
  });
  return stream.once(
    'close',
    onAbort(signal, (error) => stream.destroy(error)),
  );
}

/** Not `Readable.toWeb`: in Node 20 it throws an uncaught exception when it is cancelled with data on its way. */
export function webStreamOf(stream: Readable): WebStream<Uint8Array> {
  const chunks = stream[Symbol.asyncIterator]();
  return new ReadableStream({
    start: (controller) => void stream.on('error', (error) => controller.error(error)),
    // After a cancel this rejects, which a web stream ignores.
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void stream.destroy(),
  });
}

async function* copies(lent: AsyncIterable<readonly Uint8Array[]>): AsyncGenerator<Buffer, undefined> {
  for await (const views of lent) {
    let left = totalBytes(views);
    let chunk: Buffer | undefined;
    let filled = 0;
    for (const view of views) {
      for (let at = 0; at < view.length; ) {
        chunk ??= Buffer.allocUnsafeSlow(Math.min(left, CHUNK_BYTES));
        const piece = view.subarray(at, at + chunk.length - filled);
        copyBytes(piece, chunk, filled);
        at += piece.length;
        filled += piece.length;
        if (filled < chunk.length) continue;
        left -= filled;
        yield chunk;
        chunk = undefined;
        filled = 0;
      }
    }
  }
}
