import { strict as assert } from 'node:assert';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { encodeBuffer, openTarget, type Target } from 'shardsmith';
import { cut, randomInput } from '../harness/inputs.mjs';
import { CLI, PEER_SOURCES } from '../harness/paths.mjs';
import {
  atLeast,
  atMost,
  type Context,
  gigabytesPerSecond,
  KiB,
  MiB,
  type Row,
  type Suite,
  sizeLabel,
  timedAsync,
  US,
} from '../harness/suite.mjs';

const BARE = 'bare node:http';
const CLIENTS = 200;
const secret = randomUUID();

/** What both servers are asked to do. */
interface Client {
  upload(name: string, shard: Buffer): Promise<void>;
  read(name: string, into: Buffer, position: number): Promise<unknown>;
}

async function startServer(context: Context, args: string[]) {
  const env = { ...process.env, SHARDSMITH_SECRET: secret };
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  context.defer(() => child.kill('SIGKILL') && exited);
  const [printed] = await Promise.race([once(child.stdout, 'data'), exited]);
  return { url: new URL(String(printed)).origin, pid: child.pid };
}

function nodeClient(target: Target): Client {
  // As the striped writer and reader pass them: each span and each checksum is a buffer of its own.
  const framed = (bytes: Buffer) =>
    cut(bytes, 64 * KiB + 4).flatMap((span) => [span.subarray(0, -4), span.subarray(-4)]);
  return {
    async upload(name, shard) {
      const upload = await target.create(name, { mode: 'replace' });
      for (const cell of cut(shard, MiB)) await upload.write(framed(cell));
      await upload.commit();
    },
    read: async (name, into, position) => (await target.open(name)).read(framed(into), position),
  };
}

function bareClient(url: string): Client {
  return {
    async upload(name, shard) {
      const [response] = await once(request(`${url}/${name}`, { method: 'PUT' }).end(shard), 'response');
      await finished(response.resume());
    },
    async read(name, into, position) {
      const headers = { range: `bytes=${position}-${position + into.length - 1}` };
      const [response] = (await once(request(`${url}/${name}`, { headers }).end(), 'response')) as [IncomingMessage];
      let filled = 0;
      response.on('data', (chunk: Buffer) => {
        filled += chunk.copy(into, filled);
      });
      await finished(response);
    },
  };
}

async function someShard(bytes: number): Promise<Buffer> {
  return (await encodeBuffer(randomInput(bytes), { code: 'rs-1-1' }))[0]!;
}

async function download(client: Client, name: string, into: Buffer, rangeBytes: number): Promise<void> {
  for (const [i, range] of cut(into, rangeBytes).entries()) await client.read(name, range, i * rangeBytes);
}

async function transfers(context: Context, clients: Record<string, Client>): Promise<Row[]> {
  const shard = await someShard((context.quick ? 16 : 128) * MiB);
  const into = Buffer.alloc(shard.length);
  const jobs: Record<string, (client: Client) => Promise<void>> = {
    upload: (client) => client.upload('shard', shard),
    'download, whole': (client) => download(client, 'shard', into, shard.length),
    'download, in ranges of 1 MiB': (client) => download(client, 'shard', into, MiB),
    'download, in ranges of 64 KiB': (client) => download(client, 'shard', into, 64 * KiB),
  };
  const rows: Row[] = [];
  for (const [label, job] of Object.entries(jobs)) {
    const entrants = Object.entries(clients).map(([name, client]) => ({ name, trial: timedAsync(() => job(client)) }));
    const figures = gigabytesPerSecond(
      shard.length,
      await context.race(entrants, { rounds: context.quick ? 6 : 10, roundMs: 0 }),
    );
    for (const client of label === 'upload' ? [] : Object.values(clients)) {
      into.fill(0);
      await job(client);
      assert(into.equals(shard), `${label} gave wrong bytes`);
    }
    rows.push({ label, figures, goals: [atLeast(70, (100 * figures[US]!) / figures[BARE]!, `% of ${BARE}`)] });
  }
  return rows;
}

/** Any error ends the suite. */
async function crowd(url: string, shard: Buffer): Promise<void> {
  const visit = async (name: string) => {
    const client = nodeClient(await openTarget(url, { secret }));
    const into = Buffer.alloc(shard.length);
    await client.upload(name, shard);
    await download(client, name, into, MiB);
    assert(into.equals(shard), 'a client got wrong bytes');
  };
  await Promise.all(Array.from({ length: CLIENTS }, (_, i) => visit(`client-${i}`)));
}

export const suite: Suite = {
  title: 'The storage node',
  order: 70,
  async *run(context) {
    const [ours, theirs] = [join(context.scratch, 'node'), join(context.scratch, 'bare')];
    mkdirSync(theirs);
    const node = await startServer(context, [CLI, 'serve', ours, '--port', '0']);
    const bare = await startServer(context, ['--import', 'tsx', join(PEER_SOURCES, 'file-server.mts'), theirs]);
    const clients = { [US]: nodeClient(await openTarget(node.url, { secret })), [BARE]: bareClient(bare.url) };
    yield {
      title: 'One shard over loopback',
      note: 'GB/s, with one client and the server in another process. Only the node checks tokens and checksums.',
      rows: await transfers(context, clients),
    };

    if (process.platform !== 'linux') return context.skipped("the node's peak memory", 'it is read from /proc');
    const shardBytes = (context.quick ? 1 : 4) * MiB;
    await crowd(node.url, await someShard(shardBytes));
    const peak = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${node.pid}/status`, 'utf8'))![1]) / 1024;
    yield {
      title: `${CLIENTS} clients at once`,
      note: `Each uploads a shard of ${sizeLabel(shardBytes)} and reads it back, with no error.`,
      rows: [{ label: "the node's peak memory", figures: { MiB: peak }, goals: [atMost(300, peak, ' MiB')] }],
    };
  },
};
