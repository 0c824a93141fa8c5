import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { decodeBlockGroup } from '../../lib/compat/hdfs/index.js';
import { DEFAULT_CHECKSUMMING, formatChecksums, formatHeader } from '../../lib/compat/hdfs/meta.js';
import { loadVectors, seededBytes } from '../support/bytes.js';
import { scratchDirectory } from '../support/files.js';

export const VECTORS = loadVectors('hadoop/block-groups.json');

/** A scratch copy of one of Hadoop's groups. */
export function copyGroup(name, directory = scratchDirectory()) {
  const vector = VECTORS.find(({ dir }) => dir.endsWith(name));
  const original = join(__dirname, '../vectors/hadoop', vector.dir);
  mkdirSync(directory, { recursive: true });
  cpSync(original, directory, { recursive: true });
  const metas = readdirSync(original).filter((file) => file.endsWith('.meta'));
  const ids = metas.map((file) => BigInt(file.split('_')[1]));
  const generation = Number.parseInt(metas[0].split('_')[2], 10);
  const block = (index, folder = '') => join(directory, folder, `blk_${(ids[0] & ~15n) + BigInt(index)}`);
  const meta = (index, folder = '', stamp = generation) => `${block(index, folder)}_${stamp}.meta`;
  return {
    ...vector,
    original,
    directory,
    generation,
    block,
    meta,
    bytes: seededBytes(vector.label, vector.length),
    parityBlocks: Number(vector.policy.split('-').at(-2)),
    indexes: ids.map((id) => Number(id & 15n)),
    remove(...indexes) {
      for (const index of indexes) for (const path of [block(index), meta(index)]) rmSync(path);
    },
    /** Copies a block and its meta file to a folder, perhaps as another block or generation. */
    copy(index, folder, { as = index, stamp = generation } = {}) {
      cpSync(block(index), block(as, folder));
      cpSync(meta(index), meta(as, folder, stamp));
    },
    dropChecksums() {
      for (const file of metas) writeFileSync(join(directory, file), Buffer.from('00010000000200', 'hex'));
    },
  };
}

/** An XOR group of between one and two cells. */
export function xorGroup(bytes) {
  const directory = scratchDirectory();
  const [first, second] = [bytes.subarray(0, 1024), bytes.subarray(1024)];
  [first, second, first.map((byte, i) => byte ^ second[i])].forEach((block, index) => {
    const path = join(directory, `blk_${index - 16}`);
    const meta = [formatHeader(DEFAULT_CHECKSUMMING), formatChecksums(DEFAULT_CHECKSUMMING, block)];
    writeFileSync(path, block);
    writeFileSync(`${path}_1.meta`, Buffer.concat(meta));
  });
  return { directory, policy: 'XOR-2-1-1k', bytes };
}

export async function cat({ directory, policy }, options = {}) {
  const stream = new PassThrough();
  const collected = buffer(stream);
  collected.catch(() => {});
  const report = await decodeBlockGroup(directory, stream, { policy, ...options });
  return { ...report, bytes: await collected };
}
