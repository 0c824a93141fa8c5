import { isAbsolute, relative, resolve, sep } from 'node:path';
import { checkText } from '../../base/arguments.js';
import { type Clock, DEFAULT_TIMEOUT_MS, type WaitOptions } from '../../base/clock.js';
import { throwIfAborted, toShardsmithError } from '../../base/errors.js';
import { BoundedMap } from '../../coder/bounded-map.js';
import { allShards } from '../../format/layout.js';
import { callTarget, checkTarget } from '../../stripe/target-calls.js';
import { isUrl, openTarget } from '../../targets/open.js';
import type { ShardPlace, Target } from '../../targets/target.js';
import { type Group, isReadable, type Shard } from '../catalog/groups.js';
import type { ShardRow, TargetRow } from '../catalog/schema.js';
import { shardName } from '../labels.js';
import type { StoreOptions } from '../options.js';
import { type Inspection, identify } from './identity.js';

const INSPECTION_TIMEOUT_MS = 5000;
/** How long a target's free space, or its failure to answer, is taken to hold. */
const MEMORY_MS = 10_000;
const FAULTS_KEPT = 1024;

/** A target that has just timed out is not asked by `brief`, is asked `again`, or gets a whole request's time. */
export type Effort = 'brief' | 'again' | 'patient';

type Address = Pick<TargetRow, 'id' | 'location'>;

/** This process's connections to a store's targets, and what it has lately seen of them. */
export class TargetPool {
  private readonly opened = new Map<string, Promise<Target>>();
  private readonly stalls = new Map<string, { untilMs: number; inspection: Inspection }>();
  private readonly space = new Map<string, { untilMs: number; freeBytes: number | undefined }>();
  private readonly failedAtMs = new Map<string, number>();
  private readonly faults = new BoundedMap<string, { untilMs: number }>(FAULTS_KEPT);

  constructor(
    private readonly storeDirectory: string | undefined,
    private readonly options: StoreOptions & { clock: Clock },
  ) {}

  /** The form that the catalog keeps. A path in the store's directory is relative, so that the two can move. */
  async normalize(location: string): Promise<string> {
    if (this.options.openTarget?.(checkText('target', location))) return location;
    if (isUrl(checkText('target', location))) return (await this.connect(location)).location;
    const inside = this.storeDirectory && relative(this.storeDirectory, location);
    return inside && !isAbsolute(inside) && inside.split(sep)[0] !== '..' ? inside : resolve(location);
  }

  /** `location` is in the catalog's form. */
  open(location: string): Promise<Target> {
    if (!this.opened.has(location)) this.opened.set(location, this.connect(location));
    return this.opened.get(location)!;
  }

  async placeOf(copy: ShardRow & Pick<Shard, 'location'>): Promise<ShardPlace> {
    return { target: await this.open(copy.location), name: shardName(copy) };
  }

  /** Where each shard of a group may be read. One whose target cannot be used from here counts as lost. */
  sourcesOf(group: Group, copies = group.shards.filter(isReadable)): Promise<(ShardPlace | undefined)[]> {
    const copyOf = (shard: number) => copies.find((copy) => copy.shard === shard);
    const places = allShards(group.description).map(copyOf);
    return Promise.all(places.map((copy) => copy && this.placeOf(copy).catch(() => undefined)));
  }

  /** Checks a target's identity now. */
  async inspect({ id, location }: Address, signal?: AbortSignal, effort: Effort = 'brief'): Promise<Inspection> {
    const { clock, timeoutMs = DEFAULT_TIMEOUT_MS } = this.options;
    const stall = this.stalls.get(location);
    if (stall && effort === 'brief' && clock.now() < stall.untilMs) return stall.inspection;
    const wait = {
      clock,
      signal,
      timeoutMs: effort === 'patient' ? timeoutMs : Math.min(timeoutMs, INSPECTION_TIMEOUT_MS),
    };
    try {
      const target = await this.open(location);
      const inspection = await identify(target, id, wait);
      this.stalls.delete(location);
      return inspection.error ? inspection : { ...inspection, freeBytes: await this.freeBytes(id, target, wait) };
    } catch (thrown) {
      throwIfAborted(signal);
      const error = toShardsmithError(thrown, `cannot reach ${location}`);
      const inspection = { condition: 'unreachable', error } as const;
      if (error.code === 'ERR_TIMEOUT') this.stalls.set(location, { untilMs: clock.now() + MEMORY_MS, inspection });
      return inspection;
    }
  }

  noteFailure(id: string): void {
    this.failedAtMs.set(id, this.options.clock.now());
    this.space.delete(id);
  }

  hasFailedLately(id: string): boolean {
    return this.options.clock.now() < (this.failedAtMs.get(id) ?? -Infinity) + MEMORY_MS;
  }

  /** Keeps a fault that many reads meet from being reported by each. */
  isNewFault(copy: ShardRow): boolean {
    const nowMs = this.options.clock.now();
    const seen = this.faults.get(shardName(copy)) ?? this.faults.remember(shardName(copy), { untilMs: -Infinity });
    if (nowMs < seen.untilMs) return false;
    seen.untilMs = nowMs + MEMORY_MS;
    return true;
  }

  private async connect(location: string): Promise<Target> {
    const { targetOptions, timeoutMs } = this.options;
    const own = this.options.openTarget?.(location);
    if (own) return checkTarget('the result of openTarget', own);
    const address = isUrl(location) ? location : resolve(this.storeDirectory ?? '', location);
    return openTarget(address, { timeoutMs, ...targetOptions });
  }

  private async freeBytes(id: string, target: Target, wait: WaitOptions): Promise<number | undefined> {
    const nowMs = this.options.clock.now();
    const known = this.space.get(id);
    if (known && nowMs < known.untilMs) return known.freeBytes;
    const capacity = await callTarget(`measuring ${target.location}`, wait, async (signal) =>
      target.capacity?.({ signal }),
    );
    // Some file systems report no size at all.
    const freeBytes = capacity?.totalBytes ? capacity.freeBytes : undefined;
    this.space.set(id, { untilMs: nowMs + MEMORY_MS, freeBytes });
    return freeBytes;
  }
}
