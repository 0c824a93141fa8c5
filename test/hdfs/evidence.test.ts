import { appendFileSync, readFileSync, renameSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { decodeBlockGroup, repairBlockGroup, verifyBlockGroup } from '../../lib/compat/hdfs/index.js';
import { editFile, flipBit, snapshot } from '../support/groups.js';
import { cat, copyGroup, xorGroup } from './groups.js';

vi.mock('node:fs/promises', { spy: true });

const verify = ({ directory, policy }, options = {}) => verifyBlockGroup(directory, { policy, ...options });
const repair = ({ directory, policy }, options = {}) => repairBlockGroup(directory, { policy, ...options });
const failsWith = (work, code, words = '') =>
  expect(work).rejects.toMatchObject({ code, message: expect.stringContaining(words) });

async function restores(group, options = {}) {
  const result = await cat(group, options);
  expect(result.bytes.equals(group.bytes)).toBe(true);
  return result;
}

function swap(group, a, b) {
  group.copy(a, 'spare', { as: b });
  group.copy(b, '', { as: a });
  renameSync(group.block(b, 'spare'), group.block(b));
  renameSync(group.meta(b, 'spare'), group.meta(b));
  rmSync(join(group.directory, 'spare'), { recursive: true });
}

test('the text "false" neither overwrites a file nor accepts unchecked blocks', async () => {
  const group = xorGroup(Buffer.alloc(1500, 1));
  const output = join(group.directory, 'precious');
  writeFileSync(output, 'keep');
  const decoded = decodeBlockGroup(group.directory, output, { policy: group.policy, force: 'false' });
  await failsWith(decoded, 'ERR_INVALID_ARGUMENT', 'force');
  expect(readFileSync(output, 'utf8')).toBe('keep');
  await failsWith(verify(group, { acceptUnchecked: 'false' }), 'ERR_INVALID_ARGUMENT', 'acceptUnchecked');
});

describe('the length', () => {
  test('is asked for when the block that ends the group is gone, and checked when given', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.remove(2);
    await failsWith(cat(group), 'ERR_AMBIGUOUS', 'from 81920 to 86016 bytes');
    await failsWith(cat(group, { length: 90_000 }), 'ERR_INVALID_ARGUMENT', 'contradict');
    await failsWith(cat(group, { length: group.length - 1 }), 'ERR_CORRUPT', 'contradict');
    expect((await restores(group, { length: group.length })).unconfirmed).toEqual(['length']);
  });

  test('comes from the meta file of a lost block', async () => {
    const group = copyGroup('rs-6-3-ragged');
    rmSync(group.block(2));
    expect((await restores(group)).unconfirmed).toEqual([]);
    await failsWith(cat(group, { length: group.length + 1 }), 'ERR_INVALID_ARGUMENT', 'contradict');
  });

  test('does not come from a block that was cut off along with its meta file', async () => {
    const group = copyGroup('rs-6-3-ragged');
    truncateSync(group.block(0), 1024);
    truncateSync(group.meta(0), 7 + 2 * 4);
    await restores(group);
    await repair(group);
    expect(snapshot(group.directory)).toEqual(snapshot(group.original));
  });

  test('is hinted at when such a block ends the group', async () => {
    const group = copyGroup('rs-3-2-whole-stripes');
    truncateSync(group.block(2), 15 * 512);
    truncateSync(group.meta(2), 7 + 15 * 4);
    await failsWith(cat(group), 'ERR_CORRUPT', 'give the true --length');
    await restores(group, { length: group.length });
  });

  test('cannot stretch a whole group that ends between two chunks', async () => {
    const group = copyGroup('rs-3-2-whole-stripes');
    await failsWith(cat(group, { length: group.length + 1 }), 'ERR_INVALID_ARGUMENT', 'it is 24576 bytes');
    const short = xorGroup(Buffer.concat([Buffer.alloc(1024, 1), Buffer.alloc(512, 2)]));
    await restores(short);
    await failsWith(cat(short, { length: 1537 }), 'ERR_INVALID_ARGUMENT', 'it is 1536 bytes');
  });

  test('is asked for when the block without checksums that it came from proves short', async () => {
    const group = copyGroup('rs-3-2-whole-stripes');
    group.remove(0);
    rmSync(group.meta(2));
    truncateSync(group.block(2), 7369);
    await failsWith(cat(group), 'ERR_AMBIGUOUS', '--length');
    await restores(group, { length: group.length });
  });

  test('does not come from a block without checksums that ends in zeros', async () => {
    const group = copyGroup('rs-6-3-ragged');
    rmSync(group.meta(2));
    await restores(group);
    appendFileSync(group.block(2), Buffer.alloc(100));
    await failsWith(cat(group), 'ERR_AMBIGUOUS', '--length');
    await restores(group, { length: group.length });
  });
});

describe('the policy', () => {
  test.each(['RS-6-3-1024k', 'RS-6-3-2k', 'RS-3-2-4k', 'RS-10-4-4k', 'RS-LEGACY-6-3-4k'])(
    '%s is contradicted by an RS-6-3-4k group',
    async (policy) => {
      const group = { ...copyGroup('rs-6-3-ragged'), policy };
      for (const command of [cat, verify, repair]) await expect(command(group)).rejects.toThrow('contradict');
      expect(snapshot(group.directory)).toEqual(snapshot(group.original));
    },
  );

  test.each(['rs-6-3', 'lrc-6-2-2-4k', 'hhxor-6-3-4k', 'RS-14-3-4k', undefined])('%s is refused', (policy) =>
    failsWith(cat({ ...copyGroup('rs-6-3-ragged'), policy }), 'ERR_INVALID_ARGUMENT', 'policy must be'),
  );

  test('one spare block exposes a wrong codec, and with none the doubt is reported', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.remove(0, 1);
    await failsWith(cat(group, { policy: 'RS-LEGACY-6-3-4k' }), 'ERR_CORRUPT', 'contradict');
    expect((await restores(group, { policy: ' rs-6-3-4K' })).unconfirmed).toEqual([]);
    group.remove(7);
    expect((await restores(group)).unconfirmed).toEqual(['codec']);
  });

  test('whole stripes cannot confirm the cell size', async () => {
    expect((await verify(copyGroup('rs-3-2-whole-stripes'))).unconfirmed).toEqual(['cellSize']);
  });

  test('a repair under a wrong codec that nothing exposes keeps the old files', async () => {
    const group = copyGroup('rs-6-3-ragged');
    const meta = readFileSync(group.meta(0));
    group.remove(6, 7);
    rmSync(group.block(0));
    const { movedAside, unconfirmed } = await repair(group, { policy: 'RS-LEGACY-6-3-4k' });
    expect(unconfirmed).toContain('codec');
    expect(movedAside.map(({ to }) => readFileSync(to))).toEqual([meta]);
  });
});

describe('blocks that pass their checksums but do not belong', () => {
  test('a foreign one is found and rebuilt', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.copy(4, '', { as: 3 });
    const { blocks } = await restores(group);
    expect(blocks.filter(({ status }) => status === 'damaged').map(({ index }) => index)).toEqual([3]);
    expect((await repair(group)).movedAside).toHaveLength(2);
    expect(snapshot(group.directory)).toMatchObject(snapshot(group.original));
  });

  test('two that are swapped are not taken for a fault in a third', async () => {
    const group = copyGroup('rs-6-3-ragged');
    swap(group, 3, 4);
    await failsWith(cat(group), 'ERR_CORRUPT', 'swapped');
    group.remove(8);
    await failsWith(cat(group), 'ERR_CORRUPT', 'swapped');
  });

  test('a stale block is ignored, and kept by repair', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.remove(3);
    group.copy(4, '', { as: 3, stamp: 999 });
    expect((await restores(group)).ignored).toEqual([{ path: group.block(3), reason: 'stale' }]);
    const { movedAside } = await repair(group);
    expect(movedAside.map(({ to }) => readFileSync(to))).toEqual([
      readFileSync(group.block(4)),
      readFileSync(group.meta(4)),
    ]);
    expect(snapshot(group.directory)).toMatchObject(snapshot(group.original));
  });

  test('of several copies, the right one is used', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.copy(1, 'a');
    flipBit(group.block(1, 'a'), 5);
    group.copy(4, 'a', { as: 3 });
    group.copy(4, 'rbw', { as: 5 });
    const { status, ignored } = await restores(group);
    expect(status).toBe('healthy');
    expect(ignored).toEqual([
      { path: group.block(5, 'rbw'), reason: 'unfinished' },
      { path: group.block(3, 'a'), reason: 'inconsistent' },
      { path: group.block(1, 'a'), reason: 'duplicate' },
    ]);
    group.remove(6, 7, 8);
    await failsWith(cat(group), 'ERR_UNRECOVERABLE', 'copies that differ');
  });
});

describe('copies of a block', () => {
  test("make up for each other's damage", async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.remove(6, 7, 8);
    group.copy(1, 'a');
    flipBit(group.block(1), 5);
    flipBit(group.block(1, 'a'), 9000);
    expect((await restores(group)).blocks[1].status).toBe('damaged');
    await repair(group);
    expect((await restores(group)).status).toBe('healthy');
  });

  test('are disputed even if only the foreign one is intact', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.remove(6, 7, 8);
    group.copy(4, 'a', { as: 3 });
    flipBit(group.block(3), 5);
    await failsWith(cat(group), 'ERR_UNRECOVERABLE', 'copies that differ');
  });
});

describe('repair keeps', () => {
  test('a block that could not be read, and says why', async () => {
    const group = copyGroup('rs-6-3-ragged');
    const real = await vi.importActual('node:fs/promises');
    onTestFinished(() => void vi.mocked(open).mockImplementation(real.open));
    vi.mocked(open).mockImplementation((path, ...rest) =>
      path === group.block(4) ? Promise.reject(new Error('EIO: i/o error')) : real.open(path, ...rest),
    );
    const { blocks, movedAside } = await repair(group);
    expect(blocks[4].faults).toEqual([expect.stringContaining('i/o error')]);
    expect(movedAside.map(({ from }) => from)).toEqual([group.block(4)]);
  });

  test('the tail of an overlong block', async () => {
    const group = copyGroup('rs-6-3-ragged');
    appendFileSync(group.block(4), 'tail');
    const { movedAside } = await repair(group);
    expect(movedAside.map(({ to }) => readFileSync(to, 'latin1').slice(-4))).toEqual(['tail']);
  });

  test('the old checksums of a block that nothing vouches for', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.remove(6, 7, 8);
    flipBit(group.meta(1), 0);
    const meta = readFileSync(group.meta(1));
    const { movedAside } = await repair(group, { acceptUnchecked: true });
    expect(movedAside.map(({ to }) => readFileSync(to))).toEqual([meta]);
  });
});

describe('blocks without checksums', () => {
  test('do not outvote one that has them', async () => {
    const group = copyGroup('rs-6-3-under-one-cell');
    for (const path of [6, 7, 8].flatMap((i) => [group.block(i), group.meta(i)]))
      editFile(path, (bytes) => bytes.fill(0));
    await restores(group);
  });

  test('are checked by parity, and rebuilt with the same header', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.dropChecksums();
    const before = snapshot(group.directory);
    expect(await restores(group)).toMatchObject({ status: 'healthy', unconfirmed: ['length'] });
    flipBit(group.block(1), 9000);
    await restores(group, { length: group.length });
    await repair(group, { length: group.length });
    expect(snapshot(group.directory)).toMatchObject(before);
  });

  test('are refused where no spare is left, unless accepted', async () => {
    const group = copyGroup('rs-6-3-ragged');
    group.remove(0, 4, 7);
    rmSync(group.meta(1));
    await failsWith(cat(group), 'ERR_UNRECOVERABLE', 'blocks 1 have no checksums');
    expect((await restores(group, { acceptUnchecked: true })).unconfirmed).toContain('content');
  });

  test('can be read when every meta file is gone, but not repaired', async () => {
    const group = copyGroup('rs-6-3-ragged');
    for (const index of group.indexes) rmSync(group.meta(index));
    await restores(group);
    await failsWith(repair(group), 'ERR_UNRECOVERABLE', 'generation');
  });
});

test('a tree of datanodes may hold other groups, replicated blocks and links', async () => {
  const group = copyGroup('rs-6-3-ragged');
  for (const index of group.indexes) {
    group.copy(index, `nœud ${index}/finalized/subdir0`);
    group.remove(index);
  }
  writeFileSync(join(group.directory, 'blk_1073741825'), 'replicated');
  symlinkSync(group.directory, join(group.directory, 'loop'));
  rmSync(join(group.directory, 'nœud 4'), { recursive: true });
  await restores(group);
  const other = copyGroup('xor-2-1', join(group.directory, 'other'));
  await failsWith(cat(group), 'ERR_AMBIGUOUS', 'blk_-9223372036854775792, blk_-9223372036804325792');
  const { written } = await repair(group, { group: 'blk_-9223372036854775790' });
  expect(written).toEqual([group.block(4), group.meta(4)]);
  await restores({ ...other, directory: group.directory }, { group: -9223372036804325791n });
  await failsWith(cat(group, { group: '-16' }), 'ERR_NOT_FOUND');
});

test('an aborted repair leaves the files as they were', async () => {
  const group = copyGroup('rs-6-3-ragged');
  group.remove(0);
  flipBit(group.block(1), 0);
  const before = snapshot(group.directory);
  const controller = new AbortController();
  let passes = 0;
  const onProgress = ({ bytes }) => bytes === 6 * 4096 && ++passes === 2 && controller.abort();
  await failsWith(repair(group, { signal: controller.signal, onProgress }), 'ERR_ABORTED');
  expect(snapshot(group.directory)).toEqual(before);
});
