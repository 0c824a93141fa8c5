import type { WaitOptions } from '../base/clock.js';
import { asideName } from '../base/disk.js';
import { hasCode } from '../base/errors.js';
import { storedShardBytes } from '../format/footer.js';
import type { Destination } from '../repair/rebuild.js';
import { properName } from '../repair/reconstruct.js';
import { type Finding, type ShardCopy, sealedGroupOf } from '../stripe/find-group.js';
import { parseShardName } from '../stripe/shard-names.js';
import type { SurveyedPlace } from '../stripe/survey.js';
import { renameName } from '../stripe/target-calls.js';
import type { Target } from '../targets/target.js';

interface Diagnosis {
  broken: readonly number[];
  /** Every span of the other shards was found good. */
  isVerified: boolean;
}

/**
 * Decides where each broken shard is to be written, and clears the way. A damaged shard is replaced where it is.
 * An absent one gets its proper name on one of `targets`. What has that name is moved aside, unless it is worthless.
 */
export async function chooseHomes(
  finding: Finding,
  { broken, isVerified }: Diagnosis,
  targets: readonly Target[],
  options: WaitOptions,
) {
  const { survey, shards } = finding;
  const reachable = targets.filter((target) => !survey.unlisted.some((entry) => entry.target === target));
  const keepers = shards.map(([copy]) => (copy && isOursAlone(finding, copy) ? copy.place : undefined));
  const holders = shards.map(([copy], shard) => (keepers[shard] ? copy!.place.target : undefined));
  // A second copy of a healthy shard. One on another target could be the same file, reached by another way.
  const isSpare = (place: SurveyedPlace) =>
    isVerified &&
    shards.some(
      ([, ...spares], shard) =>
        !broken.includes(shard) &&
        keepers[shard]?.target === place.target &&
        spares.some((spare) => spare.place === place && isOursAlone(finding, spare)),
    );
  const movedAside: { target: string; from: string; to: string }[] = [];
  const homes = new Map<number, Destination>();
  /** To its rightful name, if it has one and that is free. */
  const moveAside = async (place: SurveyedPlace, rightful?: string): Promise<void> => {
    const { target, name: from } = place;
    const to = rightful ?? asideName(from);
    try {
      await renameName(target, from, to, options);
    } catch (error) {
      if (rightful && hasCode(error, 'ERR_EXISTS')) return moveAside(place);
      // Only trying tells a name that is free from a symbolic link that leads nowhere.
      if (hasCode(place.error, 'ERR_NOT_FOUND') && hasCode(error, 'ERR_NOT_FOUND')) return;
      throw error;
    }
    movedAside.push({ target: target.location, from, to });
    place.name = to;
  };

  for (const shard of broken.filter((index) => !keepers[index])) {
    const name = properName(finding, shard);
    const load = (target: Target) => holders.filter((holder) => holder === target).length;
    const usual = targets[shard % targets.length]!;
    const [target = usual] = reachable.toSorted(
      (a, b) => load(a) - load(b) || Number(b === usual) - Number(a === usual),
    );
    holders[shard] = target;
    const place = survey.places.find((seen) => seen.target === target && seen.name === name);
    const mode = place && isSpare(place) ? 'replace' : 'new';
    if (place && mode === 'new') {
      const keptShard = keepers.indexOf(place);
      await moveAside(place, keptShard < 0 ? undefined : properName(finding, keptShard));
    }
    homes.set(shard, { shard, target, name, mode });
  }

  // Only now, since a damaged shard may just have been moved.
  const inPlace = (shard: number): Destination => {
    const { target, name } = keepers[shard]!;
    return { shard, target, name, mode: 'replace' };
  };
  return { homes: broken.map((shard) => homes.get(shard) ?? inPlace(shard)), movedAside };
}

/** It could be read, and shows no sign of another group or shard, of a newer format, or of being more than a shard. */
function isOursAlone(finding: Finding, { place: { probe, name }, index }: ShardCopy): boolean {
  if (!probe || probe.newerVersion !== undefined) return false;
  const group = sealedGroupOf(finding);
  // A bundle of files can begin like a shard.
  const isTooLong = probe.size > storedShardBytes({ group, index }, group.length);
  if (isTooLong && (probe.claims.length === 0 || !parseShardName(name))) return false;
  return probe.claims.every((claim) => claim.group.id === group.id && claim.index === index);
}
