import { expect, onTestFinished, test, vi } from 'vitest';
import { ShardsmithError } from '../../lib/base/errors.js';
import { createStoreIn, openStoreIn, withDatabase } from '../../lib/store/open.js';
import { seededBytes } from '../support/bytes.js';
import { Process, World } from '../support/simulation.js';
import { newCatalogLocation, onEachDatabase } from '../support/stores.js';
import { stopRealTimeInTests } from '../support/virtual-clock.js';

stopRealTimeInTests();

// Ids decide placement, so they too must follow from the seed.
const ids = vi.hoisted(() => ({ next: 0 }));
vi.mock('node:crypto', async (original) => {
  const crypto = await original();
  const randomBytes = (size) =>
    crypto
      .createHash('shake256', { outputLength: size })
      .update(`${ids.next++}`)
      .digest();
  return { ...crypto, randomBytes };
});

/** For a longer hunt: SHARDSMITH_SIMULATION_SEEDS=500 */
const SEEDS = Number(process.env.SHARDSMITH_SIMULATION_SEEDS ?? 0);
const LIMITS = {
  leaseSoftMs: 1000,
  leaseHardMs: 3000,
  claimMs: 1000,
  heartbeatMs: 500,
  targetGraceMs: 1500,
  deleteGraceMs: 1000,
};
const OPTIONS = { background: 'none', timeoutMs: 2000 };
const SHAPES = [
  { code: 'rs-3-2', disks: 7 },
  { code: 'rs-2-3', disks: 6 },
  { code: 'lrc-4-2-1', disks: 8 },
  { code: 'hhxor-4-2', disks: 7 },
];

async function newWorld(database, seed, { code, disks }) {
  ids.next = 0;
  const connection = await withDatabase(newCatalogLocation(database), 'create', {}, async (opened) => opened);
  onTestFinished(() => connection.close());
  const world = new World(seed, connection);
  const founder = new Process(world);
  const targets = Array.from({ length: disks }, (_, i) => `disk${i}`);
  const options = { ...OPTIONS, ...LIMITS, ...founder.options, code, cellBytes: 16, groupBytes: 150, targets };
  await world.run(createStoreIn(founder.database, options).then((store) => store.close()));
  return world;
}

function openIn(process, options = {}) {
  return openStoreIn(process.database, { ...OPTIONS, ...process.options, ...options });
}

/** What was asked of the store and what it answered, to be judged at the end. */
class History {
  versions = { a: [{ bytes: null, start: -2, end: -1 }], b: [{ bytes: null, start: -2, end: -1 }] };
  sessions = [];
  logReads = [];
  ackedLogBytes = 0;

  constructor(world) {
    this.world = world;
  }

  bytes(most) {
    const { random } = this.world;
    return seededBytes(random.next(), random.int(0, most));
  }

  async replace(store, key, how) {
    const version = { bytes: how === 'delete' ? null : this.bytes(400), start: this.world.nowMs, end: Infinity };
    this.versions[key].push(version);
    await (how === 'delete' ? store.delete(key) : store.put(key, version.bytes));
    version.end = this.world.nowMs;
    this.world.count(how);
  }

  /** A read may give any version but one that an acknowledged later one had replaced before it began. */
  async read(store, key) {
    const start = this.world.nowMs;
    const reader = await store
      .open(key)
      .catch((error) => (error.code === 'ERR_NOT_FOUND' ? null : Promise.reject(error)));
    const bytes = reader && (await reader.get());
    const versions = this.versions[key];
    const allowed = versions.filter((old) => !versions.some((later) => later.start > old.end && later.end < start));
    expect(allowed.map((version) => version.bytes)).toContainEqual(bytes);
    this.world.count('read');
  }

  async append(store) {
    const writer = await store.append('log', { create: true });
    const session = { offset: writer.length, bytes: Buffer.alloc(0), ackedBytes: 0 };
    this.sessions.push(session);
    for (let writesLeft = this.world.random.int(1, 3); writesLeft > 0; writesLeft--) {
      const bytes = this.bytes(300);
      session.bytes = Buffer.concat([session.bytes, bytes]);
      await writer.write(bytes);
      if (writesLeft > 1 && this.world.random.chance(0.4)) continue;
      const { length } = await (writesLeft > 1 ? writer.sync() : writer.close());
      expect(length).toBe(session.offset + session.bytes.length);
      session.ackedBytes = session.bytes.length;
      this.ackedLogBytes = Math.max(this.ackedLogBytes, length);
      this.world.count('sync');
    }
  }

  async recover(store) {
    const acked = this.ackedLogBytes;
    const { length } = await store.recoverLease('log');
    expect(length).toBeGreaterThanOrEqual(acked);
    this.ackedLogBytes = Math.max(this.ackedLogBytes, length);
  }

  async readLog(store) {
    const acked = this.ackedLogBytes;
    const reader = await store.open('log');
    expect(reader.length).toBeGreaterThanOrEqual(acked);
    const offset = this.world.random.int(0, reader.length);
    this.logReads.push({ offset, bytes: await reader.get({ offset, length: 400 }) });
  }

  /** With the faults over, the store must come back to full health, with all that it acknowledged. */
  async judge() {
    const { world } = this;
    world.calm();
    world.cutAllPower();
    await world.sleep(2 * LIMITS.leaseHardMs);
    const store = await openIn(new Process(world));
    for (const { id, condition } of (await store.status()).targets)
      if (condition === 'blank') await store.replaceTarget(id);
    expect(await store.heal({ deleteGraceMs: 0 })).toMatchObject({ unrecoverable: [], degraded: [], errors: [] });
    expect(await store.status()).toMatchObject({ status: 'healthy', leases: [] });
    expect(await store.scrub()).toMatchObject({ status: 'healthy' });
    for (const key of Object.keys(this.versions)) await this.read(store, key);

    const log =
      this.sessions.length > 0 && (await store.list({ prefix: 'log' })).objects.length > 0
        ? await store.get('log')
        : Buffer.alloc(0);
    const has = (offset, bytes) => log.subarray(offset, offset + bytes.length).equals(bytes);
    expect(log.length).toBeGreaterThanOrEqual(this.ackedLogBytes);
    expect(this.logReads.filter(({ offset, bytes }) => !has(offset, bytes))).toEqual([]);
    expect(
      this.sessions.filter(({ offset, bytes, ackedBytes }) => !has(offset, bytes.subarray(0, ackedBytes))),
    ).toEqual([]);
    // From where one writer began to where the next did, the bytes are those of one writer.
    const cuts = [...new Set([0, ...this.sessions.map(({ offset }) => offset), log.length])].sort((a, b) => a - b);
    for (const [i, end] of cuts.slice(1).entries()) {
      const written = this.sessions
        .filter(({ offset }) => offset === cuts[i])
        .map(({ bytes }) => bytes.subarray(0, end - cuts[i]));
      expect(written).toContainEqual(log.subarray(cuts[i], end));
    }
    await store.close();
    return log;
  }
}

/** Under faults any typed error is fair, but for one that says that checked bytes were wrong. */
function tolerate(world, error) {
  if (!(error instanceof ShardsmithError) || ['ERR_CORRUPT', 'ERR_IO', 'ERR_EXISTS'].includes(error.code)) throw error;
  world.count(error.code);
}

async function chaos(database, seed) {
  const world = await newWorld(database, seed, SHAPES[seed % SHAPES.length]);
  const history = new History(world);
  const { random } = world;
  const anyKey = () => random.pick(['a', 'b']);
  const isOver = () => world.nowMs > 12_000;
  const unexpected = [];
  const onError = (error) =>
    Promise.resolve()
      .then(() => tolerate(world, error))
      .catch((wrong) => unexpected.push(wrong));

  /** Starts a new process whenever the last has crashed. */
  async function actor(pauseMs, act, background = 'none') {
    while (!isOver()) {
      const process = new Process(world);
      const life = async () => {
        const store = await openIn(process, { background, onError });
        while (!isOver()) {
          await new Promise((resolve) => process.options.clock.schedule(random.int(0, pauseMs), resolve));
          await act(store).catch(onError);
        }
      };
      await Promise.race([life().catch(onError), process.crashed]);
    }
  }

  async function weather() {
    let hasWiped = false;
    while (!isOver()) {
      await world.sleep(random.int(200, 1500));
      const disk = random.pick([...world.disks.values()]);
      const event = random.pick(['outage', 'outage', 'disk power cut', 'power cut', hasWiped ? 'outage' : 'wipe']);
      world.count(event);
      if (event === 'power cut') world.cutAllPower();
      if (event === 'disk power cut') world.cutPower(disk);
      if (event === 'outage') {
        disk.isDown = true;
        world.schedule(random.int(100, 3000), () => Object.assign(disk, { isDown: false }));
      }
      if (event === 'wipe') {
        // Only once: what is promised of an acknowledged group is that it survives the loss of one more shard.
        hasWiped = true;
        world.cutPower(disk);
        disk.files.clear();
      }
    }
  }

  world.faults = { crash: 0.002, pause: 0.0015, lostRequest: 0.004, lostReply: 0.006 };
  const replace = (store) => history.replace(store, anyKey(), random.chance(0.15) ? 'delete' : 'put');
  const heal = async (store) => {
    const { shardsRebuilt, recovered } = await store.heal();
    if (shardsRebuilt > 0) world.count('rebuild');
    if (recovered.length > 0) world.count('recovery');
  };
  await world.run(
    Promise.all([
      actor(300, (store) => history.append(store)),
      actor(300, (store) => history.append(store)),
      actor(800, replace),
      actor(800, replace),
      actor(500, (store) => (random.chance(0.5) ? history.read(store, anyKey()) : history.readLog(store))),
      actor(2500, (store) => history.recover(store)),
      actor(2500, heal),
      actor(5000, (store) => store.scrub({ maxBytes: 1000 }), 'heal'),
      weather(),
    ]),
  );
  const log = await world.run(history.judge());
  expect(unexpected).toEqual([]);
  return { log, counts: world.counts };
}

/** Each prepares a scene, and gives the work that is to be cut short. */
const VICTIMS = {
  async put(history, store) {
    await history.replace(store, 'a', 'put');
    return (victim) => history.replace(victim, 'a', 'put');
  },
  async writer(history) {
    return (victim) => history.append(victim);
  },
  async recoverer(history, store) {
    const writer = await store.create('log');
    // The open group is just full, so its copy takes two groups.
    const bytes = seededBytes('log', 10 + 160);
    history.sessions.push({ offset: 0, bytes, ackedBytes: 10 });
    await writer.write(bytes.subarray(0, 10));
    await writer.sync();
    await writer.write(bytes.subarray(10));
    await history.world.sleep(100);
    return (victim) => history.recover(victim);
  },
  async healer(history, store) {
    await store.put('a', Buffer.of(1));
    await store.put('a', Buffer.of(2));
    history.versions.a = [{ bytes: Buffer.of(2) }];
    await store.drainTarget('disk0');
    history.world.disk('disk1').isDown = true;
    return (victim) => victim.heal({ deleteGraceMs: 0 });
  },
};

onEachDatabase((database) => {
  const seeds = SEEDS || { sqlite: 8, postgres: 2 }[database];

  test(`no acknowledged byte is lost and no wrong byte read, in ${seeds} runs of chaos`, {
    timeout: 60_000 * seeds,
  }, async () => {
    const seen = new Set();
    for (let seed = 0; seed < seeds; seed++) {
      const { counts } = await chaos(database, seed).catch((error) => {
        throw Object.assign(error, { message: `seed ${seed}: ${error.message}` });
      });
      for (const name of Object.keys(counts)) seen.add(name);
    }
    const expected = ['crash', 'pause', 'lostReply', 'power cut', 'sync', 'put', 'read', 'rebuild', 'ERR_LEASE_LOST'];
    expect([...seen]).toEqual(expect.arrayContaining(expected));
  });

  test.each(Object.keys(VICTIMS))('a power cut at any step of a %s loses nothing', async (role) => {
    let step = 1;
    for (let isCutShort = true; isCutShort; step += database === 'sqlite' ? 1 : 11) {
      const world = await newWorld(database, 'steps', { code: 'rs-2-1', disks: 5 });
      const history = new History(world);
      const scene = async () => {
        const work = await VICTIMS[role](history, await openIn(new Process(world)));
        const victim = new Process(world);
        const store = await openIn(victim);
        victim.stepsLeft = step;
        await Promise.race([work(store), victim.crashed]);
        isCutShort = victim.isDead;
        await history.judge();
      };
      await world.run(scene()).catch((error) => {
        throw Object.assign(error, { message: `step ${step}: ${error.message}` });
      });
      await world.database.close();
    }
    expect(step).toBeGreaterThan(20);
  });
});

test('a seed always gives the same run', async () => {
  expect(await chaos('sqlite', 1)).toEqual(await chaos('sqlite', 1));
});
