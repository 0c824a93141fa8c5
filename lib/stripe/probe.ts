import type { WaitOptions } from '../base/clock.js';
import {
  encodeFooter,
  FOOTER_SEARCH_BYTES,
  findFooter,
  findSeal,
  footerBytes,
  type Seal,
  storedShardBytes,
  type Tail,
} from '../format/footer.js';
import { type Header, parseHeader } from '../format/header.js';
import type { ShardHandle, ShardPlace } from '../targets/target.js';
import { callTarget } from './target-calls.js';

const USUAL_HEADER_BYTES = 256;

/** A stored object's word, in its header or its footer, that it is a certain shard. */
export interface Claim extends Header {
  seal?: Seal;
  /** Header, footer and size are all as they should be. The spans have not been looked at. */
  isFrameIntact: boolean;
}

export interface Probe {
  /** None if this is no shard, or if both of its ends are damaged. Two if its ends come from different shards. */
  claims: Claim[];
  /** Set if the header is of a format version that this release cannot read. */
  newerVersion?: number;
  size: number;
  bytesRead: number;
}

/** Reads the two ends of whatever is stored at a place. */
export function probeShard({ target, name }: ShardPlace, options: WaitOptions = {}): Promise<Probe> {
  return callTarget(`reading ${name} from ${target.location}`, options, async (signal) => {
    const handle = await target.open(name, { signal });
    try {
      return await probeHandle(handle, signal);
    } finally {
      await handle.close().catch(() => {});
    }
  });
}

async function probeHandle(handle: ShardHandle, signal: AbortSignal): Promise<Probe> {
  const probe: Probe = { claims: [], size: await handle.size({ signal }), bytesRead: 0 };
  const errors: unknown[] = [];
  // One unreadable end must not cost the other.
  const read = async (position: number, length: number) => {
    const bytes = Buffer.alloc(Math.min(length, probe.size - position));
    if (bytes.length === 0) return bytes;
    const bytesRead = await handle.read([bytes], position, { signal }).catch((error) => void errors.push(error));
    probe.bytesRead += bytesRead ?? 0;
    return bytes.subarray(0, bytesRead ?? 0);
  };
  const readTail = async (length: number): Promise<Tail> => {
    const position = Math.max(0, probe.size - length);
    return { position, bytes: await read(position, length) };
  };

  let header = parseHeader(await read(0, USUAL_HEADER_BYTES));
  if (header.kind === 'short') header = parseHeader(await read(0, header.neededBytes));
  if (header.kind === 'newer') return { ...probe, newerVersion: header.version };
  if (header.kind === 'header') {
    const { group, index } = header;
    const tail = await readTail(footerBytes(group));
    const seal = findSeal(header, tail);
    const isFrameIntact =
      seal !== undefined &&
      probe.size === storedShardBytes(header, seal.length) &&
      tail.bytes.equals(encodeFooter(header, seal));
    probe.claims.push({ group, index, seal, isFrameIntact });
    if (seal) return probe;
  }

  const tail = await readTail(FOOTER_SEARCH_BYTES);
  const [fromHeader] = probe.claims;
  if (fromHeader) fromHeader.seal = findSeal(fromHeader, tail);
  const fromFooter = fromHeader?.seal ? undefined : findFooter(tail);
  if (fromFooter) probe.claims.push({ ...fromFooter, isFrameIntact: false });
  if (probe.claims.length === 0 && errors.length > 0) throw errors[0];
  return probe;
}
