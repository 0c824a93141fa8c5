import { createWriteStream } from 'node:fs';
import { chmod, chown, realpath, stat } from 'node:fs/promises';
import { sep } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { checkFlag, checkText } from '../base/arguments.js';
import { totalBytes } from '../base/buffers.js';
import { type CallOptions, unlessAborted } from '../base/clock.js';
import { DurableFile } from '../base/durable-file.js';
import { invalidArgument, ShardsmithError, throwIfAborted, withContext } from '../base/errors.js';
import { copyingStream } from '../base/streams.js';
import type { PassOptions } from '../repair/pacer.js';

/** A file's path, or a stream, which is ended after the last byte. */
export type OutputSink = string | NodeJS.WritableStream;

/** How an output is written. */
export interface OutputOptions extends CallOptions {
  /** Replace an existing file, once the new one is whole. */
  force?: boolean;
}

/** Lends views, each list until the next is asked for. */
type Producer = (signal?: AbortSignal) => AsyncIterable<readonly Uint8Array[]>;

const borrowers = new WeakSet<NodeJS.WritableStream>();

/** Marks a stream that is done with each chunk when it calls back. It is spared the copies, and is not ended. */
export function asBorrower(stream: NodeJS.WritableStream): NodeJS.WritableStream {
  borrowers.add(stream);
  return stream;
}

/** Call it before any wait: a stream that failed with no listener would crash the process. */
export function checkSink(sink: OutputSink): void {
  if (typeof sink === 'string') {
    if ([sep, '/'].includes(checkText('output', sink).at(-1)!)) throw directoryError(sink);
  } else if (typeof sink?.write !== 'function' || typeof sink.on !== 'function') {
    throw invalidArgument('output', 'a path or a writable stream', sink);
  } else if (sink.listenerCount('error') === 0) {
    sink.on('error', () => {}); // `writeOutput` reports it.
  }
}

function directoryError(path: string): ShardsmithError {
  return invalidArgument('output', 'a file, not a directory', path);
}

async function lend(stream: NodeJS.WritableStream, lent: AsyncIterable<readonly Uint8Array[]>, signal?: AbortSignal) {
  const write = (view: Uint8Array) =>
    new Promise<void>((resolve, reject) => stream.write(view, (error) => (error ? reject(error) : resolve())));
  for await (const views of lent) await unlessAborted(Promise.all(views.map(write)), signal);
}

/** The same views, with progress reported as the consumer gets through their `length` bytes. */
export function withProgress(produce: Producer, length: number, onProgress: PassOptions['onProgress']): Producer {
  return async function* (signal) {
    let bytes = 0;
    for await (const views of produce(signal)) {
      yield views;
      bytes += totalBytes(views);
      onProgress?.({ bytes, totalBytes: length });
    }
  };
}

/**
 * Writes the views that `produce` lends. A file appears only when it is whole and durable; a stream gets a correct
 * prefix before any error. `permissions` apply to a new file, and one that is replaced keeps its own.
 */
export async function writeOutput(
  sink: OutputSink,
  produce: Producer,
  options: OutputOptions & { permissions?: number } = {},
): Promise<void> {
  const { signal, permissions } = options;
  const force = checkFlag('force', options.force ?? false);
  const toStream = (stream: NodeJS.WritableStream) =>
    withContext('cannot write the output', () =>
      borrowers.has(stream) ? lend(stream, produce(signal), signal) : pipeline(copyingStream(produce, signal), stream),
    );
  checkSink(sink);
  if (typeof sink !== 'string') return toStream(sink);

  const existing = await stat(sink).catch(() => undefined);
  if (existing?.isDirectory()) throw directoryError(sink);
  if (!force && (existing?.isFile() || existing?.isBlockDevice())) {
    throw new ShardsmithError('ERR_EXISTS', `${sink} already exists: use force to replace it`, { path: sink });
  }
  // A device or a pipe is written to. Renaming a file over it would destroy it.
  if (existing && !existing.isFile()) return toStream(createWriteStream(sink));

  const path = existing ? await withContext(`cannot write ${sink}`, () => realpath(sink)) : sink;
  const file = await DurableFile.create(
    path,
    force ? 'replace' : 'new',
    existing ? existing.mode & 0o777 : permissions,
  );
  try {
    if (existing) {
      // Not every user may do this, and not every file system can.
      await chown(file.writtenPath, existing.uid, existing.gid)
        .then(() => chmod(file.writtenPath, existing.mode & 0o777))
        .catch(() => {});
    }
    for await (const views of produce(signal)) await file.write(views);
    throwIfAborted(signal);
    await file.commit();
  } catch (error) {
    await file.abort().catch(() => {});
    throw error;
  }
}
