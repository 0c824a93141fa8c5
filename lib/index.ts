export type { CallOptions, Clock, WaitOptions } from './base/clock.js';
export { type ErrorCode, ShardsmithError } from './base/errors.js';
export {
  allocShards,
  type ChecksumOptions,
  type CodeDefinition,
  type CodeDescription,
  Coder,
  type CoderOptions,
  createCoder,
  describeCode,
  type Hints,
  listBackends,
  type PlanOptions,
  type ReadPlan,
  registerCode,
  type ShardRead,
  type Shards,
  type ShardsWithGaps,
  type Survival,
} from './coder/index.js';
export { join, split } from './compat/split.js';
export { type BufferOptions, decodeBuffer, encodeBuffer } from './files/buffers.js';
export { type DecodeFileOptions, type DecodeResult, decodeFile } from './files/decode-file.js';
export { type EncodeFileOptions, encodeFile } from './files/encode-file.js';
export type { InputSource } from './files/input.js';
export type { LocationOptions, Locations, SearchOptions, Unreadable } from './files/locations.js';
export type { OutputOptions, OutputSink } from './files/output.js';
export { type RepairFileOptions, type RepairResult, repairFile } from './files/repair-file.js';
export { type ShardReport, type VerifyFileOptions, type VerifyResult, verifyFile } from './files/verify-file.js';
export type { PassOptions, Progress } from './repair/pacer.js';
export type { RebuildResult } from './repair/rebuild.js';
export { type ReconstructOptions, reconstruct } from './repair/reconstruct.js';
export type { GroupSummary } from './stripe/find-group.js';
export type { GroupOptions } from './stripe/group.js';
export { type OpenReaderOptions, openStripedReader } from './stripe/open-reader.js';
export type { WriteOptions, WriteResult } from './stripe/shard-set.js';
export type { ShardFailure } from './stripe/shard-upload.js';
export type { ReadStatistics } from './stripe/stripe-fetch.js';
export type { ReadOptions } from './stripe/stripe-fetcher.js';
export type { DamagedSpan } from './stripe/stripe-spans.js';
export { type ByteRange, type ChunkOptions, type RangeOptions, StripedReader } from './stripe/striped-reader.js';
export { createStripedWriter, StripedWriter } from './stripe/striped-writer.js';
export { TargetHealth } from './stripe/target-health.js';
export { DirectoryTarget } from './targets/directory.js';
export { MemoryTarget } from './targets/memory.js';
export { openTarget, type S3Credentials, type S3Options, type TargetOptions } from './targets/open.js';
export type {
  Capacity,
  CreateOptions,
  ListOptions,
  ShardHandle,
  Target,
  Upload,
  UploadMode,
} from './targets/target.js';
