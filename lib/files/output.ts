import { createWriteStream } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { checkText } from '../base/arguments.js';
import { DurableFile } from '../base/durable-file.js';
import { invalidArgument, ShardsmithError, throwIfAborted, withContext } from '../base/errors.js';
import { copyingStream } from '../base/streams.js';

/** A file's path, or a stream, which is ended after the last byte. */
export type OutputSink = string | NodeJS.WritableStream;

export interface OutputOptions {
  /** Replace an existing file, once the new one is whole. */
  force?: boolean;
  signal?: AbortSignal;
}

/**
 * Writes the views that `produce` lends. A file appears only when it is whole and durable; a stream gets a correct
 * prefix before any error. `permissions` apply to a new file, and one that is replaced keeps its own.
 */
export async function writeOutput(
  sink: OutputSink,
  produce: (signal?: AbortSignal) => AsyncIterable<readonly Uint8Array[]>,
  options: OutputOptions & { permissions?: number } = {},
): Promise<void> {
  const { signal, force, permissions } = options;
  const toStream = (stream: NodeJS.WritableStream) =>
    withContext('cannot write the output', () => pipeline(copyingStream(produce, signal), stream));
  if (typeof sink !== 'string') {
    if (typeof sink?.write !== 'function') throw invalidArgument('output', 'a path or a writable stream', sink);
    return toStream(sink);
  }

  const existing = await stat(checkText('output', sink)).catch(() => undefined);
  if (existing?.isDirectory()) throw invalidArgument('output', 'a file, not a directory', sink);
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
    for await (const views of produce(signal)) await file.write(views);
    throwIfAborted(signal);
    await file.commit();
  } catch (error) {
    await file.abort().catch(() => {});
    throw error;
  }
}
