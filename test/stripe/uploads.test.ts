import { readdirSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { expect, test, vi } from 'vitest';
import { DirectoryTarget, MemoryTarget } from '../../lib/index.js';
import { systemError } from '../support/faulty-target.js';
import { scratchDirectory } from '../support/files.js';

vi.mock('node:fs/promises', async (load) => {
  const real = await load();
  return { ...real, link: vi.fn(real.link), open: vi.fn(real.open), rename: vi.fn(real.rename) };
});
const real = await vi.importActual('node:fs/promises');

async function startUpload() {
  const directory = scratchDirectory();
  const upload = await new DirectoryTarget(directory).create('shard');
  await upload.write([Buffer.of(1)]);
  return { directory, upload };
}

test('an error does not show the temporary name', async () => {
  const creating = new DirectoryTarget(`${scratchDirectory()}/absent`).create('shard');
  await expect(creating).rejects.toThrow(/^cannot create .*absent.shard: ENOENT: no such file or directory$/);
});

test('a commit that an abort overtakes after the name was given still succeeds', async () => {
  const { directory, upload } = await startUpload();
  fs.link.mockImplementationOnce((from, to) => real.link(from, to).then(() => upload.abort()));
  await upload.commit();
  expect(readdirSync(directory)).toEqual(['shard']);
});

test.each([
  ['the directory cannot be flushed', () => fs.open.mockRejectedValueOnce(systemError('EIO'))],
  [
    'there are no hard links and the rename fails',
    () => {
      fs.link.mockRejectedValueOnce(systemError('ENOTSUP'));
      fs.rename.mockRejectedValueOnce(systemError('EIO'));
    },
  ],
])('a commit leaves nothing when %s', async (_, sabotage) => {
  const { directory, upload } = await startUpload();
  sabotage();
  await expect(upload.commit()).rejects.toMatchObject({ code: 'ERR_IO' });
  await upload.abort();
  expect(readdirSync(directory)).toEqual([]);
});

test.each([
  ['memory', () => new MemoryTarget()],
  ['a directory', () => new DirectoryTarget(scratchDirectory())],
])('%s refuses an unknown mode, and a commit after an abort', async (_, makeTarget) => {
  const target = makeTarget();
  await expect(target.create('a', { mode: 'append' })).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
  const upload = await target.create('a');
  await upload.abort();
  await expect(upload.commit()).rejects.toMatchObject({ name: 'ShardsmithError' });
  await expect(target.open('a')).rejects.toMatchObject({ code: 'ERR_NOT_FOUND' });
});
