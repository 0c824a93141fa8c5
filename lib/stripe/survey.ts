import { forwardAbort, systemClock, type WaitOptions } from '../base/clock.js';
import { nameOfPartial } from '../base/disk.js';
import { type ShardsmithError, throwIfAborted } from '../base/errors.js';
import { forEachInLanes } from '../base/lanes.js';
import type { ShardPlace, Target } from '../targets/target.js';
import { type Probe, probeShard } from './probe.js';
import { parseShardName } from './shard-names.js';
import { listNames } from './target-calls.js';

const PROBES_AT_ONCE = 16;
const PATIENCE_MS = 250;

/** Where to look for shards: everywhere in a target, or under some names only. */
export interface SearchArea {
  target: Target;
  names?: readonly string[];
}

/** With neither `probe` nor `error`, it has not answered. */
export interface SurveyedPlace extends ShardPlace {
  probe?: Probe;
  error?: ShardsmithError;
}

export interface Survey {
  places: SurveyedPlace[];
  /** Targets that could not be listed. With no `error`, one has not answered. */
  unlisted: { target: Target; error?: ShardsmithError }[];
  /** How many files were passed over because their write never finished. */
  unfinished: number;
}

export interface SurveyOptions extends WaitOptions {
  /** Look only at the shards of the set with this name. */
  name?: string;
  /** Asked now and then, while answers are out: true to go on without them. */
  isEnough?: (soFar: Survey) => boolean;
}

/** Probes everything that might be a shard. A target or shard that fails is noted, and is no error. */
export async function surveyShards(areas: readonly SearchArea[], options: SurveyOptions): Promise<Survey> {
  const { name: set, isEnough, clock = systemClock } = options;
  const stop = new AbortController();
  const stopListening = forwardAbort(stop, options.signal);
  const wait = { ...options, signal: stop.signal };
  const placesOfAreas = areas.map((): SurveyedPlace[] => []);
  const unlisted = new Map<SearchArea, Survey['unlisted'][number]>(
    areas.map((area) => [area, { target: area.target }]),
  );
  let unfinished = 0;
  const snapshot = () => ({
    places: placesOfAreas.flat().map((place) => ({ ...place })),
    unlisted: [...unlisted.values()],
    unfinished,
  });
  const isCandidate = (name: string) => (set === undefined ? !nameOfPartial(name) : parseShardName(name)?.set === set);

  const search = async (area: SearchArea, areaIndex: number) => {
    const { target } = area;
    try {
      const listed = area.names ? [] : await listNames(target, set && `${set}.`, wait);
      const names = area.names ?? listed.filter(isCandidate);
      unfinished += listed.filter((name) => parseShardName(nameOfPartial(name) ?? '')).length;
      placesOfAreas[areaIndex] = names.map((name) => ({ target, name }));
      unlisted.delete(area);
    } catch (error) {
      unlisted.set(area, { target, error: error as ShardsmithError });
    }
    await forEachInLanes(placesOfAreas[areaIndex]!, PROBES_AT_ONCE, (place) =>
      probeShard(place, wait).then(
        (probe) => Object.assign(place, { probe }),
        (error) => Object.assign(place, { error }),
      ),
    );
  };

  let cancelTimer = () => {};
  const isAnswered = await new Promise<boolean>((resolve, reject) => {
    Promise.all(areas.map(search)).then(() => resolve(true), reject);
    const askLater = () => {
      cancelTimer = clock.schedule(PATIENCE_MS, () => (isEnough?.(snapshot()) ? resolve(false) : askLater()));
    };
    if (isEnough) askLater();
  });
  cancelTimer();
  stopListening();
  throwIfAborted(options.signal);
  const survey = snapshot();
  if (!isAnswered) stop.abort();
  return survey;
}
