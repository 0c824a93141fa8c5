import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { seededBytes } from '../support/bytes.js';
import { scratchDirectory } from '../support/files.js';

const cwd = join(__dirname, '../..');
const example = (name) => ['--import', 'tsx', `examples/${name}.mts`];

test('the file server stores uploads and serves ranges', async () => {
  const server = spawn(process.execPath, [...example('file-server'), join(scratchDirectory(), 'store'), '0'], { cwd });
  onTestFinished(() => server.kill('SIGKILL') && once(server, 'exit'));
  const [printed] = await once(server.stdout, 'data');
  const url = `${/http:\S+/.exec(printed)[0]}films/caf%C3%A9.mp4`;
  const bytes = seededBytes('film', 3_000_000);
  const get = async (range) => {
    const response = await fetch(url, { headers: range ? { range } : {} });
    return [response.status, Buffer.from(await response.arrayBuffer())];
  };

  expect((await fetch(url, { method: 'PUT', body: bytes })).status).toBe(201);
  expect((await get())[1].equals(bytes)).toBe(true);
  expect(await get('bytes=1000000-1000009')).toEqual([206, bytes.subarray(1_000_000, 1_000_010)]);
  expect(await get('bytes=-5')).toEqual([206, bytes.subarray(-5)]);
  expect((await get('bytes=3000000-'))[0]).toBe(416);
  expect((await fetch(new URL('/', url), { method: 'PUT', body: 'no key' })).status).toBe(400);
  expect((await fetch(url, { method: 'DELETE' })).status).toBe(204);
  expect((await get())[0]).toBe(404);
});

test('the local cluster heals a killed node', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, example('cluster'), { cwd });
  expect(stdout).toMatch(
    /Killed a node: [1-9]\d* of 20 groups.*: 0 of 20 groups lack a shard; nodes to spare: 2.*Healed/s,
  );
});
