import { rmSync, statSync, truncateSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { repairBlockGroup, verifyBlockGroup } from '../../lib/compat/hdfs/index.js';
import { seededBytes, sha256 } from '../support/bytes.js';
import { editFile, flipBit, snapshot } from '../support/groups.js';
import { seededRandom } from '../support/random.js';
import { cat, copyGroup, VECTORS } from './groups.js';

const anywhere = (random) => (bytes) => {
  bytes[random.int(0, bytes.length - 1)] ^= 1 << random.int(0, 7);
};
const cutOff = (random) => (bytes) => bytes.subarray(0, random.int(0, bytes.length - 1));

const HARMS = {
  lost: (group, i) => group.remove(i),
  blockLost: (group, i) => rmSync(group.block(i)),
  metaLost: (group, i) => rmSync(group.meta(i)),
  flipped: (group, i, random) => editFile(group.block(i), anywhere(random)),
  lastByteFlipped: (group, i) => flipBit(group.block(i), -1),
  garbage: (group, i) => editFile(group.block(i), (bytes) => seededBytes(i, bytes.length)),
  cutOff: (group, i, random) => editFile(group.block(i), cutOff(random)),
  overlong: (group, i, random) =>
    editFile(group.block(i), (bytes) => Buffer.concat([bytes, Buffer.alloc(random.int(1, 2000))])),
  metaFlipped: (group, i, random) => editFile(group.meta(i), anywhere(random)),
  headerFlipped: (group, i, random) => flipBit(group.meta(i), random.int(0, 6)),
  metaCutOff: (group, i, random) => editFile(group.meta(i), cutOff(random)),
  wiped(group, i) {
    for (const path of [group.block(i), group.meta(i)]) editFile(path, (bytes) => bytes.fill(0));
  },
  flippedWithoutMeta(group, i, random) {
    editFile(group.block(i), anywhere(random));
    rmSync(group.meta(i));
  },
};

describe.each(VECTORS)('$dir', ({ dir, policy, length, sha256: digest }) => {
  test('is healthy, and gives its bytes without a length', async () => {
    const group = copyGroup(dir);
    const result = await cat(group);
    expect(result).toMatchObject({ status: 'healthy', length, ignored: [] });
    expect(sha256(result.bytes)).toBe(digest);
    expect(await repairBlockGroup(group.directory, { policy })).toMatchObject({ blocksRebuilt: 0, written: [] });
  });

  test("survives harm to up to m blocks, and is rebuilt as Hadoop's files", { timeout: 120_000 }, async () => {
    for (let seed = 0; seed < 20; seed++) {
      const random = seededRandom(`${dir}/${seed}`);
      const group = copyGroup(dir);
      const victims = random.shuffle(group.indexes).slice(0, seed % 3 ? group.parityBlocks : 1);
      const harms = victims.map(() => (seed < 4 ? 'lost' : random.pick(Object.keys(HARMS))));
      victims.forEach((index, i) => void HARMS[harms[i]](group, index, random));
      const story = `seed ${seed}: blocks ${victims} ${harms}`;

      const options = { policy, length: undefined };
      const report = await verifyBlockGroup(group.directory, options).catch((error) => {
        expect(error, story).toMatchObject({ code: 'ERR_AMBIGUOUS', details: { argument: 'length' } });
        options.length = length;
        return verifyBlockGroup(group.directory, options);
      });
      const faulty = report.blocks.filter(({ status }) => status === 'damaged' || status === 'missing');
      expect(new Set(faulty.map(({ index }) => index)), story).toEqual(new Set(victims));
      expect(sha256((await cat(group, options)).bytes), story).toBe(digest);
      const { movedAside } = await repairBlockGroup(group.directory, options);
      for (const { to } of movedAside) rmSync(to);
      expect(snapshot(group.directory), story).toEqual(snapshot(group.original));
    }
  });

  test('survives any block being cut off along with its meta file, given the length', async () => {
    const group = copyGroup(dir);
    for (const index of group.indexes) {
      const chunks = Math.ceil(statSync(group.block(index)).size / 512) - 1;
      truncateSync(group.block(index), chunks * 512);
      truncateSync(group.meta(index), 7 + chunks * 4);
      const { movedAside, blocksRebuilt } = await repairBlockGroup(group.directory, { policy, length });
      for (const { to } of movedAside) rmSync(to);
      expect(blocksRebuilt).toBe(1);
      expect(snapshot(group.directory), `block ${index}`).toEqual(snapshot(group.original));
    }
  }, 60_000);

  test('is beyond repair with one more loss, and is left alone', async () => {
    const group = copyGroup(dir);
    for (const index of group.indexes.slice(0, group.parityBlocks + 1)) rmSync(group.block(index));
    const before = snapshot(group.directory);
    await expect(cat(group, { length })).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
    await expect(repairBlockGroup(group.directory, { policy, length })).rejects.toMatchObject({
      code: 'ERR_UNRECOVERABLE',
    });
    expect(snapshot(group.directory)).toEqual(before);
  });
});
