import { open } from 'node:fs/promises';
import { finished } from 'node:stream';
import { totalBytes } from '../base/buffers.js';
import { readAll } from '../base/disk.js';
import { DurableFile } from '../base/durable-file.js';
import { ShardsmithError } from '../base/errors.js';
import { checkMode } from '../targets/names.js';
import { type Exchange, Refusal, stepBytes } from './exchange.js';
import type { Leftovers } from './leftovers.js';
import { ShardCheck } from './shard-check.js';

/** How many chunks may pile up for one upload while its last batch is being written. */
const BATCH_CHUNKS = 1024;
/** Data shards hold users' plain bytes, and the machine's other accounts have no token. */
const OWNER_ONLY = 0o600;

/** The body in batches. If it breaks off, all that did arrive comes before the error. */
async function* batchesOf({ request, metrics }: Exchange): AsyncGenerator<Buffer[]> {
  let batch: Buffer[] = [];
  let batchBytes = 0;
  let end: { error?: Error | null } | undefined;
  let wake = () => {};
  const collect = (chunk: Buffer) => {
    batchBytes += chunk.length;
    if (batch.push(chunk) >= BATCH_CHUNKS || batchBytes >= stepBytes(metrics.openUploads)) request.pause();
    wake();
  };
  request.on('data', collect);
  finished(request, (error) => {
    end = { error };
    wake();
  });
  try {
    while (batch.length > 0 || !end) {
      if (batch.length === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
        continue;
      }
      const full = batch;
      [batch, batchBytes] = [[], 0];
      request.resume();
      yield full;
    }
  } finally {
    request.off('data', collect);
  }
  if (!end.error) return;
  for (let rest = request.read(); rest; rest = request.read()) yield [rest];
  throw new ShardsmithError('ERR_ABORTED', 'the upload broke off');
}

/** Stores the request's body at `path`, and resolves once it is checked and durable. */
export async function receiveShard(
  exchange: Exchange,
  path: string,
  maxBytes: number,
  leftovers: Leftovers,
): Promise<void> {
  const { request, response, query, metrics } = exchange;
  const mode = checkMode(query.get('mode') ?? 'new');
  const checkSize = (bytes: number) => {
    if (bytes > maxBytes) throw new Refusal(413, 'ERR_NO_SPACE', `this node takes shards of up to ${maxBytes} bytes`);
  };
  checkSize(Number(request.headers['content-length'] ?? 0));

  void leftovers.sweepIfDue();
  const file = await DurableFile.create(path, mode, OWNER_ONLY);
  leftovers.inUse.add(file.writtenPath);
  metrics.openUploads++;
  try {
    if (request.headers.expect) response.writeContinue();
    const check = new ShardCheck();
    let bytes = 0;
    for await (const batch of batchesOf(exchange)) {
      bytes += totalBytes(batch);
      metrics.receivedBytes += totalBytes(batch);
      checkSize(bytes);
      for (const chunk of batch) check.push(chunk);
      await file.write(batch);
    }
    response.setTimeout(0); // From here on it is the client that waits.
    const written = await open(file.writtenPath);
    await check.finish((buffer, position) => readAll(written, [buffer], position)).finally(() => written.close());
    await file.commit();
  } catch (error) {
    await file.abort();
    throw error;
  } finally {
    leftovers.inUse.delete(file.writtenPath);
    metrics.openUploads--;
  }
}
