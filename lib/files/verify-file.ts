import type { SealedGroup } from '../format/footer.js';
import { shardContentBytes } from '../format/layout.js';
import { checkShards } from '../repair/check.js';
import type { PassOptions } from '../repair/pacer.js';
import { bytesProbed } from '../repair/reconstruct.js';
import { describeFound, type Finding, type GroupSummary, placesOf, sealedGroupOf } from '../stripe/find-group.js';
import type { ByteRange } from '../stripe/striped-reader.js';
import { findAt, type Locations, type SearchOptions, type Unreadable, unreadableOf } from './locations.js';
import { checkFileOptions } from './options.js';

/** Options of `verifyFile`. */
export interface VerifyFileOptions extends PassOptions, SearchOptions {}

/** The state of one shard. */
export interface ShardReport {
  shard: number;
  status: 'healthy' | 'damaged' | 'missing';
  /** Where it was found. */
  target?: string;
  name?: string;
  /** The length of its content: its cells end to end, with no header or checksums. */
  length: number;
  /** Its header, footer or size is wrong. */
  isFrameDamaged: boolean;
  /** The ranges of its content that are corrupt, cut off or unreadable, and the stripes that they lie in. */
  damage: (ByteRange & { firstStripe: number; lastStripe: number })[];
}

/** What a full check of a group found. */
export interface VerifyResult {
  /** `damaged` means that every byte can still be recovered. */
  status: 'healthy' | 'damaged' | 'unrecoverable';
  name: string;
  groupId: string;
  code: string;
  length: number;
  shards: ShardReport[];
  /** The ranges of the original file that are beyond repair. */
  lost: ByteRange[];
  /** Stripes whose parity is not that of their data, although every checksum holds. */
  inconsistentStripes: number[];
  /** Shards of other groups that lie among these. They were not used. */
  otherGroups: GroupSummary[];
  /** Locations and shards that could not be opened, and why. What they hold counts as lost. */
  unreadable: Unreadable[];
  bytesRead: number;
}

/** Checks every span of every shard, and that parity agrees with data. It changes nothing. */
export async function verifyFile(shards: Locations, options: VerifyFileOptions = {}): Promise<VerifyResult> {
  checkFileOptions(options);
  const finding = await findAt(shards, { ...options, waitForAll: true, acceptLargest: true });
  return (await verifyFound(finding, options)).report;
}

export async function verifyFound(finding: Finding, options: PassOptions) {
  const group = sealedGroupOf(finding);
  const check = await checkShards(group, placesOf(finding), options);
  const shards = finding.shards.map(([copy], shard): ShardReport => {
    const length = shardContentBytes(group, group.length, shard);
    if (!copy) return { shard, status: 'missing', length, isFrameDamaged: false, damage: [] };
    const ranges = check.distrusted.includes(shard) ? [{ offset: 0, length }] : check.damage[shard]!;
    return {
      shard,
      status: copy.isFrameIntact && ranges.length === 0 ? 'healthy' : 'damaged',
      target: copy.place.target.location,
      name: copy.place.name,
      length,
      isFrameDamaged: !copy.isFrameIntact,
      damage: ranges.map((range) => withStripes(group, range)),
    };
  });
  const isHealthy = check.inconsistentStripes.length === 0 && shards.every(({ status }) => status === 'healthy');
  const report: VerifyResult = {
    status: check.isRecoverable ? (isHealthy ? 'healthy' : 'damaged') : 'unrecoverable',
    name: describeFound(finding).name,
    groupId: group.id,
    code: group.code,
    length: group.length,
    shards,
    lost: check.lost,
    inconsistentStripes: check.inconsistentStripes,
    otherGroups: finding.others.map(describeFound),
    unreadable: unreadableOf(finding),
    bytesRead: check.bytesRead + bytesProbed(finding),
  };
  return { report, distrusted: check.distrusted };
}

function withStripes({ cellBytes }: SealedGroup, { offset, length }: ByteRange) {
  const firstStripe = Math.floor(offset / cellBytes);
  return {
    offset,
    length,
    firstStripe,
    lastStripe: Math.max(firstStripe, Math.ceil((offset + length) / cellBytes) - 1),
  };
}
