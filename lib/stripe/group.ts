import { randomBytes } from 'node:crypto';
import { checkBytes, checkInteger } from '../base/arguments.js';
import { invalidArgument, ShardsmithError } from '../base/errors.js';
import {
  type Code,
  type CoderOptions,
  DEFAULT_CODE,
  getUnitCoder,
  resolveCode,
  type UnitCoder,
} from '../coder/index.js';
import { GROUP_ID_BYTES, type GroupDescription, MAX_LABEL_BYTES } from '../format/header.js';
import { DEFAULT_CELL_BYTES, MAX_SPAN_BYTES, MAX_SPANS_PER_CELL, MAX_STRIPE_BYTES, roundUp } from '../format/layout.js';
import { crc32c } from '../native/index.js';

/** What decides the bytes of a new group's shards. */
export interface GroupOptions {
  /** A spec such as `rs-10-4`, or an HDFS policy name. Default: `rs-6-3`. */
  code?: string;
  /** Default: the policy's, or 1 MiB. At most 64 MiB, and 1 GiB for all the cells of a stripe. */
  cellBytes?: number;
  /** The bytes under one checksum. Default and most: 64 KiB. At most 1,024 to a cell. */
  spanBytes?: number;
  /** Up to 4,096 bytes of your own, kept in every shard. */
  label?: Uint8Array;
}

/** Describes a new group, with a fresh id. */
export function describeGroup(options: GroupOptions): GroupDescription {
  const { code, cellBytes: policyCellBytes } = resolveCode(options.code ?? DEFAULT_CODE);
  const { dataShards, totalShards, parts } = code;
  const spanBytes = checkInteger('spanBytes', options.spanBytes ?? MAX_SPAN_BYTES, 1, MAX_SPAN_BYTES);
  const largestCell = Math.min(spanBytes * MAX_SPANS_PER_CELL, MAX_STRIPE_BYTES / totalShards);
  const cellBytes = checkInteger(
    `the cell size of ${code.name}, in bytes,`,
    options.cellBytes ?? policyCellBytes ?? Math.min(DEFAULT_CELL_BYTES, Math.floor(largestCell / parts) * parts),
    1,
    Math.floor(largestCell / parts) * parts,
  );
  const label = checkBytes('label', options.label ?? new Uint8Array());
  if (label.length > MAX_LABEL_BYTES) throw invalidArgument('label.length', `at most ${MAX_LABEL_BYTES}`, label.length);
  return {
    id: randomBytes(GROUP_ID_BYTES).toString('hex'),
    code: code.name,
    matrixChecksum: crc32c(code.parityRows),
    dataShards,
    totalShards,
    parts,
    cellBytes: roundUp(cellBytes, parts),
    spanBytes,
    label: Buffer.from(label),
  };
}

function codeOf(group: GroupDescription): Code {
  try {
    return resolveCode(group.code).code;
  } catch (cause) {
    const message = `the shards use the code ${group.code}, which is not known here: call registerCode first`;
    throw new ShardsmithError('ERR_INVALID_ARGUMENT', message, { code: group.code }, { cause });
  }
}

/** The coder that wrote this group. */
export function coderOf(group: GroupDescription, { backend, threads }: CoderOptions = {}): UnitCoder {
  const code = codeOf(group);
  const isSame =
    code.dataShards === group.dataShards &&
    code.totalShards === group.totalShards &&
    code.parts === group.parts &&
    crc32c(code.parityRows) === group.matrixChecksum;
  if (isSame) return getUnitCoder(code, { backend, threads });
  const message = `the shards were written with another matrix than the one that is named ${group.code} here`;
  throw new ShardsmithError('ERR_INVALID_ARGUMENT', message, { code: group.code });
}

/** Whether these shards would still give all the data after the loss of any one of them. */
export function survivesOneMoreLoss(coder: UnitCoder, shards: readonly number[]): boolean {
  return shards.length > 0 && shards.every((lost) => coder.canDecode(shards.filter((shard) => shard !== lost)));
}
