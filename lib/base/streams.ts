import { Readable } from 'node:stream';
import { copyBytes } from './buffers.js';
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

async function* copies(lent: AsyncIterable<readonly Uint8Array[]>): AsyncGenerator<Buffer, undefined> {
  for await (const views of lent) {
    for (const view of views) {
      for (let at = 0; at < view.length; at += CHUNK_BYTES) {
        const piece = view.subarray(at, at + CHUNK_BYTES);
        const copy = Buffer.allocUnsafeSlow(piece.length);
        copyBytes(piece, copy);
        yield copy;
      }
    }
  }
}
