export { allocShards } from './alloc.js';
export { isalVersion, listBackends, resolveBackend } from './backends.js';
export { crc32c, crc32cSpans } from './checksums.js';
export type { BufferNamer } from './faults.js';
export { type ApplyOptions, Matrix } from './matrix.js';
