import { copyFileSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { decodeFile, encodeFile, repairFile, verifyFile } from '../../lib/index.js';
import { modelCrc } from '../native/model.js';
import { systemError } from '../support/faulty-target.js';
import { editFile, encodedFile, flipBit, shardIn, snapshot, writeGroup } from '../support/groups.js';
import { seededRandom } from '../support/random.js';

const SMALL = { cellBytes: 10_000, spanBytes: 4096 };

async function healthySet(options) {
  const file = await encodedFile(300_001, { ...SMALL, ...options });
  return { ...file, healthy: snapshot(file.directory) };
}

test.each(['rs-6-3', 'hhxor-6-3', 'lrc-6-2-2', 'rs-legacy-6-3', 'rs-vandermonde-6-3'])(
  '%s: one run mends a missing, a corrupt and a cut shard, byte for byte',
  async (code) => {
    const { directory, paths, healthy } = await healthySet({ code });
    rmSync(paths[0]);
    flipBit(paths[1], 15_000);
    truncateSync(paths[8], 20_000);
    expect(await repairFile(directory)).toMatchObject({ shardsRebuilt: 3, rebuilt: [0, 1, 8] });
    expect(snapshot(directory)).toEqual(healthy);
    expect(await repairFile(directory)).toMatchObject({ shardsRebuilt: 0, bytesWritten: 0 });
  },
);

test('random harm to names and bytes is mended, or refused with nothing changed', async () => {
  const random = seededRandom('harm');
  const outcomes = new Set();
  for (let round = 0; round < 60; round++) {
    const { directory, paths, healthy } = await healthySet();
    const originals = paths.map((path) => readFileSync(path));
    const harms = [
      (path) => rmSync(path),
      (path) => flipBit(path, random.pick([3, -3, random.int(0, 50_000)])),
      (path) => truncateSync(path, random.int(0, 50_000)),
      (path) => writeFileSync(path, random.pick(originals)),
      (path) => editFile(path, (bytes) => void random.pick(originals).copy(bytes, 0, 0, random.int(0, 50_000))),
    ];
    for (const path of random.shuffle(paths).slice(0, random.int(1, 7))) random.pick(harms)(path);
    const [harmed, { status }] = [snapshot(directory), await verifyFile(directory)];
    outcomes.add(status);
    if (status === 'unrecoverable') {
      await expect(repairFile(directory)).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
      expect(snapshot(directory), `round ${round}`).toEqual(harmed);
    } else {
      await repairFile(directory);
      expect(Object.values(snapshot(directory)), `round ${round}`).toEqual(
        expect.arrayContaining(Object.values(healthy)),
      );
      expect((await verifyFile(directory)).status, `round ${round}`).toBe('healthy');
    }
  }
  expect([...outcomes]).toEqual(expect.arrayContaining(['damaged', 'unrecoverable']));
});

test('a copy of another shard counts as missing, and a misnamed shard gets its name back', async () => {
  const { directory, paths, healthy } = await healthySet();
  copyFileSync(paths[2], paths[3]);
  renameSync(paths[5], paths[7]);
  expect((await repairFile(directory)).rebuilt).toEqual([3, 7]);
  expect(snapshot(directory)).toEqual(healthy);
});

test('six shards are enough, and five change nothing', async () => {
  for (const missing of [false, true]) {
    const { directory, paths, healthy } = await healthySet();
    for (const shard of [0, 3, 7]) rmSync(paths[shard]);
    await repairFile(directory, { missing });
    expect(snapshot(directory)).toEqual(healthy);
    for (const shard of [0, 3, 7, 8]) rmSync(paths[shard]);
    const before = snapshot(directory);
    await expect(repairFile(directory, { missing })).rejects.toMatchObject({
      code: 'ERR_UNRECOVERABLE',
      details: { missing: [0, 3, 7, 8] },
    });
    expect(snapshot(directory)).toEqual(before);
  }
});

test('`missing` reads only what the plan names', async () => {
  const { directory, paths, healthy } = await healthySet({ code: 'lrc-6-2-2' });
  rmSync(paths[4]);
  const { bytesRead, bytesWritten } = await repairFile(directory, { missing: true, hedge: false });
  expect(bytesRead / bytesWritten).toBeLessThan(3.1);
  expect(snapshot(directory)).toEqual(healthy);
});

test("another group's shard is moved aside, and other sets are not touched", async () => {
  const [{ directory, paths, input }, other] = [await healthySet(), await healthySet({ seed: 'other' })];
  await encodeFile(input, directory, { name: 'neighbour' });
  const healthy = snapshot(directory);
  copyFileSync(other.paths[4], paths[4]);
  await expect(repairFile(directory)).rejects.toMatchObject({ code: 'ERR_AMBIGUOUS' });
  const { movedAside } = await repairFile(paths.filter((_, shard) => shard !== 4 && shard !== 5));
  expect(snapshot(directory)).toEqual({ ...healthy, [movedAside[0].to]: other.healthy['file.bin.04.shard'] });
  expect((await repairFile(directory, { name: 'file.bin' })).shardsRebuilt).toBe(0);
});

test('a span that was changed along with its checksum is caught by the digests, and mended', async () => {
  const { directory, paths, output, healthy } = await healthySet();
  editFile(paths[1], (bytes) => {
    const start = bytes.readUInt16LE(10);
    const span = bytes.subarray(start, start + 4096);
    const mask = bytes.readUInt32LE(start + 4096) ^ modelCrc(span);
    bytes.writeInt32LE(mask ^ modelCrc(span.fill(1)), start + 4096);
  });
  await expect(decodeFile(directory, output)).rejects.toMatchObject({ code: 'ERR_CORRUPT' });
  expect((await repairFile(directory)).rebuilt).toEqual([1]);
  expect(snapshot(directory)).toEqual(healthy);
});

test('shards of a lost disk go to the new one', async () => {
  const { input, root } = await healthySet();
  const [a, b, c, fresh] = ['a', 'b', 'c', 'fresh'].map((name) => join(root, name));
  await encodeFile(input, [a, b, c]);
  const healthy = snapshot(b);
  rmSync(b, { recursive: true });
  await repairFile([a, b, c], { to: fresh });
  expect(snapshot(fresh)).toEqual(healthy);
  expect((await repairFile([a, c], { to: fresh })).shardsRebuilt).toBe(0);
});

test('a full disk fails the repair, the other shards finish, and a later run does the rest', async () => {
  const { targets } = await writeGroup(100_000, SMALL);
  const originals = targets.map((target) => Buffer.from(shardIn(target)));
  targets[2].shards.clear();
  shardIn(targets[4])[500] ^= 1;
  targets[4].on('write', () => Promise.reject(systemError('ENOSPC')));
  await expect(repairFile(targets)).rejects.toMatchObject({
    code: 'ERR_NO_SPACE',
    details: { result: { rebuilt: [2] } },
  });
  targets[4].on('none');
  expect((await repairFile(targets)).rebuilt).toEqual([4]);
  expect(targets.every((target, shard) => originals[shard].equals(shardIn(target)))).toBe(true);
});

test('two repairs at once lose nothing', async () => {
  for (let round = 0; round < 10; round++) {
    const { directory, paths, healthy } = await healthySet();
    rmSync(paths[0]);
    flipBit(paths[1], 15_000);
    await Promise.allSettled([repairFile(directory), repairFile(directory)]);
    await repairFile(directory);
    expect(readdirSync(directory)).toHaveLength(9);
    expect(snapshot(directory)).toEqual(healthy);
  }
});

test("a killed repair's leftovers go even if nothing is left to rebuild, but not those of a replacing write", async () => {
  const { directory, paths, healthy } = await healthySet();
  const [leftover, staged] = ['file.bin.00.shard.0123abcd.partial', 'file.bin.00.shard.1.staged.0123abcd.partial'];
  for (const name of [leftover, staged]) copyFileSync(paths[0], join(directory, name));
  expect((await repairFile(directory)).shardsRebuilt).toBe(0);
  expect(snapshot(directory)).toEqual({ ...healthy, [staged]: healthy['file.bin.00.shard'] });
});
