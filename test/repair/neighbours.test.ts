import { copyFileSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DirectoryTarget, repairFile } from '../../lib/index.js';
import { encodedFile, flipBit, snapshot } from '../support/groups.js';

async function healthySet(length = 300_001) {
  const file = await encodedFile(length, { cellBytes: 10_000 });
  return { ...file, healthy: snapshot(file.directory) };
}

test('a shard is not rebuilt under the name of an unfinished file that a glob took in', async () => {
  const { directory, paths, healthy } = await healthySet();
  const partial = `${paths[3]}.0123abcd.partial`;
  writeFileSync(partial, readFileSync(paths[3]).subarray(0, 20_000));
  rmSync(paths[3]);
  await repairFile(paths.with(3, partial));
  expect(snapshot(directory)).toEqual(healthy);
});

test.each([
  ['a link among the locations', (directory, link) => repairFile([directory, link])],
  ['a link as the destination', (directory, link) => repairFile(directory, { to: link })],
])('a misnamed shard does not pass for its own spare copy through %s', async (_, repair) => {
  const { root, directory, paths, healthy } = await healthySet();
  symlinkSync(directory, join(root, 'link'));
  renameSync(paths[4], paths[3]);
  await repair(directory, join(root, 'link'));
  expect(snapshot(directory)).toEqual(healthy);
});

test('nor through two targets that are one place', async () => {
  const { directory, paths, healthy } = await healthySet();
  renameSync(paths[4], paths[3]);
  await repairFile([new DirectoryTarget(directory), new DirectoryTarget(directory)]);
  expect(Object.values(snapshot(directory)).sort()).toEqual(Object.values(healthy).sort());
});

test('`missing` keeps a second copy, since the first was not checked', async () => {
  const { directory, paths, healthy } = await healthySet();
  copyFileSync(paths[2], paths[3]);
  flipBit(paths[2], 15_000);
  const { movedAside } = await repairFile(directory, { missing: true });
  expect(snapshot(directory)[movedAside[0]?.to]).toBe(healthy['file.bin.02.shard']);
});

test('an archive that begins with a lost shard is not replaced by it', async () => {
  const { directory, paths, healthy } = await healthySet(3000);
  writeFileSync(join(directory, 'bundle.bin'), Buffer.concat([readFileSync(paths[8]), Buffer.alloc(5000, 'precious')]));
  const before = snapshot(directory);
  rmSync(paths[8]);
  await repairFile(directory);
  expect(snapshot(directory)).toEqual({ ...healthy, 'bundle.bin': before['bundle.bin'] });
});

test("a larger file that is no shard, under a shard's name, is moved aside", async () => {
  const { directory, paths } = await healthySet(3000);
  writeFileSync(paths[1], 'precious'.repeat(1000));
  const { movedAside } = await repairFile(directory);
  expect(readFileSync(join(directory, movedAside[0].to), 'utf8')).toBe('precious'.repeat(1000));
});

test('a link that leads nowhere does not stand in the way', async () => {
  const { root, directory, paths, healthy } = await healthySet();
  rmSync(paths[3]);
  symlinkSync(join(root, 'gone'), paths[3]);
  const { movedAside } = await repairFile(directory);
  rmSync(join(directory, movedAside[0].to));
  expect(snapshot(directory)).toEqual(healthy);
});
