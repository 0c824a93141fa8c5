import { checkInteger } from '../base/arguments.js';
import { checkWaitOptions, type WaitOptions } from '../base/clock.js';
import { invalidArgument, type ShardsmithError } from '../base/errors.js';
import { type CoderOptions, resolveCode } from '../coder/index.js';
import { roundUp, stripeCapacity } from '../format/layout.js';
import { describeGroup } from '../stripe/group.js';
import type { TargetOptions } from '../targets/open.js';
import type { Target } from '../targets/target.js';
import { STORAGE_TYPES, type StorageType } from './catalog/schema.js';

const DEFAULT_SHARD_BYTES = 128 * 1024 * 1024;

/** The store's times. Those given to `createStore` are kept in the catalog; `openStore` overrides them for itself. */
export interface Limits {
  /** A lease that has not been renewed for this long yields to the next writer. Default: 60,000. */
  leaseSoftMs: number;
  /** After this long the store recovers it unasked. Default: 20 minutes. */
  leaseHardMs: number;
  /** A job or recovery whose worker is silent for this long passes to another. Default: 15,000. */
  claimMs: number;
  /** How often background work starts. Default: 3,000. */
  heartbeatMs: number;
  /** A target that is silent for this long has its shards rebuilt elsewhere. Default: 10 minutes. */
  targetGraceMs: number;
  /** How long replaced and deleted data stays, for the readers that have it open. Default: 15 minutes. */
  deleteGraceMs: number;
}

export const DEFAULT_LIMITS: Limits = {
  leaseSoftMs: 60_000,
  leaseHardMs: 20 * 60_000,
  claimMs: 15_000,
  heartbeatMs: 3000,
  targetGraceMs: 10 * 60_000,
  deleteGraceMs: 15 * 60_000,
};

/** How an object is coded and where it goes. What is left out comes from the store. */
export interface PolicyOptions {
  /** A spec such as `rs-10-4`, or an HDFS policy name. Default: `rs-6-3`. */
  code?: string;
  /** Default: 1 MiB. */
  cellBytes?: number;
  /** The most bytes of an object in one group, rounded up to whole stripes. Default: 128 MiB a data shard. */
  groupBytes?: number;
  /** Use only targets of this type. Default: all but `archive`. */
  storageType?: StorageType;
}

export type Policy = PolicyOptions & Required<Omit<PolicyOptions, 'storageType'>>;

/** What a store is created with. The catalog keeps it, and so does every target. */
export interface Settings {
  id: string;
  policy: PolicyOptions;
  limits: Limits;
}

/** Settings of one process's use of a store. */
export interface StoreOptions extends Partial<Limits>, WaitOptions, CoderOptions {
  /**
   * What this process does unasked while the store is open. `cleanup`, the default, recovers leases past their hard
   * limit and deletes dead groups. `heal` also watches the targets and repairs groups, as a storage node does.
   */
  background?: 'none' | 'cleanup' | 'heal';
  /** Hears of failures in the background, which are all tried again. */
  onError?: (error: ShardsmithError) => void;
  /** Secrets and other settings for targets that are URLs. The catalog never holds them. */
  targetOptions?: TargetOptions;
  /** Gives the Target for a location, or undefined to leave it to the built-in kinds. */
  openTarget?: (location: string) => Target | undefined;
}

export function checkChoice<T extends string>(argument: string, value: unknown, choices: readonly T[]): T {
  const choice = choices.find((candidate) => candidate === String(value).toLowerCase());
  if (choice) return choice;
  throw invalidArgument(argument, `one of ${choices.join(', ')}`, value);
}

export function checkBackground({ background = 'cleanup' }: StoreOptions) {
  return checkChoice('background', background, ['none', 'cleanup', 'heal']);
}

export function resolveLimits(defaults: Limits, options: StoreOptions): Limits {
  checkWaitOptions(options);
  const limits = { ...DEFAULT_LIMITS, ...defaults };
  for (const name of Object.keys(DEFAULT_LIMITS) as (keyof Limits)[]) {
    limits[name] = checkInteger(name, options[name] ?? limits[name], name.endsWith('GraceMs') ? 0 : 1, 2 ** 40);
  }
  // The limit that was given moves the other one out of its way.
  if (options.leaseSoftMs === undefined) limits.leaseSoftMs = Math.min(limits.leaseSoftMs, limits.leaseHardMs);
  if (options.leaseHardMs === undefined) limits.leaseHardMs = Math.max(limits.leaseSoftMs, limits.leaseHardMs);
  checkInteger('leaseHardMs', limits.leaseHardMs, limits.leaseSoftMs);
  return limits;
}

export function resolvePolicy(defaults: PolicyOptions, options: PolicyOptions = {}): Policy {
  // A policy name such as RS-6-3-64k brings its own cell size.
  const namedCellBytes = options.code === undefined ? undefined : resolveCode(options.code).cellBytes;
  const layout = describeGroup({
    code: options.code ?? defaults.code,
    cellBytes: options.cellBytes ?? namedCellBytes ?? defaults.cellBytes,
  });
  const groupBytes = options.groupBytes ?? defaults.groupBytes ?? layout.dataShards * DEFAULT_SHARD_BYTES;
  const type = options.storageType ?? defaults.storageType;
  return {
    code: layout.code,
    cellBytes: layout.cellBytes,
    groupBytes: roundUp(checkInteger('groupBytes', groupBytes, 1, 2 ** 48), stripeCapacity(layout)),
    storageType: type === undefined ? undefined : checkChoice('storageType', type, STORAGE_TYPES),
  };
}
