import {
  chmodSync,
  createReadStream,
  createWriteStream,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { decodeFile, encodeFile } from '../../lib/index.js';
import { encodedFile, snapshot } from '../support/groups.js';

test('an input that is cut short in mid-read does not replace the old shards', async () => {
  const { input, directory } = await encodedFile(500_000);
  const before = snapshot(directory);
  const onProgress = ({ bytes }) => bytes > 100_000 && truncateSync(input, 200_000);
  await expect(encodeFile(input, directory, { force: true, cellBytes: 10_000, onProgress })).rejects.toMatchObject({
    code: 'ERR_IO',
    message: expect.stringContaining('cut short'),
  });
  expect(snapshot(directory)).toEqual(before);
});

test('an output stream that fails while the shards are being found is an error, not a crash', async () => {
  const { root, directory } = await encodedFile(1000);
  await expect(decodeFile(directory, createWriteStream(join(root, 'no', 'file')))).rejects.toMatchObject({
    code: 'ERR_NOT_FOUND',
  });
});

test('the output cannot be a shard, or end in a slash', async () => {
  const { directory, paths, output } = await encodedFile(1000);
  const before = snapshot(directory);
  for (const path of [paths[0], `${output}/`]) {
    await expect(decodeFile(directory, path, { force: true })).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
  }
  expect(snapshot(directory)).toEqual(before);
});

test.skipIf(process.platform === 'win32')(
  'a replaced file keeps the permissions that the umask would take',
  async () => {
    const { directory, output } = await encodedFile(1000);
    writeFileSync(output, 'old');
    chmodSync(output, 0o666);
    await decodeFile(directory, output, { force: true });
    expect(statSync(output).mode & 0o777).toBe(0o666);
  },
);

test('`name` picks a set from a list of files too', async () => {
  const { input, directory, output } = await encodedFile(1000);
  writeFileSync(input, 'second');
  await encodeFile(input, directory, { name: 'second' });
  const paths = readdirSync(directory).map((name) => join(directory, name));
  await decodeFile(paths, output, { name: 'second' });
  expect(readFileSync(output, 'utf8')).toBe('second');
});

test('a stream that is spent or locked replaces nothing', async () => {
  const { input, directory } = await encodedFile(1000);
  const before = snapshot(directory);
  const [spent, locked] = [createReadStream(input), new Blob(['x']).stream()];
  await buffer(spent);
  locked.getReader();
  for (const source of [spent, locked]) {
    await expect(encodeFile(source, directory, { name: 'file.bin', force: true })).rejects.toMatchObject({
      name: 'ShardsmithError',
    });
  }
  expect(snapshot(directory)).toEqual(before);
});

test('options of the wrong type are refused before anything is made, even while the input fails', async () => {
  const { root, input, directory, output } = await encodedFile(1000);
  for (const options of [{ force: 'false' }, { onProgress: 5 }, { timeoutMs: -1 }, { backend: 'abacus' }]) {
    const failing = createReadStream(join(root, 'absent'));
    await expect(encodeFile(failing, output, options)).rejects.toMatchObject({ name: 'ShardsmithError' });
    await expect(decodeFile(directory, input, options)).rejects.toMatchObject({ name: 'ShardsmithError' });
  }
  expect(existsSync(output)).toBe(false);
});

test.runIf(process.platform === 'linux')('an abort while the input is being opened leaks no descriptor', async () => {
  const { input, output } = await encodedFile(1000);
  const before = readdirSync('/dev/fd').length;
  for (let round = 0; round < 20; round++) {
    await expect(encodeFile(input, output, { signal: AbortSignal.abort() })).rejects.toMatchObject({
      code: 'ERR_ABORTED',
    });
  }
  await setTimeout(50);
  await expect.poll(() => readdirSync('/dev/fd').length).toBeLessThanOrEqual(before);
});
