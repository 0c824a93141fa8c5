import { strict as assert } from 'node:assert';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeFile, encodeFile } from 'shardsmith';
import { createStore, type Store } from 'shardsmith/store';
import type { Database } from '../../lib/store/catalog/database.js';
import { claimJob, finishJob, queueJobs } from '../../lib/store/catalog/jobs.js';
import { withDatabase } from '../../lib/store/open.js';
import { CODE, randomInput } from '../harness/inputs.mjs';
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
  type Table,
  timedAsync,
  timedWithSteps,
} from '../harness/suite.mjs';

const POSTGRES = process.env.SHARDSMITH_TEST_POSTGRES;
const TARGETS = 14;
const ROWS_AT_ONCE = 2000;
const CALLS_AT_ONCE = 16;

type Kind = 'SQLite' | 'PostgreSQL';

async function newStore(context: Context, kind: Kind): Promise<{ store: Store; location: string }> {
  const name = `bench_${randomBytes(4).toString('hex')}`;
  const root = join(context.scratch, name);
  const location = kind === 'SQLite' ? root : `${POSTGRES}${POSTGRES?.includes('?') ? '&' : '?'}schema=${name}`;
  const targets = Array.from({ length: TARGETS }, (_, i) => join(root, `disk${i}`));
  const store = await createStore(location, { code: CODE, targets, background: 'none' });
  context.defer(() => store.close());
  return { store, location };
}

async function large(context: Context): Promise<Table> {
  const size = (context.quick ? 96 : 384) * MiB;
  const input = randomInput(size);
  const [file, output, shards] = ['input', 'output', 'shards'].map((name) => join(context.scratch, name)) as [
    string,
    string,
    string,
  ];
  writeFileSync(file, input);
  const { store } = await newStore(context, 'SQLite');
  const options = { rounds: context.quick ? 2 : 5, roundMs: 1 };
  const clearShards = () => {
    rmSync(shards, { recursive: true, force: true });
    mkdirSync(shards);
  };
  const clearStore = () => store.delete('large').then(() => store.heal({ deleteGraceMs: 0 }));
  const writes = await context.race(
    [
      { name: 'store', trial: timedWithSteps(() => store.putFile('large', file), { before: clearStore }) },
      { name: 'files', trial: timedWithSteps(() => encodeFile(file, shards, { code: CODE }), { before: clearShards }) },
    ],
    options,
  );
  const checked = {
    before: () => rmSync(output, { force: true }),
    after: () => assert(input.equals(readFileSync(output)), 'the output is wrong'),
  };
  const reads = await context.race(
    [
      { name: 'store', trial: timedWithSteps(() => store.getFile('large', output), checked) },
      { name: 'files', trial: timedWithSteps(() => decodeFile(shards, output), checked) },
    ],
    options,
  );
  await clearStore();
  for (const path of [file, output, shards]) rmSync(path, { recursive: true });
  const row = (label: string, rival: string, seconds: Record<string, number>): Row => ({
    label: `${label} and ${rival}`,
    figures: gigabytesPerSecond(size, seconds),
    goals: [atLeast(80, (100 * seconds.files!) / seconds.store!, `% of ${rival}`)],
  });
  return {
    title: 'Large objects',
    note: `GB/s for a file of ${sizeLabel(size)}, as \`${CODE}\`, from file to shards and back.`,
    rows: [row('putFile', 'encodeFile', writes), row('getFile', 'decodeFile', reads)],
  };
}

async function small(context: Context, kinds: Kind[]): Promise<Table> {
  const bytes = randomInput(4 * KiB);
  const rows: Row[] = [];
  for (const kind of kinds) {
    const { store } = await newStore(context, kind);
    const writer = await store.create('log');
    let puts = 0;
    const put = () => store.put(`key${puts++}`, bytes);
    await put();
    const calls = {
      put,
      [`put, ${CALLS_AT_ONCE} at once`]: () => Promise.all(Array.from({ length: CALLS_AT_ONCE }, put)),
      get: async () => assert(bytes.equals(await store.get('key0')), 'get is wrong'),
      stat: () => store.stat('key0'),
      'write and sync': () => writer.write(bytes).then(() => writer.sync()),
    };
    const entrants = Object.entries(calls).map(([name, call]) => ({ name, trial: timedAsync(call) }));
    const seconds = await context.race(entrants, { rounds: context.quick ? 2 : 6, roundMs: 60 });
    const rate = ([name, perCall]: [string, number]) => [
      name,
      (name.endsWith('at once') ? CALLS_AT_ONCE : 1) / perCall,
    ];
    rows.push({ label: kind, figures: Object.fromEntries(Object.entries(seconds).map(rate)) });
  }
  return {
    title: 'Small objects',
    note: `Operations a second on 4 KiB, as \`${CODE}\` over ${TARGETS} directories. On a disk, each write also waits for its flushes.`,
    rows,
  };
}

/** Rows alone, with one job an object: none of the calls that are timed reads a shard. */
async function fill(database: Database, count: number): Promise<void> {
  const policy = JSON.stringify({ code: CODE });
  for (let first = 0; first < count; first += ROWS_AT_ONCE) {
    const numbers = Array.from({ length: Math.min(ROWS_AT_ONCE, count - first) }, (_, i) => first + i);
    await database.write(async ({ db, now }) => {
      const objects = numbers.map((i) => ({
        key: Buffer.from(keyOf(i)),
        version: i,
        length: 1,
        modified_at: now,
        policy,
      }));
      await db.insertInto('objects').values(objects).execute();
      await queueJobs(
        db,
        numbers.map((i) => ({ id: randomBytes(16).toString('hex'), priority: i % 4 })),
      );
    });
  }
}

const keyOf = (i: number) => `photos/${String(i).padStart(7, '0')}`;

async function scale(context: Context, kinds: Kind[]): Promise<Table> {
  const counts = context.quick ? [1000, 10_000] : [10_000, 100_000];
  const rows: Row[] = [];
  for (const kind of kinds) {
    const scenes = [];
    for (const count of counts) {
      const { store, location } = await newStore(context, kind);
      const database = await withDatabase(location, 'open', {}, async (opened) => opened);
      context.defer(() => database.close());
      await fill(database, count);
      const anyKey = () => keyOf(context.randomInt(0, count - 101));
      const calls = {
        stat: () => store.stat(anyKey()),
        'list 100': async () =>
          assert.equal((await store.list({ prefix: 'photos/', after: anyKey(), limit: 100 })).objects.length, 100),
        'next job': () =>
          database.write(async (transaction) => finishJob(transaction, (await claimJob(transaction, 1000, true))!, 0)),
      };
      scenes.push({ name: `${count.toLocaleString('en-US')} objects`, calls });
    }
    for (const call of ['stat', 'list 100', 'next job'] as const) {
      const entrants = scenes.map(({ name, calls }) => ({ name, trial: timedAsync(calls[call]) }));
      const seconds = await context.race(entrants, { rounds: context.quick ? 3 : 8, roundMs: 20 });
      const [few, many] = scenes.map(({ name }) => seconds[name]!) as [number, number];
      const figures = Object.fromEntries(scenes.map(({ name }) => [name, 1e6 * seconds[name]!]));
      rows.push({ label: `${kind}: ${call}`, figures, goals: [atMost(2, many / few, '× as long')] });
    }
  }
  return {
    title: 'The catalog as it grows',
    note: 'Microseconds a call, with as many jobs queued as there are objects.',
    rows,
  };
}

export const suite: Suite = {
  title: 'The store',
  order: 80,
  async *run(context) {
    const kinds: Kind[] = POSTGRES ? ['SQLite', 'PostgreSQL'] : ['SQLite'];
    if (!POSTGRES)
      context.skipped('the store on PostgreSQL', 'it needs a server: run the benchmark under .ci/postgres');
    yield await large(context);
    yield await small(context, kinds);
    yield await scale(context, kinds);
  },
};
