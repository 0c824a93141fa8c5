import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { encodeFile, openStripedReader, openTarget, reconstruct } from '../../lib/index.js';
import { seededBytes } from '../support/bytes.js';
import { CLI, runCli, startCli } from '../support/cli.js';
import { scratchDirectory } from '../support/files.js';
import { snapshot } from '../support/groups.js';
import { nodeProcess, SECRET } from '../support/nodes.js';
import { namesOf } from '../support/uploads.js';

const bytes = seededBytes('processes', 6_000_000);

async function startNodes(count) {
  const nodes = await Promise.all(Array.from({ length: count }, () => nodeProcess()));
  return { nodes, targets: await Promise.all(nodes.map(({ url }) => openTarget(url, { secret: SECRET }))) };
}

test('m nodes are killed in mid-read, and the bytes are right', async () => {
  const { nodes, targets } = await startNodes(9);
  await encodeFile(Readable.from([bytes]), targets, { cellBytes: 20_000 });
  const reader = await openStripedReader(targets);
  const chunks = [];
  for await (const chunk of reader.createReadStream()) {
    if (chunks.push(chunk) === 20) for (const shard of [0, 2, 5]) nodes[shard].kill();
  }
  expect(Buffer.concat(chunks).equals(bytes)).toBe(true);
  expect(reader.statistics.degradedStripes).toBeGreaterThan(10);
});

test('a node that is stopped under a writer or a reader holds neither up, nor keeps its process alive', async () => {
  const { nodes } = await startNodes(3);
  const [urls, env] = [nodes.map(({ url }) => url), { SHARDSMITH_SECRET: SECRET }];
  const writer = startCli(['encode', '-', '--code', 'rs-2-4', '--timeout', '3s', '--to', ...urls], { env });
  await new Promise((resolve) => writer.child.stdin.write(bytes, resolve));
  nodes[2].kill('SIGSTOP');
  writer.child.stdin.end(bytes);
  expect(await writer.finished).toMatchObject({ code: 0, stderr: expect.stringContaining('shard 2 is missing') });

  // With this deadline, a reader that waited for the node would outlast the test.
  const reader = startCli(['decode', urls[0], urls[1], '--timeout', '1h', '--out', '-'], { env });
  reader.child.stdout.once('data', () => nodes[1].kill('SIGSTOP'));
  const read = await reader.finished;
  expect([read.code, read.bytes.equals(Buffer.concat([bytes, bytes]))]).toEqual([0, true]);
});

test('one target is killed in mid-repair, and the others finish', async () => {
  const { nodes, targets } = await startNodes(4);
  await encodeFile(Readable.from([bytes]), targets[0], { cellBytes: 20_000 });
  const originals = snapshot(nodes[0].directory);
  for (const shard of [1, 2, 7]) await targets[0].delete(`data.0${shard}.shard`);
  const onProgress = ({ bytes: done }) => done === 1_200_000 && nodes[2].kill();
  const result = await reconstruct([targets[0]], { 1: targets[1], 2: targets[2], 7: targets[3] }, { onProgress });
  expect(result).toMatchObject({ rebuilt: [1, 7], failures: [{ shard: 2, error: { code: 'ERR_UNAVAILABLE' } }] });
  for (const node of [nodes[1], nodes[3]]) expect(originals).toMatchObject(snapshot(node.directory));
  expect(readdirSync(nodes[2].directory)).not.toContain('data.02.shard');
});

test('the commands take the URLs of nodes', async () => {
  const { nodes } = await startNodes(4);
  const [a, b, c, spare] = nodes.map(({ url }) => url);
  const env = { SHARDSMITH_SECRET: SECRET };
  expect(await runCli(['encode', '-', '--to', a, b, c], { input: bytes, env })).toMatchObject({ code: 0, stderr: '' });
  expect(await nodes[1].kill('SIGTERM')).toMatchObject({ code: 0 });
  expect((await runCli(['verify', a, b, c], { env })).code).toBe(1);
  expect((await runCli(['decode', a, b, c, '--out', '-'], { env })).bytes.equals(bytes)).toBe(true);
  expect((await runCli(['repair', a, b, c, '--to', spare], { env })).code).toBe(0);
  expect((await runCli(['verify', a, c, spare], { env })).code).toBe(0);
  expect(await runCli(['verify', a, c], { env: { SHARDSMITH_SECRET: 'wrong' } })).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('ERR_ACCESS_DENIED'),
  });
});

test('without a secret, the node makes one in a private file and says where', async () => {
  const config = scratchDirectory();
  const { url, kill } = await nodeProcess([], {
    env: { SHARDSMITH_SECRET: '', SHARDSMITH_SECRET_FILE: '', XDG_CONFIG_HOME: config },
  });
  const file = join(config, 'shardsmith/secret');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await fetch(`${url}/shards`)).status).toBe(401);
  expect(await namesOf(await openTarget(url, { secret: readFileSync(file, 'utf8') }))).toEqual([]);
  expect((await kill('SIGINT')).stderr).toContain(file);
});

test.each([1, -1])("a client whose clock is %i hour wrong signs by the node's", async (hours) => {
  const { targets } = await startNodes(1);
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + hours * 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await namesOf(targets[0])).toEqual([]);
});

test('the curl session in the docs works', async () => {
  const [{ url, directory }, cwd] = [await nodeProcess(), scratchDirectory()];
  const [, script] = /### With curl.*?```sh\n(.*?)```/s.exec(
    readFileSync(join(__dirname, '../../docs/node.md'), 'utf8'),
  );
  const shardsmith = `shardsmith() { "${process.execPath}" "${CLI}" "$@"; }`;
  const env = { ...process.env, SHARDSMITH_SECRET: SECRET };
  const output = execFileSync('sh', ['-ec', `${shardsmith}\n${script.replace('http://127.0.0.1:7414', url)}`], {
    cwd,
    env,
    encoding: 'utf8',
  });
  expect(output).toContain('{"names":["note.00.shard"]}');
  expect(readFileSync(join(cwd, 'start.bin'))).toEqual(readFileSync(join(cwd, 'note.00.shard')).subarray(0, 64));
  expect(readdirSync(directory)).toEqual([]);
});
