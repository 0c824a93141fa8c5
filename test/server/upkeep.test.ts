import { once } from 'node:events';
import { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DurableFile } from '../../lib/base/durable-file.js';
import { withContext } from '../../lib/base/errors.js';
import { openTarget } from '../../lib/index.js';
import { createNodeHandler, createToken } from '../../lib/server/index.js';
import { seededBytes } from '../support/bytes.js';
import { systemError } from '../support/faulty-target.js';
import { scratchDirectory } from '../support/files.js';
import { localNode, mockServer, SECRET } from '../support/nodes.js';
import { download, namesOf, someShard, upload } from '../support/uploads.js';

const HOUR_MS = 3_600_000;

test.each([Buffer.from('hunter2'), { text: 'hunter2' }, null, 7, ' '])(
  'the secret %j is refused by node and client, and not shown',
  async (secret) => {
    const client = await openTarget((await localNode()).url, { secret });
    for (const use of [() => createNodeHandler(scratchDirectory(), { secret }), () => namesOf(client)]) {
      const error = await use().catch((error) => error);
      expect(error.code).toBe('ERR_INVALID_ARGUMENT');
      expect(inspect(error)).not.toMatch(/hunter2|68 75 6e/);
    }
  },
);

test('a path in place of the CA itself is refused', async () => {
  await expect(openTarget('https://127.0.0.1:1', { ca: 'ca.crt' })).rejects.toThrow(/ca must be certificates in PEM/);
});

test.each(['new', 'replace', 'live'])("a %s upload is for the node's owner only", async (mode) => {
  const { target, directory } = await localNode();
  await upload(target, 'a', await someShard(), { mode });
  expect(statSync(join(directory, 'a')).mode & 0o777).toBe(0o600);
});

test('connections are reused after uploads and refusals, however many targets are opened', async () => {
  const [handler, shard] = [await createNodeHandler(scratchDirectory(), { secret: SECRET }), await someShard()];
  const sockets = new Set();
  const url = await mockServer((request, response) => sockets.add(request.socket) && handler(request, response));
  for (let round = 0; round < 20; round++) {
    const target = await openTarget(url, { secret: SECRET });
    await upload(target, `shard-${round}`, shard);
    expect(await download(target, `shard-${round}`)).toEqual(shard);
    await expect(download(target, 'absent')).rejects.toMatchObject({ code: 'ERR_NOT_FOUND' });
  }
  expect(sockets.size).toBeLessThanOrEqual(2);
});

test.each([1000, 8_000_000])(
  'in a server that sends 100 Continue by itself, %i bytes meet the right refusals',
  async (length) => {
    const [directory, shard] = [scratchDirectory(), await someShard(length)];
    const url = await mockServer(await createNodeHandler(directory, { secret: SECRET }));
    const [target, stranger] = [await openTarget(url, { secret: SECRET }), await openTarget(url, { secret: 'wrong' })];
    await upload(target, 'a', shard);
    for (const mode of ['new', 'live']) {
      await expect(upload(target, 'a', shard, { mode })).rejects.toMatchObject({ code: 'ERR_EXISTS' });
      await expect(upload(stranger, 'b', shard, { mode })).rejects.toMatchObject({ code: 'ERR_ACCESS_DENIED' });
    }
    expect(readdirSync(directory)).toEqual(['a']);
  },
);

test('what a killed node left is swept at the start and later, but no shard or open upload is', async () => {
  const [directory, shard] = [scratchDirectory(), await someShard()];
  const longAgo = new Date(Date.now() - 2 * HOUR_MS);
  for (const name of ['old.0123abcd.partial', 'young.0123abcd.partial', 'kept.partial']) {
    writeFileSync(join(directory, name), '');
    if (!name.startsWith('young')) utimesSync(join(directory, name), longAgo, longAgo);
  }
  const { target } = await localNode({ directory });
  expect(readdirSync(directory)).toEqual(['kept.partial', 'young.0123abcd.partial']);

  const paused = await target.create('paused');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * HOUR_MS });
  onTestFinished(() => void vi.useRealTimers());
  await upload(target, 'later', shard);
  await expect.poll(() => readdirSync(directory)).not.toContain('young.0123abcd.partial');
  await paused.write([shard]);
  await paused.commit();
  vi.useRealTimers();

  await expect(target.create('a.0123abcd.partial')).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
  await expect(target.rename('later', 'a.0123abcd.partial')).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
  expect(readdirSync(directory)).toEqual(['kept.partial', 'later', 'paused']);
});

test('a body that nothing asked for is cut off, though its client is never silent', async () => {
  const socket = connect(new URL((await localNode()).url).port, '127.0.0.1').on('error', () => {});
  socket.write('GET /health HTTP/1.1\r\nhost: node\r\ntransfer-encoding: chunked\r\n\r\n');
  const feeding = setInterval(() => socket.write('1\r\nx\r\n'), 50);
  onTestFinished(() => clearInterval(feeding));
  expect(String(await once(socket, 'data'))).toContain('200 OK');
  await expect.poll(() => socket.destroyed, { timeout: 10_000 }).toBe(true);
});

test("a disk that turns read-only is reported to the node's owner, and its path is not shown", async () => {
  const heard = [];
  const { target, directory } = await localNode({ onError: (error) => heard.push(error.code) });
  const readOnly = vi
    .spyOn(DurableFile, 'create')
    .mockImplementation(() => withContext(`cannot use ${directory}`, () => Promise.reject(systemError('EROFS'))));
  onTestFinished(() => readOnly.mockRestore());
  await expect(target.create('a')).rejects.toThrow('cannot use the directory');
  expect(heard).toEqual(['ERR_ACCESS_DENIED']);
});

test('ranges mean what HTTP says', async () => {
  const { url, directory } = await localNode();
  writeFileSync(join(directory, 'a'), '0123456789');
  const authorization = `Bearer ${await createToken(url, { mode: 'read', name: 'a', secret: SECRET })}`;
  const cases = [
    [{ range: 'bytes=2-4' }, 206, '234'],
    [{ range: 'bytes=0-0' }, 206, '0'],
    [{ range: 'BYTES=8-' }, 206, '89'],
    [{ range: 'bytes=8-99' }, 206, '89'],
    [{ range: 'bytes=-3' }, 206, '789'],
    [{ range: 'bytes=-500' }, 206, '0123456789'],
    [{ range: 'bytes=10-' }, 416, ''],
    [{ range: 'bytes=-0' }, 416, ''],
    [{ range: 'items=50-' }, 200, '0123456789'],
    [{ range: 'bytes=0-1,4-5' }, 200, '0123456789'],
    [{ range: 'bytes=2-4', 'if-range': '"older"' }, 200, '0123456789'],
  ];
  for (const [headers, ...expected] of cases) {
    const response = await fetch(`${url}/shards/a`, { headers: { ...headers, authorization } });
    expect([response.status, await response.text()], headers.range).toEqual(expected);
  }
});

test('slow readers, some of whom leave, each get their own bytes', async () => {
  const { url, directory } = await localNode();
  const visit = async (_, client) => {
    const [name, bytes] = [`shard-${client}`, Buffer.alloc(6_000_000, seededBytes(client, 10_007))];
    writeFileSync(join(directory, name), bytes);
    const authorization = `Bearer ${await createToken(url, { mode: 'read', name, secret: SECRET })}`;
    const [response] = await once(get(`${url}/shards/${name}`, { headers: { authorization } }), 'response');
    await setTimeout(20 * client);
    if (client % 3 === 0) response.destroy();
    else expect((await buffer(response)).equals(bytes)).toBe(true);
  };
  for (let round = 0; round < 2; round++) await Promise.all(Array.from({ length: 12 }, visit));
});
