import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { seededBytes } from '../support/bytes.js';
import { runCli } from '../support/cli.js';
import { scratchDirectory } from '../support/files.js';
import { corrupt, filesOfShard, newCatalogLocation, onEachDatabase, shardFiles } from '../support/stores.js';

const BYTES = seededBytes('cli', 300_000);

const store = (...args) => runCli(['store', ...args]);

async function report(exitCode, ...args) {
  const { code, stdout, stderr } = await store(...args, '--json');
  expect({ code, stderr }).toEqual({ code: exitCode, stderr: '' });
  return JSON.parse(stdout);
}

onEachDatabase((database) => {
  test('a store lives through damage, a dead disk and its replacement', async () => {
    const [root, location] = [scratchDirectory(), newCatalogLocation(database)];
    const disks = ['a', 'b,c', 'd é'].map((name) => join(root, name));
    const targets = disks.flatMap((disk, i) => ['--target', `${disk},domain=rack${i},type=SSD`]);
    expect(await report(0, 'init', location, ...targets, '--cell', '16k')).toMatchObject({ tolerance: { domains: 1 } });
    expect((await runCli(['store', 'put', location, 'a/b', '-'], { input: BYTES })).code).toBe(0);
    expect(await report(0, 'ls', location, 'a/')).toMatchObject({ objects: [{ key: 'a/b', length: BYTES.length }] });

    corrupt(filesOfShard(disks, 8)[0]);
    expect(await report(1, 'scrub', location)).toMatchObject({ damaged: [{ key: 'a/b' }] });
    expect(await report(0, 'heal', location)).toMatchObject({ shardsRebuilt: 1 });
    rmSync(disks[1], { recursive: true });
    expect((await store('status', location)).stdout).toMatch(/unreachable .*b,c .*domain rack1, ssd/);
    expect(
      (await store('get', location, 'a/b', '--out', '-', '--offset', '1k')).bytes.equals(BYTES.subarray(1024)),
    ).toBe(true);
    expect(await report(0, 'heal', location)).toMatchObject({
      shardsRebuilt: 3,
      targetsAway: [{ location: disks[1] }],
    });
    await report(0, 'target', 'replace', location, disks[1]);
    expect(await report(0, 'heal', location)).toMatchObject({ shardsRebuilt: 3 });

    for (const disk of disks.slice(1)) rmSync(disk, { recursive: true });
    expect((await store('get', location, 'a/b', '--out', join(root, 'out'))).code).toBe(3);
    expect(existsSync(join(root, 'out'))).toBe(false);
    await report(3, 'heal', location);
  });
});

test('put and rm free what is past its grace period', async () => {
  const location = newCatalogLocation('sqlite');
  const count = () => shardFiles(join(location, 'shards')).length;
  await report(0, 'init', location, '--delete-grace', '0');
  for (let i = 0; i < 3; i++) await runCli(['store', 'put', location, 'k', '-'], { input: BYTES });
  expect(count()).toBe(18);
  await report(0, 'rm', location, 'k');
  expect(count()).toBe(0);
});

test('a directory is all that a store needs, even when its catalog is deleted', async () => {
  const root = scratchDirectory();
  const [location, input, output] = ['store', 'in', 'out'].map((name) => join(root, name));
  const key = 'red\u001b[31m';
  writeFileSync(input, BYTES);
  await report(0, 'init', location);
  await report(0, 'put', location, key, input);
  expect((await store('ls', location)).stdout).toContain('red\\u001b[31m\n');
  for (const suffix of ['', '-wal', '-shm']) rmSync(join(location, `catalog.sqlite${suffix}`), { force: true });
  expect(await store('init', location)).toMatchObject({ code: 4, stderr: expect.stringContaining('salvage') });
  expect(await report(0, 'salvage', location)).toMatchObject({ objects: 1, gaps: [] });
  await report(0, 'get', location, key, '--out', output);
  expect(readFileSync(output).equals(BYTES)).toBe(true);
  expect((await store('get', location, key, '--out', output)).code).toBe(2);
  expect(await report(0, 'recover', location, key)).toEqual({ key, length: BYTES.length });
  await report(0, 'rm', location, key);
  expect(await store('rm', location, key)).toMatchObject({ code: 4, stderr: expect.stringContaining('ERR_NOT_FOUND') });
});
