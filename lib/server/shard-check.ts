import { ShardsmithError } from '../base/errors.js';
import { encodeFooter, findSeal, footerBytes } from '../format/footer.js';
import { CHECKSUM_BYTES, type Header, parseHeader } from '../format/header.js';
import { type Stripe, shardRanges, stripeAt, stripeCapacity } from '../format/layout.js';
import { extendDigest, FramedRun, footerPosition, type SpanRun, stripePosition } from '../format/spans.js';
import { crc32c } from '../native/index.js';

const NO_BYTES: Buffer = Buffer.alloc(0);
const READ_BACK_BYTES = 128 * 1024;

const corrupt = (fault: string) => new ShardsmithError('ERR_CORRUPT', `the upload is not a valid shard: ${fault}`);

/** Checks one shard's share of one stripe, from pieces of any size. It keeps checksums only. */
class StripeCheck {
  isSound = true;
  private readonly runs: SpanRun[];
  private computed = new Uint32Array();
  private stored = NO_BYTES;
  private span = 0;
  private bytesOfSpan = 0;

  /** `digest` is the shard's, up to this stripe at first, and with it at the end. */
  constructor(
    private readonly header: Header,
    readonly stripe: Stripe,
    public digest: number,
  ) {
    const ranges = shardRanges(header.group, stripe, [header.index]);
    this.runs = ranges.map(({ unit, to }) => ({ stripe, unit, firstSpan: 0, bytes: to }));
    this.startRun();
  }

  get isComplete(): boolean {
    return this.runs.length === 0;
  }

  /** Returns the bytes that lie past the stripe. */
  push(bytes: Buffer): Buffer {
    const { spanBytes } = this.header.group;
    let at = 0;
    while (at < bytes.length && !this.isComplete) {
      const contentLeft = Math.min(spanBytes, this.runs[0]!.bytes - this.span * spanBytes) - this.bytesOfSpan;
      const piece = bytes.subarray(at, at + (contentLeft > 0 ? contentLeft : contentLeft + CHECKSUM_BYTES));
      if (contentLeft > 0) this.computed[this.span] = crc32c(piece, this.computed[this.span]);
      else this.stored.set(piece, this.span * CHECKSUM_BYTES - contentLeft);
      at += piece.length;
      this.bytesOfSpan += piece.length;
      if (piece.length === contentLeft + CHECKSUM_BYTES) this.endSpan();
    }
    return bytes.subarray(at);
  }

  private startRun(): void {
    const spans = Math.ceil((this.runs[0]?.bytes ?? 0) / this.header.group.spanBytes);
    this.computed = new Uint32Array(spans);
    this.stored = Buffer.allocUnsafe(spans * CHECKSUM_BYTES);
    this.span = 0;
  }

  private endSpan(): void {
    this.bytesOfSpan = 0;
    if (++this.span < this.computed.length) return;
    // A run framed around no content is its stored checksums alone.
    const expected = new FramedRun(this.header.group, this.runs.shift()!, NO_BYTES).stamp(this.computed);
    this.isSound &&= this.stored.equals(Buffer.concat(expected));
    this.digest = extendDigest(this.digest, this.computed);
    this.startRun();
  }
}

/** Fills the buffer with the bytes that arrived at `position`. */
export type ReadBack = (buffer: Buffer, position: number) => Promise<unknown>;

/**
 * Checks a shard as it arrives. Each stripe is taken for a whole one. The first that fails can only be the short
 * last stripe, whose shape the footer gives: so little may follow it, and it is read back at the end.
 */
export class ShardCheck {
  private receivedBytes = 0;
  private headerSoFar = NO_BYTES;
  private header?: Header;
  private current?: StripeCheck;
  private soundStripes = 0;
  private digest = 0;

  push(bytes: Buffer): void {
    this.receivedBytes += bytes.length;
    let rest = this.header ? bytes : this.pushHeader(bytes);
    if (!this.header) return;
    const { group } = this.header;
    while (rest.length > 0 && this.current?.isSound !== false) {
      this.current ??= new StripeCheck(this.header, stripeAt(group, Infinity, this.soundStripes), this.digest);
      rest = this.current.push(rest);
      if (!this.current.isComplete || !this.current.isSound) break;
      this.digest = this.current.digest;
      this.soundStripes++;
      this.current = undefined;
    }
    if (this.receivedBytes > stripePosition(group, this.soundStripes + 1) + footerBytes(group)) throw this.badStripe();
  }

  async finish(readBack: ReadBack): Promise<void> {
    const { header } = this;
    if (!header) throw corrupt('it ends inside its header');
    const { group, index } = header;
    const footer = Buffer.alloc(footerBytes(group));
    const footerAt = Math.max(0, this.receivedBytes - footer.length);
    await readBack(footer, footerAt);
    const seal = findSeal(header, { bytes: footer, position: footerAt });
    if (!seal || footerPosition(header, seal.length) !== footerAt || !footer.equals(encodeFooter(header, seal))) {
      throw corrupt('it does not end in its footer');
    }
    if (this.soundStripes !== Math.floor(seal.length / stripeCapacity(group))) throw this.badStripe();

    const last = new StripeCheck(header, stripeAt(group, seal.length, this.soundStripes), this.digest);
    const start = stripePosition(group, this.soundStripes);
    const space = Buffer.allocUnsafe(Math.min(READ_BACK_BYTES, footerAt - start));
    for (let at = start; at < footerAt; at += space.length) {
      const piece = space.subarray(0, footerAt - at);
      await readBack(piece, at);
      last.push(piece);
    }
    if (!last.isSound) throw this.badStripe();
    if (last.digest !== seal.digests[index]) throw corrupt('its spans do not match the digest in its footer');
  }

  /** Returns the bytes after the header, once it is whole. */
  private pushHeader(bytes: Buffer): Buffer {
    const start = Buffer.concat([this.headerSoFar, bytes]);
    const result = parseHeader(start);
    if (result.kind === 'invalid') throw corrupt('it does not start with a sound header');
    if (result.kind === 'newer') {
      const { version } = result;
      const message = `the shard has format version ${version}, which this node does not know`;
      throw new ShardsmithError('ERR_UNSUPPORTED_VERSION', message, { version });
    }
    this.headerSoFar = result.kind === 'short' ? start : NO_BYTES;
    if (result.kind === 'short') return NO_BYTES;
    this.header = result;
    return start.subarray(stripePosition(result.group, 0));
  }

  private badStripe(): ShardsmithError {
    return corrupt(`a span of stripe ${this.soundStripes} fails its checksum`);
  }
}
