export type { FindOptions, IgnoredBlock } from './find-blocks.js';
export type { BlockGroupOptions } from './open-group.js';
export { decodeBlockGroup, verifyBlockGroup } from './read.js';
export { type BlockGroupRepair, repairBlockGroup } from './repair.js';
export type { BlockGroupReport, BlockReport, Unconfirmed } from './report.js';
