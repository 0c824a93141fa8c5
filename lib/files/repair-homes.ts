import { randomBytes } from 'node:crypto';
import type { WaitOptions } from '../base/clock.js';
import type { Destination } from '../repair/rebuild.js';
import { properName } from '../repair/reconstruct.js';
import type { Finding } from '../stripe/find-group.js';
import type { SurveyedPlace } from '../stripe/survey.js';
import { renameName } from '../stripe/target-calls.js';
import type { Target } from '../targets/target.js';

/**
 * Decides where each broken shard is to be written, and clears the way. A damaged shard is replaced where it is.
 * An absent one gets its proper name on one of `targets`. What has that name is moved aside, unless it is worthless.
 */
export async function chooseHomes(
  finding: Finding,
  broken: readonly number[],
  targets: readonly Target[],
  options: WaitOptions,
) {
  const { survey, shards } = finding;
  const reachable = targets.filter((target) => !survey.unlisted.some((entry) => entry.target === target));
  const occupant = (target: Target, name: string) =>
    survey.places.find(
      (place) => place.target === target && place.name === name && place.error?.code !== 'ERR_NOT_FOUND',
    );
  const keepers = shards.map(([copy]) => (copy && isOursAlone(finding, copy.place) ? copy.place : undefined));
  const holders = shards.map(([copy], shard) => (keepers[shard] ? copy!.place.target : undefined));
  const movedAside: { target: string; from: string; to: string }[] = [];
  const homes = new Map<number, Destination>();

  for (const shard of broken.filter((index) => !keepers[index])) {
    const name = properName(finding, shard);
    const load = (target: Target) => holders.filter((holder) => holder === target).length;
    const usual = targets[shard % targets.length]!;
    const [target = usual] = reachable.toSorted(
      (a, b) => load(a) - load(b) || Number(b === usual) - Number(a === usual),
    );
    holders[shard] = target;
    const place = occupant(target, name);
    const keptShard = place ? keepers.indexOf(place) : -1;
    const isSpare = place && keptShard < 0 && isOursAlone(finding, place) && !holdsAnyOf(place, broken);
    if (place && !isSpare) {
      const rightful = keptShard < 0 ? undefined : properName(finding, keptShard);
      const to = rightful && !occupant(target, rightful) ? rightful : `${name}.${randomBytes(4).toString('hex')}.aside`;
      await renameName(target, name, to, options);
      movedAside.push({ target: target.location, from: name, to });
      place.name = to;
    }
    homes.set(shard, { shard, target, name, mode: isSpare ? 'replace' : 'new' });
  }

  // Only now, since a damaged shard may just have been moved.
  const inPlace = (shard: number): Destination => {
    const { target, name } = keepers[shard]!;
    return { shard, target, name, mode: 'replace' };
  };
  return { homes: broken.map((shard) => homes.get(shard) ?? inPlace(shard)), movedAside };
}

/** It could be read, and shows no sign of another group, of a newer format, or of being two shards at once. */
function isOursAlone({ group }: Finding, { probe }: SurveyedPlace): boolean {
  if (!probe || probe.newerVersion !== undefined) return false;
  return probe.claims.every((claim) => claim.group.id === group.id && claim.index === probe.claims[0]!.index);
}

function holdsAnyOf({ probe }: SurveyedPlace, shards: readonly number[]): boolean {
  return probe!.claims.some(({ index }) => shards.includes(index));
}
