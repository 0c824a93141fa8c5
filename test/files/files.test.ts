import {
  chmodSync,
  copyFileSync,
  createReadStream,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { writeAll } from '../../lib/base/disk.js';
import { decodeBuffer, decodeFile, encodeFile, verifyFile } from '../../lib/index.js';
import { editFile, encodedFile, flipBit, snapshot } from '../support/groups.js';

const SMALL = { cellBytes: 10_000, spanBytes: 4096 };

async function expectRestored({ directory, output, bytes }, shards = directory) {
  await decodeFile(shards, output, { force: true });
  expect(readFileSync(output).equals(bytes)).toBe(true);
}

test.each([0, 1, 5, 59_999, 60_000, 60_001])('%i bytes round-trip, and verify as healthy', async (length) => {
  const file = await encodedFile(length, SMALL);
  await expectRestored(file);
  expect((await verifyFile(file.directory)).status).toBe('healthy');
  expect((await decodeBuffer(file.paths.slice(3).map((path) => readFileSync(path)))).equals(file.bytes)).toBe(true);
});

describe('damage', () => {
  test('a bit flipped in every shard, each in another stripe, is placed exactly', async () => {
    const file = await encodedFile(600_000, SMALL);
    file.paths.forEach((path, shard) => void flipBit(path, 5000 + 10_012 * shard));
    await expectRestored(file);
    const report = await verifyFile(file.directory);
    expect(report.status).toBe('damaged');
    expect(report.shards.map(({ damage }) => damage)).toEqual(
      file.paths.map((_, i) => [{ offset: 10_000 * i + 4096, length: 4096, firstStripe: i, lastStripe: i }]),
    );
  });

  test.each([
    ['cut to nothing', (path) => truncateSync(path, 0)],
    ['cut to half', (path) => truncateSync(path, statSync(path).size >> 1)],
    ['cut by a byte', (path) => truncateSync(path, statSync(path).size - 1)],
    ['a byte longer', (path) => editFile(path, (bytes) => Buffer.concat([bytes, Buffer.of(10)]))],
    ['zeroed at the start', (path) => editFile(path, (bytes) => bytes.fill(0, 0, 4096))],
    ['zeroed in the middle', (path) => editFile(path, (bytes) => bytes.fill(0, 8192, 12_288))],
    ['missing', (path) => rmSync(path)],
  ])('a data or parity shard that is %s makes the set damaged', async (_, harm) => {
    for (const shard of [1, 8]) {
      const file = await encodedFile(200_000, SMALL);
      harm(file.paths[shard]);
      const { status, shards } = await verifyFile(file.directory);
      expect([status, shards.filter((report) => report.status !== 'healthy').map((report) => report.shard)]).toEqual([
        'damaged',
        [shard],
      ]);
      await expectRestored(file);
    }
  });

  test('the good spans of a shard count, even with both of its ends gone', async () => {
    const file = await encodedFile(600_000, SMALL);
    for (const shard of [0, 1]) rmSync(file.paths[shard]);
    truncateSync(file.paths[2], 50_000);
    flipBit(file.paths[2], 3);
    flipBit(file.paths[3], 25_000);
    await expectRestored(file);
  });

  test('swapped names and stale shards never mix in', async () => {
    const [file, older] = [await encodedFile(100_000, SMALL), await encodedFile(100_000, { ...SMALL, seed: 'older' })];
    renameSync(file.paths[0], join(file.directory, 'renamed é'));
    renameSync(file.paths[1], file.paths[0]);
    copyFileSync(older.paths[2], file.paths[2]);
    editFile(file.paths[3], (bytes) => void readFileSync(older.paths[3]).copy(bytes, 5000, 5000));
    writeFileSync(join(file.directory, 'notes.txt'), 'no shard');
    mkdirSync(join(file.directory, 'folder.00.shard'));
    await expectRestored(file);
  });

  test('beyond repair: no file is left, unless what is left is salvaged', async () => {
    const { directory, output, root, bytes, paths } = await encodedFile(180_000, SMALL);
    for (const shard of [1, 2, 6, 7]) flipBit(paths[shard], 11_000);
    await expect(decodeFile(directory, output)).rejects.toMatchObject({
      code: 'ERR_UNRECOVERABLE',
      details: { stripe: 1 },
    });
    expect(readdirSync(root).sort()).toEqual(['file.bin', 'shards']);
    const lost = [70_000, 80_000].map((offset) => ({ offset, length: 4096 }));
    expect(await verifyFile(directory)).toMatchObject({ status: 'unrecoverable', lost });
    expect(await decodeFile(directory, output, { salvage: true })).toMatchObject({ isComplete: false, lost });
    expect(readFileSync(output).equals(bytes.fill(0, 70_000, 74_096).fill(0, 80_000, 84_096))).toBe(true);
  });

  test('shards with no footer never decode to a shorter file, but their whole stripes can be salvaged', async () => {
    const { directory, output, bytes, paths } = await encodedFile(180_000, SMALL);
    for (const path of paths) truncateSync(path, 25_000);
    await expect(decodeFile(directory, output)).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
    expect(await decodeFile(directory, output, { salvage: true })).toMatchObject({
      isComplete: false,
      length: 120_000,
    });
    expect(readFileSync(output).equals(bytes.subarray(0, 120_000))).toBe(true);
  });
});

describe('inputs and outputs', () => {
  test('streams of all kinds go in, and a stream comes out', async () => {
    const { input, root, bytes } = await encodedFile(300_000);
    const reusing = async function* () {
      const reused = Buffer.alloc(1000);
      for (let at = 0; at < bytes.length; at += 1000) yield reused.fill(bytes.subarray(at, at + 1000));
    };
    for (const [name, source] of Object.entries({
      node: createReadStream(input),
      web: Readable.toWeb(createReadStream(input)),
      reusing: reusing(),
    })) {
      await encodeFile(source, root, { name, ...SMALL });
      const chunks = [];
      await decodeFile(root, new Writable({ write: (chunk, _, done) => done(void chunks.push(chunk)) }), { name });
      expect(Buffer.concat(chunks).equals(bytes), name).toBe(true);
    }
  });

  test('a failing, missing or unfit input leaves the old shards as they were', async () => {
    const { directory, root } = await encodedFile(100_000, SMALL);
    const before = snapshot(directory);
    const failing = async function* () {
      yield Buffer.alloc(500_000);
      throw new Error('input broke');
    };
    const inputs = { ERR_IO: failing(), ERR_NOT_FOUND: join(root, 'absent'), ERR_INVALID_ARGUMENT: root };
    for (const [code, input] of Object.entries(inputs)) {
      await expect(encodeFile(input, directory, { ...SMALL, name: 'file.bin', force: true })).rejects.toMatchObject({
        code,
      });
    }
    await expect(encodeFile(Readable.from(['text']), directory)).rejects.toMatchObject({
      code: 'ERR_INVALID_ARGUMENT',
    });
    expect(snapshot(directory)).toEqual(before);
  });

  test('an existing output needs force, and keeps its link and permissions', async () => {
    const file = await encodedFile(1000);
    const real = join(file.root, 'real');
    writeFileSync(real, 'precious', { mode: 0o600 });
    symlinkSync(real, file.output);
    await expect(decodeFile(file.directory, file.output)).rejects.toMatchObject({ code: 'ERR_EXISTS' });
    expect(readFileSync(real, 'utf8')).toBe('precious');
    await expectRestored(file);
    expect([lstatSync(file.output).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([true, 0o600]);
  });

  test('a private file gives private shards, and comes back private', async () => {
    const { input, directory, output, paths } = await encodedFile(1000);
    chmodSync(input, 0o600);
    await encodeFile(input, directory, { force: true });
    await decodeFile(directory, output);
    expect([...paths, output].map((path) => statSync(path).mode & 0o777)).toEqual(new Array(10).fill(0o600));
  });

  test('shards are dealt to several directories, but not to one under two names', async () => {
    const file = await encodedFile(100_000);
    const disks = ['a', 'b', 'c'].map((name) => join(file.root, name));
    expect(await encodeFile(file.input, disks)).toMatchObject({ survivesTargetLoss: true });
    expect(readdirSync(disks[1])).toEqual(['file.bin.01.shard', 'file.bin.04.shard', 'file.bin.07.shard']);
    rmSync(disks[0], { recursive: true });
    await expectRestored(file, disks);
    symlinkSync(disks[1], disks[0]);
    await expect(encodeFile(file.input, disks, { name: 'again' })).rejects.toThrow(/are the same target/);
  });

  test('a bad option makes no directory', async () => {
    const { input, root } = await encodedFile(1);
    await expect(encodeFile(input, join(root, 'new'), { code: 'rs-0-1' })).rejects.toMatchObject({
      code: 'ERR_INVALID_ARGUMENT',
    });
    expect(existsSync(join(root, 'new'))).toBe(false);
  });

  test('after a short write, the rest is written', async () => {
    const written = [];
    const file = { writev: async ([first]) => ({ bytesWritten: written.push(first[0]) && 1 }) };
    await writeAll(file, [Buffer.of(1, 2), Buffer.of(), Buffer.of(3)]);
    expect(written).toEqual([1, 2, 3]);
  });

  test.skipIf(process.platform !== 'linux')('1,000 outputs that close early leak no descriptor', async () => {
    const { directory } = await encodedFile(200_000, { ...SMALL, code: 'rs-2-1' });
    const descriptors = () => readdirSync('/dev/fd').length;
    const before = descriptors();
    for (let i = 0; i < 1000; i++) {
      const sink = new Writable({ write: () => sink.destroy() });
      await expect(decodeFile(directory, sink)).rejects.toMatchObject({ code: 'ERR_IO' });
    }
    await expect.poll(descriptors).toBe(before);
  });
});
