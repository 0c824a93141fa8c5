import { checkText } from '../../base/arguments.js';
import { invalidArgument, ShardsmithError } from '../../base/errors.js';
import { type CoderOptions, getUnitCoder, resolveCode, type UnitCoder } from '../../coder/index.js';
import { type Layout, MAX_SPAN_BYTES, MAX_STRIPE_BYTES } from '../../format/layout.js';
import { MOST_BLOCKS } from './find-blocks.js';

const HDFS_CODES = /^(rs|rs-legacy|xor)-\d/;

export interface Policy {
  name: string;
  coder: UnitCoder;
  layout: Layout;
}

export function resolvePolicy(spec: string, options: CoderOptions): Policy {
  const { code, cellBytes } = resolveCode(checkText('policy', spec));
  const { dataShards, totalShards } = code;
  if (!cellBytes || !HDFS_CODES.test(code.name)) {
    throw invalidArgument('policy', 'an RS, RS-LEGACY or XOR policy with its cell size, such as RS-6-3-1024k', spec);
  }
  if (totalShards > MOST_BLOCKS || cellBytes * totalShards > MAX_STRIPE_BYTES) {
    throw invalidArgument('policy', `one of at most ${MOST_BLOCKS} blocks, and 1 GiB in a stripe`, spec);
  }
  return {
    name: `${code.name.toUpperCase()}-${cellBytes / 1024}k`,
    coder: getUnitCoder(code, options),
    layout: { dataShards, totalShards, parts: 1, cellBytes, spanBytes: MAX_SPAN_BYTES, keepCellSize: true },
  };
}

export function contradiction({ name }: Policy, evidence: string): ShardsmithError {
  const message = `the files contradict the policy ${name}: ${evidence}`;
  return new ShardsmithError('ERR_INVALID_ARGUMENT', message, { argument: 'policy', value: name });
}
