import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DurableFile } from '../../lib/base/durable-file.js';
import { withContext } from '../../lib/base/errors.js';
import { encodeBuffer, openStripedReader, openTarget } from '../../lib/index.js';
import { createNodeHandler, createToken, startNode } from '../../lib/server/index.js';
import { ShardCheck } from '../../lib/server/shard-check.js';
import { signToken } from '../../lib/targets/node/token.js';
import { seededBytes } from '../support/bytes.js';
import { systemError } from '../support/faulty-target.js';
import { scratchDirectory } from '../support/files.js';
import { snapshot, writeTo } from '../support/groups.js';
import { localNode, mockServer, SECRET } from '../support/nodes.js';
import { seededRandom } from '../support/random.js';
import { download, namesOf, someShard, upload } from '../support/uploads.js';

const tokenFor = (url, mode, name) => createToken(url, { mode, name, secret: SECRET });

async function send(url, method, path, token, body) {
  const response = await fetch(url + path, {
    method,
    body,
    headers: token ? { authorization: `Bearer ${token}` } : {},
  });
  await response.arrayBuffer();
  return response.status;
}

test('a missing, expired or wrong token is refused, and changes nothing', async () => {
  const [{ url, id, target, directory }, other] = [await localNode(), await localNode()];
  await upload(target, 'a', await someShard(10));
  const [before, body] = [snapshot(directory), await someShard(20)];
  const now = Math.floor(Date.now() / 1000);
  const requests = [
    ['read', 'GET', '/shards/a'],
    ['write', 'PUT', '/shards/a?mode=replace', body],
    ['delete', 'DELETE', '/shards/a'],
  ];
  for (const [mode, method, path, content] of requests) {
    const grant = { mode, name: 'a' };
    const badTokens = [
      undefined,
      'nonsense',
      signToken(SECRET, id, grant, now - 1),
      signToken(SECRET, id, grant, now + 10 ** 7),
      signToken('another secret', id, grant, now + 60),
      await tokenFor(url, mode, 'b'),
      await tokenFor(url, mode === 'read' ? 'write' : 'read', 'a'),
      await tokenFor(url, 'list'),
      await tokenFor(other.url, mode, 'a'),
    ];
    for (const token of badTokens)
      expect(await send(url, method, path, token, content), `${method} ${token}`).toBe(401);
  }
  expect(await send(url, 'POST', '/shards/a?rename-to=b', await tokenFor(url, 'delete', 'a'))).toBe(401);
  for (const path of ['/shards', '/capacity'])
    expect(await send(url, 'GET', path, await tokenFor(url, 'read', 'a'))).toBe(401);
  expect(snapshot(directory)).toEqual(before);
  const statuses = [];
  for (const [mode, method, path, content] of requests)
    statuses.push(await send(url, method, path, await tokenFor(url, mode, 'a'), content));
  expect(statuses).toEqual([200, 201, 204]);
});

test('no name or link leads out of the directory', async () => {
  const root = scratchDirectory();
  const { url, id, target, directory } = await localNode({ directory: join(root, 'node') });
  writeFileSync(join(root, 'private'), 'private');
  for (const path of ['../private', '..%2Fprivate', '%2e%2e%2fprivate', '%2e%2e', '%00', '%ff']) {
    const token = signToken(SECRET, id, { mode: 'read', name: '../private' }, Math.floor(Date.now() / 1000) + 60);
    const [response] = await once(
      request(url, { path: `/shards/${path}`, headers: { authorization: `Bearer ${token}` } }).end(),
      'response',
    );
    expect(response.resume().statusCode, path).toBe(400);
  }
  symlinkSync(join(root, 'private'), join(directory, 'link'));
  await expect(download(target, 'link')).rejects.toMatchObject({ code: 'ERR_ACCESS_DENIED' });
});

describe('uploads are checked', () => {
  test('a shard passes in pieces of any size, and fails with any one byte changed, added or removed', async () => {
    const random = seededRandom('check');
    const passes = async (shard) => {
      const check = new ShardCheck();
      for (let at = 0, size; at < shard.length; at += size) {
        size = random.int(1, 200);
        check.push(shard.subarray(at, at + size));
      }
      await check.finish(async (buffer, position) => shard.copy(buffer, 0, position));
      return true;
    };
    for (let round = 0; round < 400; round++) {
      const options = { code: random.pick(['rs-3-2', 'hhxor-4-2']), cellBytes: 40, spanBytes: random.pick([16, 64]) };
      const length = random.pick([0, 1, 119, 120, 159, 160, 480, random.int(0, 1000)]);
      const shard = random.pick(await encodeBuffer(seededBytes(round, length), options));
      expect(await passes(shard)).toBe(true);
      const at = random.int(0, shard.length - 1);
      for (const middle of [[shard[at] ^ 1], [], [shard[at], shard[at]]]) {
        const harmed = Buffer.concat([shard.subarray(0, at), Buffer.from(middle), shard.subarray(at + 1)]);
        await expect(passes(harmed), `round ${round}`).rejects.toMatchObject({ code: 'ERR_CORRUPT' });
      }
    }
  });

  test('a corrupt span is refused before the upload ends, and nothing is stored', async () => {
    const { target, directory } = await localNode();
    const shard = (await someShard(1_000_000, { cellBytes: 10_000 })).fill(0, 20_000, 20_010);
    const started = await target.create('a');
    await started.write([shard.subarray(0, 50_000)]);
    await expect.poll(() => started.write([]).catch((error) => error.code)).toBe('ERR_CORRUPT');
    expect(readdirSync(directory)).toEqual([]);
  });

  test('one that is too large, or meets a full disk, is a typed error', async () => {
    const { target, directory } = await localNode({ maxShardBytes: 100_000 });
    await expect(upload(target, 'a', await someShard(5_000_000))).rejects.toMatchObject({ code: 'ERR_NO_SPACE' });
    const full = vi
      .spyOn(DurableFile.prototype, 'commit')
      .mockImplementation(() => withContext('cannot finish', () => Promise.reject(systemError('ENOSPC'))));
    onTestFinished(() => full.mockRestore());
    await expect(upload(target, 'a', await someShard())).rejects.toMatchObject({
      code: 'ERR_NO_SPACE',
      details: { status: 507 },
    });
    expect(readdirSync(directory)).toEqual([]);
  });

  test.each(['new', 'live', 'replace'])(
    'repeating a %s upload does no harm, and stores nothing twice',
    async (mode) => {
      const [{ target, directory }, shard] = [await localNode(), await someShard()];
      await upload(target, 'a', shard, { mode });
      const outcome = await upload(target, 'a', shard, { mode }).catch((error) => error.code);
      expect(outcome).toBe(mode === 'replace' ? undefined : 'ERR_EXISTS');
      expect([readdirSync(directory), readFileSync(join(directory, 'a'))]).toEqual([['a'], shard]);
    },
  );
});

describe('connections', () => {
  test('a reader goes on after the idle limit, and after a restart, with no shard blamed', async () => {
    const first = await localNode({ idleTimeoutMs: 300 });
    const bytes = seededBytes('restart', 100_000);
    await writeTo([first.target], [bytes]);
    const reader = await openStripedReader([first.target], { hedge: false });
    const blamed = [];
    reader.on('damage', (event) => blamed.push(event)).on('failure', (event) => blamed.push(event));
    const read = async () => {
      const into = Buffer.alloc(bytes.length);
      await reader.read(into);
      expect(into.equals(bytes)).toBe(true);
    };
    await setTimeout(1500);
    await read();
    await first.close();
    await localNode({ directory: first.directory, port: Number(new URL(first.url).port), id: 'renamed' });
    await read();
    expect(blamed).toEqual([]);
  });

  test('an upload may pause while its client lives, and a silent client is dropped', async () => {
    const [{ target, url, directory }, shard] = [await localNode({ idleTimeoutMs: 1000 }), await someShard()];
    const headers = { authorization: `Bearer ${await tokenFor(url, 'write', 'silent')}` };
    const silent = request(`${url}/shards/silent`, { method: 'PUT', headers });
    silent.write(shard.subarray(0, 100));
    const paused = await target.create('paused');
    await paused.write([shard.subarray(0, 100)]);
    await Promise.all([once(silent, 'error'), setTimeout(2500)]);
    await paused.write([shard.subarray(100)]);
    await paused.commit();
    expect(readdirSync(directory)).toEqual(['paused']);
  });

  test('connections past the limit are closed', async () => {
    const { url, target } = await localNode({ maxConnections: 1 });
    const holder = connect(new URL(url).port, '127.0.0.1');
    await once(holder, 'connect');
    await expect(namesOf(target)).rejects.toMatchObject({ code: 'ERR_UNAVAILABLE' });
    holder.destroy();
    await expect.poll(() => namesOf(target)).toEqual([]);
  });

  test('shutting down lets an upload finish', async () => {
    const [{ target, close, directory }, shard] = [await localNode(), await someShard()];
    const started = await target.create('a');
    const closed = close();
    await started.write([shard]);
    await started.commit();
    await closed;
    expect(readdirSync(directory)).toEqual(['a']);
  });

  test('a node that is down, silent, unmounted or no node at all never looks like a missing shard', async () => {
    const [down, unmounted] = [await localNode(), await localNode()];
    await down.close();
    rmSync(unmounted.directory, { recursive: true });
    const stranger = await mockServer((_, response) => response.writeHead(404).end());
    const outcomes = [];
    for (const url of [down.url, unmounted.url, stranger, await mockServer(() => {})]) {
      outcomes.push(
        await download(await openTarget(url, { secret: SECRET, timeoutMs: 1000 }), 'a').catch((error) => error.code),
      );
    }
    expect(outcomes).toEqual(['ERR_UNAVAILABLE', 'ERR_UNAVAILABLE', 'ERR_UNAVAILABLE', 'ERR_TIMEOUT']);
  });
});

test('beyond loopback it needs TLS, which works with a private CA', async () => {
  const cwd = scratchDirectory();
  await expect(startNode(cwd, { host: '0.0.0.0', port: 0, secret: SECRET })).rejects.toThrow(/needs TLS/);
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd, stdio: 'pipe' });
  const issue = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1';
  openssl(`${issue} -subj /CN=authority -keyout ca.key -out ca.crt`);
  openssl(
    `${issue} -subj /CN=node -addext subjectAltName=IP:127.0.0.1 -CA ca.crt -CAkey ca.key -keyout node.key -out node.crt`,
  );
  const [ca, cert, key] = ['ca.crt', 'node.crt', 'node.key'].map((name) => readFileSync(join(cwd, name)));
  const { url, target: untrusting } = await localNode({ tls: { cert, key } });
  await expect(namesOf(untrusting)).rejects.toThrow(/certificate/);
  const [target, shard] = [await openTarget(url, { secret: SECRET, ca }), await someShard(300_000)];
  await upload(target, 'a', shard);
  expect((await download(target, 'a')).equals(shard)).toBe(true);
  // The pool now holds a connection that only the other target trusts.
  await expect(namesOf(untrusting)).rejects.toThrow(/certificate/);
});

test("the handler runs in the user's own server, and reports health, capacity and metrics", async () => {
  const url = await mockServer(await createNodeHandler(scratchDirectory(), { secret: SECRET }));
  const [target, shard] = [await openTarget(url, { secret: SECRET }), await someShard()];
  await upload(target, 'a', shard);
  expect((await target.capacity()).freeBytes).toBeGreaterThan(0);
  expect(await (await fetch(`${url}/health`)).json()).toMatchObject({ status: 'ok' });
  const metrics = await (await fetch(`${url}/metrics`)).text();
  expect(metrics).toContain(`shardsmith_node_received_bytes_total ${shard.length}\n`);
  expect(metrics).toContain('shardsmith_node_requests_total{operation="upload",status="201"} 1\n');
});
