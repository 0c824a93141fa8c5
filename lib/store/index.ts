export type { CallOptions } from '../base/clock.js';
export { type ErrorCode, ShardsmithError } from '../base/errors.js';
export type { InputSource } from '../files/input.js';
export type { OutputSink } from '../files/output.js';
export type { RangeOptions } from '../stripe/striped-reader.js';
export type { StorageType } from './catalog/schema.js';
export type { ObjectInfo } from './objects/info.js';
export type { ObjectReader } from './objects/reader.js';
export type { ObjectWriter } from './objects/writer.js';
export { type CreateStoreOptions, createStore, openStore } from './open.js';
export type { Limits, PolicyOptions, StoreOptions } from './options.js';
export { type SalvageOptions, type SalvageResult, salvageStore } from './salvage.js';
export type {
  AppendOptions,
  GetFileOptions,
  ListOptions,
  ObjectPage,
  PutOptions,
  Store,
  WriteOptions,
} from './store.js';
export type { Condition } from './targets/identity.js';
export type { TargetInfo, TargetSpec } from './targets/membership.js';
export type { CleanUpResult } from './upkeep/clean-up.js';
export type { CleanUpOptions } from './upkeep/collect.js';
export type { HealOptions, HealResult } from './upkeep/heal.js';
export type { GroupProblem } from './upkeep/repair.js';
export type { ScrubOptions, ScrubResult } from './upkeep/scrub.js';
export type { StoreStatus, TargetStatus, Tolerance } from './upkeep/status.js';
