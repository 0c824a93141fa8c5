import { ShardsmithError } from '../base/errors.js';
import { allShards } from '../format/layout.js';
import { withoutShards } from '../repair/check.js';
import type { PassOptions } from '../repair/pacer.js';
import { type RebuildResult, rebuildShards } from '../repair/rebuild.js';
import { bytesProbed, properName } from '../repair/reconstruct.js';
import {
  describeFound,
  type Finding,
  findGroup,
  type GroupSummary,
  isIdentified,
  placesOf,
  sealedGroupOf,
} from '../stripe/find-group.js';
import { coderOf } from '../stripe/group.js';
import { deleteLeftovers } from '../stripe/shard-set.js';
import type { Target } from '../targets/target.js';
import {
  type Locations,
  openAreas,
  openDestinations,
  realLocation,
  type SearchOptions,
  type Unreadable,
  unreadableOf,
} from './locations.js';
import { checkFileOptions } from './options.js';
import { permissionsOf } from './permissions.js';
import { chooseHomes } from './repair-homes.js';
import { type VerifyResult, verifyFound } from './verify-file.js';

/** Options of `repairFile`. */
export interface RepairFileOptions extends PassOptions, SearchOptions {
  /** Rebuild only the absent shards, and read only what that takes. By default every span is checked. */
  missing?: boolean;
  /** Where absent shards go. Default: among the others. */
  to?: Locations;
}

/** What `repairFile` did. */
export interface RepairResult extends RebuildResult {
  shardsRebuilt: number;
  /** Where each rebuilt shard now is. */
  shards: { shard: number; target: string; name: string }[];
  /** What lay under a shard's name and was not ours to replace. */
  movedAside: { target: string; from: string; to: string }[];
  /** Locations and shards that could not be opened, and why. What they hold counted as lost. */
  unreadable: Unreadable[];
  /** Shards of other groups that lie among these. They were not repaired. */
  otherGroups: GroupSummary[];
}

/**
 * Rebuilds the missing and damaged shards of the one group at `shards`, byte for byte. If the group is beyond
 * repair it changes nothing. If a target fails the others finish, and the error has the result in `details.result`.
 */
export async function repairFile(shards: Locations, options: RepairFileOptions = {}): Promise<RepairResult> {
  checkFileOptions(options);
  const { finding, targets, newTargets } = await findWithNeighbours(shards, options);
  const group = sealedGroupOf(finding);
  const { distrusted, bytesRead, ...diagnosis } = await (options.missing ? findAbsent : findBroken)(finding, options);
  const { homes, movedAside } = await chooseHomes(finding, diagnosis, newTargets ?? targets, options);
  const permissions = await permissionsOf(finding);
  const destinations = homes.map((home) => ({ ...home, permissions }));
  const rebuild = await rebuildShards(group, withoutShards(placesOf(finding), distrusted), destinations, options);
  const result = {
    ...rebuild,
    shardsRebuilt: rebuild.rebuilt.length,
    bytesRead: bytesRead + rebuild.bytesRead,
    shards: homes
      .filter(({ shard }) => rebuild.rebuilt.includes(shard))
      .map(({ shard, target, name }) => ({ shard, target: target.location, name })),
    movedAside,
    unreadable: unreadableOf(finding),
    otherGroups: finding.others.map(describeFound),
  };
  const cause = rebuild.failures[0]?.error;
  if (cause) {
    const failed = rebuild.failures.map(({ shard }) => shard).join(', ');
    const message = `rebuilt ${result.shardsRebuilt} of ${homes.length} shards, but not ${failed}: ${cause.message}`;
    throw new ShardsmithError(cause.code === 'ERR_EXISTS' ? 'ERR_IO' : cause.code, message, { result }, { cause });
  }
  // A killed repair may have left files beside shards that it did finish. Later stages may be a running write's.
  const holders = new Set([...homes, ...finding.copies.map(({ place }) => place)].map(({ target }) => target));
  await deleteLeftovers([...holders], finding.set ?? group.id, options, finding.stage);
  return result;
}

/** Finds the group, and also looks at what already has the names that its shards may be given. */
async function findWithNeighbours(shards: Locations, options: RepairFileOptions) {
  const areas = await openAreas(shards, options);
  const targets = areas.map(({ target }) => target);
  const finding = await findGroup(areas, { ...options, waitForAll: true });
  const newTargets = options.to === undefined ? undefined : await openAmong(targets, options.to, options);
  const names = allShards(finding.group).map((shard) => properName(finding, shard));
  const unseen = [
    ...areas.flatMap(({ target, names: seen }) =>
      seen ? { target, names: names.filter((name) => !seen.includes(name)) } : [],
    ),
    ...(newTargets ?? []).filter((target) => !targets.includes(target)).map((target) => ({ target, names })),
  ];
  if (unseen.every((area) => area.names.length === 0)) return { finding, targets, newTargets };
  const wider = await findGroup([...areas, ...unseen], { ...options, waitForAll: true, groupId: finding.group.id });
  return { finding: wider, targets, newTargets };
}

/** Opens destinations. Those that are one of `known`, or each other, under another path become the same object. */
async function openAmong(known: Target[], locations: Locations, options: RepairFileOptions): Promise<Target[]> {
  const all = [...known, ...(await openDestinations(locations, options))];
  const real = await Promise.all(all.map(({ location }) => realLocation(location, options)));
  return [...new Set(real.slice(known.length).map((location) => all[real.indexOf(location)]!))];
}

async function findAbsent(finding: Finding, options: PassOptions) {
  const present = allShards(finding.group).filter((shard) => finding.shards[shard]!.some((c) => isIdentified(c.place)));
  const broken = allShards(finding.group).filter((shard) => !present.includes(shard));
  // A short group may need fewer shards than this, which only reading can tell.
  if (!coderOf(finding.group).canDecode(present)) return findBroken(finding, options);
  return { broken, isVerified: false, distrusted: [], bytesRead: bytesProbed(finding) };
}

async function findBroken(finding: Finding, options: PassOptions) {
  const { report, distrusted } = await verifyFound(finding, options);
  const broken = report.shards.filter(({ status }) => status !== 'healthy').map(({ shard }) => shard);
  if (report.status === 'unrecoverable') throw beyondRepair(report);
  if (report.inconsistentStripes.length > 0) {
    const message = `${report.name} was written with wrong parity: decode it, and encode it again`;
    throw new ShardsmithError('ERR_CORRUPT', message, { report });
  }
  return { broken, isVerified: true, distrusted, bytesRead: report.bytesRead };
}

function beyondRepair(report: VerifyResult): ShardsmithError {
  const withStatus = (wanted: string) =>
    report.shards.filter(({ status }) => status === wanted).map(({ shard }) => shard);
  const [missing, damaged] = [withStatus('missing'), withStatus('damaged')];
  const faults = `missing shards: ${missing.join(', ') || 'none'}; damaged shards: ${damaged.join(', ') || 'none'}`;
  const message = `${report.name} has lost more than ${report.code} can repair; ${faults}`;
  const cause = report.unreadable[0]?.error;
  return new ShardsmithError(
    'ERR_UNRECOVERABLE',
    cause ? `${message}; ${cause.message}` : message,
    { missing, damaged, lost: report.lost },
    { cause },
  );
}
