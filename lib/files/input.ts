import { open } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { checkBytes, checkText } from '../base/arguments.js';
import { unlessAborted } from '../base/clock.js';
import { invalidArgument, ShardsmithError, withContext } from '../base/errors.js';
import type { GroupWriter } from '../stripe/group-writer.js';

/** A file's path, or a Node stream, web stream or other async iterable of bytes. */
export type InputSource = string | AsyncIterable<Uint8Array>;

export interface Input {
  /** Known for a regular file. */
  size?: number;
  mode?: number;
  /** Writes all of it. `onBytes` is called after each piece. */
  pour(writer: Pick<GroupWriter, 'write' | 'readFrom'>, onBytes: () => void): Promise<void>;
  close(): Promise<void>;
}

export async function openInput(source: InputSource, signal?: AbortSignal): Promise<Input> {
  if (typeof source === 'string') return openFile(checkText('input', source), signal);
  if (typeof source?.[Symbol.asyncIterator] !== 'function') {
    throw invalidArgument('input', 'a path, or a stream of bytes', source);
  }
  // A second try with the same stream would store an empty file.
  if (source instanceof Readable && source.readableEnded) {
    throw new ShardsmithError('ERR_INVALID_ARGUMENT', 'the input stream has already been read to its end');
  }
  return withContext('cannot read the input', async () => streamInput(source, signal));
}

/** Call it before any wait: a stream that failed with no listener would crash the process. `pour` reports it. */
export function holdErrors(source: InputSource): void {
  if (source instanceof Readable) source.on('error', () => {});
}

async function openFile(path: string, signal?: AbortSignal): Promise<Input> {
  const context = `cannot read ${path}`;
  const opening = open(path);
  const file = await withContext(context, () => unlessAborted(opening, signal)).catch((error) => {
    opening.then((late) => late.close()).catch(() => {});
    throw error;
  });
  try {
    const status = await withContext(context, () => file.stat());
    if (status.isDirectory()) throw invalidArgument('input', 'a file, not a directory', path);
    // A pipe gives little at a time and may stall, and its stream can be given up in mid-read.
    if (status.isFIFO()) return streamInput(file.createReadStream(), signal);
    return {
      size: status.isFile() ? status.size : undefined,
      mode: status.mode,
      pour: (writer, onBytes) =>
        writer.readFrom(async (into) => {
          onBytes();
          const { bytesRead } = await withContext(context, () => file.read(into, 0, into.length, null));
          if (bytesRead === 0 && (await withContext(context, () => file.stat())).size < status.size) {
            throw new ShardsmithError('ERR_IO', `${path} was cut short while it was being read`, { path });
          }
          return bytesRead;
        }),
      close: () => file.close(),
    };
  } catch (error) {
    await file.close();
    throw error;
  }
}

function streamInput(source: AsyncIterable<Uint8Array>, signal?: AbortSignal): Input {
  holdErrors(source);
  // Destroying a server's request would close its connection before the server could answer with the error.
  const request = source instanceof Readable && (source as IncomingMessage).method ? source : undefined;
  const chunks = request?.iterator({ destroyOnReturn: false }) ?? source[Symbol.asyncIterator]();
  return {
    async pour(writer, onBytes) {
      for (;;) {
        const { done, value } = await withContext('cannot read the input', () => unlessAborted(chunks.next(), signal));
        if (done) return;
        await writer.write(checkBytes('each chunk of the input', value));
        onBytes();
      }
    },
    async close() {
      if (source instanceof Readable && !request) source.destroy();
      // Not awaited: it waits for the pending chunk, which may never come.
      else
        chunks.return?.().then(
          () => request?.resume(),
          () => {},
        );
    },
  };
}
