import { strict as assert } from 'node:assert';
import { createReadStream, createWriteStream, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type Readable, Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { decodeBuffer, encodeBuffer, openStripedReader } from 'shardsmith';
import { CODE, chunked, directoryTargets, randomInput, writeGroup } from '../harness/inputs.mjs';
import {
  atLeast,
  atMost,
  type Context,
  type Entrant,
  gigabytesPerSecond,
  KiB,
  MiB,
  type Row,
  type Suite,
  sizeLabel,
  type Table,
  timedAsync,
  timedWithSteps,
  US,
} from '../harness/suite.mjs';

const LOST = 4;

async function buffers(context: Context): Promise<Table> {
  const rows: Row[] = [];
  for (const size of context.quick ? [100 * KiB, 16 * MiB] : [KiB, 100 * KiB, MiB, 10_000_019, 128 * MiB]) {
    const input = randomInput(size);
    const shards = await encodeBuffer(input, { code: CODE });
    const left = shards.slice(LOST);
    for (const given of [shards, left]) assert(input.equals(await decodeBuffer(given)), 'decodeBuffer is wrong');
    const entrants = [
      { name: 'encodeBuffer', trial: timedAsync(() => encodeBuffer(input, { code: CODE })) },
      { name: 'decodeBuffer', trial: timedAsync(() => decodeBuffer(shards)) },
      { name: `decodeBuffer, ${LOST} lost`, trial: timedAsync(() => decodeBuffer(left)) },
      { name: 'a copy', trial: timedAsync(async () => Buffer.from(input)) },
    ];
    // V8 needs about a thousand calls to finish compiling the code around the bytes.
    if (rows.length === 0) for (const { trial } of entrants) await trial(context.quick ? 200 : 1000);
    const seconds = await context.race(entrants, { rounds: context.quick ? 3 : 6, roundMs: 15 });
    const space = shards.reduce((sum, shard) => sum + shard.length, 0) / size;
    rows.push({
      label: sizeLabel(size),
      figures: {
        ...Object.fromEntries(Object.entries(seconds).map(([name, time]) => [name, 1000 * time])),
        '× space': space,
      },
      goals: size === 100 * KiB ? [atMost(1.5, space, '× space')] : [],
    });
  }
  return {
    title: 'Buffers',
    note: `Milliseconds a call, as \`${CODE}\`, and the shards' size over the input's. Each call allocates its result.`,
    rows,
  };
}

const discard = () => new Writable({ write: (_chunk, _encoding, done) => done() });

async function streams(context: Context): Promise<Table> {
  const input = randomInput((context.quick ? 64 : 256) * MiB);
  const plain = join(context.scratch, 'plain');
  const options = { rounds: context.quick ? 3 : 6, roundMs: 0 };
  const speeds = async (...entrants: Entrant[]) =>
    gigabytesPerSecond(input.length, await context.race(entrants, options));
  const rows: Row[] = [];

  const group = join(context.scratch, 'group');
  const remove = (path: string) => () => rmSync(path, { recursive: true, force: true });
  for (const chunkBytes of context.quick ? [MiB] : [16 * KiB, MiB]) {
    const source = () => chunked(input, chunkBytes);
    const figures = await speeds(
      {
        name: US,
        trial: timedWithSteps(() => writeGroup(source(), directoryTargets(group)), { before: remove(group) }),
      },
      {
        name: 'a plain file',
        trial: timedWithSteps(() => pipeline(source(), createWriteStream(plain)), { before: remove(plain) }),
      },
    );
    rows.push({ label: `write, in chunks of ${sizeLabel(chunkBytes)}`, figures });
  }

  const readAll = async <T,>(lost: number, consume: (stream: Readable) => Promise<T>) => {
    const reader = await openStripedReader(directoryTargets(group).slice(lost));
    assert.equal(reader.missingShards.length, lost);
    return consume(reader.createReadStream()).finally(() => reader.close());
  };
  for (const lost of [0, LOST]) assert(input.equals(await readAll(lost, buffer)), 'the striped reader is wrong');
  const drain = (stream: Readable) => pipeline(stream, discard());
  const { healthy, degraded, file } = await speeds(
    { name: 'healthy', trial: timedAsync(() => readAll(0, drain)) },
    { name: 'degraded', trial: timedAsync(() => readAll(LOST, drain)) },
    { name: 'file', trial: timedAsync(() => drain(createReadStream(plain, { highWaterMark: MiB }))) },
  );
  rows.push(
    { label: 'read', figures: { [US]: healthy!, 'a plain file': file! } },
    {
      label: `read, ${LOST} data shards lost`,
      figures: { [US]: degraded! },
      goals: [atLeast(70, (100 * degraded!) / healthy!, '% of healthy')],
    },
  );
  return {
    title: 'Streams',
    note: `GB/s of ${sizeLabel(input.length)} as \`${CODE}\` over 14 directories, beside Node's own streams on one file.`,
    rows,
  };
}

export const suite: Suite = {
  title: 'Buffers and streams',
  order: 50,
  async *run(context) {
    yield await buffers(context);
    yield await streams(context);
  },
};
