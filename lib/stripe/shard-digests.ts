import { ShardsmithError } from '../base/errors.js';
import { unitsOf } from '../codes/code.js';
import { extendDigest } from '../format/spans.js';
import type { ReadableGroup } from './stripe-fetcher.js';
import type { StripeSpans } from './stripe-spans.js';

/** Follows some shards through all stripes of a group, to compare them with the digests in its footer. */
export class ShardDigests {
  private readonly digests: number[];

  constructor(
    private readonly group: ReadableGroup,
    private readonly shards: readonly number[],
  ) {
    this.digests = shards.map(() => 0);
  }

  add(spans: StripeSpans): void {
    this.shards.forEach((shard, i) => {
      for (const unit of unitsOf(this.group.layout, [shard])) {
        this.digests[i] = extendDigest(this.digests[i]!, spans.checksums(unit));
      }
    });
  }

  mismatches(): number[] {
    const expected = this.group.digests;
    return expected ? this.shards.filter((shard, i) => this.digests[i] !== expected[shard]) : [];
  }

  assertMatch(): void {
    const shards = this.mismatches();
    if (shards.length === 0) return;
    const message = `the bytes of shards ${shards.join(', ')} differ from their digests in the footer`;
    throw new ShardsmithError('ERR_CORRUPT', message, { shards });
  }
}
