import { onAbort, systemClock } from '../base/clock.js';
import { throwIfAborted } from '../base/errors.js';
import type { SealedGroup } from '../format/footer.js';
import { shardRanges, stripesOf } from '../format/layout.js';
import { FramedRun } from '../format/spans.js';
import { ShardDigests } from '../stripe/shard-digests.js';
import type { ShardPlaces } from '../stripe/shard-source.js';
import { type ShardFailure, ShardUpload } from '../stripe/shard-upload.js';
import { storedGroup } from '../stripe/stored-group.js';
import { type FetchListeners, StripeFetcher } from '../stripe/stripe-fetcher.js';
import type { StripeSpans } from '../stripe/stripe-spans.js';
import type { CreateOptions, ShardPlace } from '../targets/target.js';
import { Pacer, type PassOptions } from './pacer.js';

export interface Destination extends ShardPlace, Pick<CreateOptions, 'mode' | 'permissions'> {
  shard: number;
}

/** What one pass of rebuilding did. */
export interface RebuildResult {
  /** The shards that match the footer, and that their targets have made durable. */
  rebuilt: number[];
  /** The shards that were dropped, and why. */
  failures: ShardFailure[];
  bytesRead: number;
  bytesWritten: number;
  /** Time spent in each phase. They overlap, so their sum can exceed the time passed. */
  readMs: number;
  decodeMs: number;
  sendMs: number;
}

/**
 * Writes shards of a group to their destinations, in one pass. One that is still at `sources` is copied where its
 * spans are good and decoded where they are not. A destination that fails is dropped, and the others go on.
 */
export async function rebuildShards(
  group: SealedGroup,
  sources: ShardPlaces,
  destinations: readonly Destination[],
  options: PassOptions & FetchListeners = {},
): Promise<RebuildResult> {
  const { signal, timeoutMs, clock = systemClock } = options;
  const pacer = new Pacer(group.length, options);
  const fetcher = new StripeFetcher(storedGroup(group, sources, options), {
    ...options,
    readAheadBytes: pacer.readAheadBytes,
  });
  const jobs = destinations.map(({ shard, mode = 'new', permissions, ...place }) => {
    const uploadOptions = { mode, permissions, expectedLength: group.length, timeoutMs, clock };
    const upload = new ShardUpload({ group, index: shard }, place, uploadOptions);
    return { upload, digests: new ShardDigests(fetcher.group, [shard]) };
  });
  const uploads = jobs.map(({ upload }) => upload);
  const abortUploads = () => Promise.all(uploads.map((upload) => upload.abort()));
  const stopListening = onAbort(signal, abortUploads);
  const live = () => jobs.filter(({ upload }) => !upload.error);
  const liveShards = () => live().map(({ upload }) => upload.shard);
  let sendMs = 0;
  const send = async (work: Promise<void>[]) => {
    const startedMs = clock.now();
    await Promise.all(work);
    sendMs += clock.now() - startedMs;
  };
  const bytesWritten = () => uploads.reduce((sum, upload) => sum + upload.bytesWritten, 0);

  try {
    const stripes = stripesOf(group, jobs.length > 0 ? group.length : 0);
    for await (const spans of fetcher.fetch(stripes, (stripe) => shardRanges(group, stripe, liveShards()))) {
      const sending = live();
      for (const { digests } of sending) digests.add(spans);
      await send(sending.map(({ upload }) => upload.write(frame(group, spans, upload.shard))));
      if (sending.some(({ upload }) => upload.holdsBuffers)) spans.forgetBuffers();
      if (live().length === 0) break;
      await pacer.afterStripe(spans, Math.max(fetcher.bytesRead, bytesWritten()));
    }
    await fetcher.close(); // Windows cannot replace a file that is open.
    throwIfAborted(signal);
    for (const { digests } of live()) digests.assertMatch();
    await send(live().map(({ upload }) => upload.seal(group)));
    throwIfAborted(signal);
    const { readMs, decodeMs } = fetcher.statistics;
    const failures = uploads.flatMap(({ shard, error }) => (error ? [{ shard, error }] : []));
    return {
      rebuilt: liveShards(),
      failures,
      bytesRead: fetcher.bytesRead,
      bytesWritten: bytesWritten(),
      readMs,
      decodeMs,
      sendMs,
    };
  } finally {
    stopListening();
    await Promise.all([fetcher.close(), abortUploads()]);
  }
}

/** A shard's cell of this stripe, as it is stored. */
function frame(group: SealedGroup, spans: StripeSpans, shard: number): Uint8Array[] {
  const { stripe } = spans;
  return shardRanges(group, stripe, [shard]).flatMap(({ unit, to }) => {
    const checksums = spans.checksums(unit);
    let firstSpan = 0;
    return spans.views(unit, 0, to).flatMap((view) => {
      const framed = new FramedRun(group, { stripe, unit, firstSpan, bytes: view.length }, view);
      const buffers = framed.stamp(checksums.subarray(firstSpan));
      firstSpan += view.length / group.spanBytes;
      return buffers;
    });
  });
}
