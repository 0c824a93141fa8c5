import { setImmediate } from 'node:timers/promises';
import { ShardsmithError } from '../../lib/base/errors.js';
import { selectNames } from '../../lib/targets/names.js';
import { seededRandom } from './random.js';

const EPOCH_MS = 1_800_000_000_000;
const NO_FAULTS = { crash: 0, pause: 0, lostRequest: 0, lostReply: 0 };
const never = () => new Promise(() => {});
const unavailable = (what) => new ShardsmithError('ERR_UNAVAILABLE', `simulated: ${what}`);

/**
 * Virtual time, disks and processes around a real database. Every request of a process is a step, which takes a
 * random time and at which the process may crash or be paused, or the request or its reply may be lost.
 */
export class World {
  nowMs = 0;
  faults = NO_FAULTS;
  processes = new Set();
  disks = new Map();
  /** How often each kind of thing has happened. */
  counts = {};
  #timers = [];
  #transaction;

  constructor(seed, database) {
    this.random = seededRandom(seed);
    this.database = database;
  }

  count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  schedule(delayMs, callback) {
    const timer = { atMs: this.nowMs + delayMs, callback };
    this.#timers.splice(this.#timers.findLastIndex(({ atMs }) => atMs <= timer.atMs) + 1, 0, timer);
    return () => {
      this.#timers = this.#timers.filter((other) => other !== timer);
    };
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.schedule(delayMs, resolve));
  }

  /** Lets time pass until `work` ends. Time stands still while the real database works. */
  async run(work) {
    let hasEnded = false;
    const ended = work.finally(() => {
      hasEnded = true;
    });
    ended.catch(() => {});
    for (let idleTurns = 0; ; ) {
      await setImmediate();
      if (this.#transaction) await this.#transaction;
      else if (hasEnded) return ended;
      else if (this.#timers.length > 0) {
        const timer = this.#timers.shift();
        this.nowMs = timer.atMs;
        idleTurns = 0;
        timer.callback();
      } else if (++idleTurns > 10_000) throw new Error('the simulation waits for nothing');
    }
  }

  /** Transactions take turns, so that the order of their effects depends on the seed alone. */
  transact(work) {
    const result = Promise.resolve(this.#transaction).then(work);
    const done = result
      .catch(() => {})
      .then(() => {
        if (this.#transaction === done) this.#transaction = undefined;
      });
    this.#transaction = done;
    return result;
  }

  disk(name) {
    if (!this.disks.has(name)) this.disks.set(name, { files: new Map(), isDown: false });
    return this.disks.get(name);
  }

  /** A file that was not committed is gone, cut short, or has a stretch of zeros. */
  cutPower({ files }) {
    const { random } = this;
    for (const [name, file] of files) {
      if (file.isCommitted) continue;
      const at = random.int(0, file.bytes.length);
      file.bytes = random.chance(0.5)
        ? file.bytes.subarray(0, at)
        : Buffer.from(file.bytes).fill(0, at, random.int(at, file.bytes.length));
      file.isBroken = true;
      if (random.chance(0.2)) files.delete(name);
    }
  }

  cutAllPower() {
    for (const process of this.processes) process.crash();
    for (const disk of this.disks.values()) this.cutPower(disk);
  }

  calm() {
    this.faults = NO_FAULTS;
    for (const disk of this.disks.values()) disk.isDown = false;
  }
}

/** One process's view of the world: its clock, its database connection and its targets. */
export class Process {
  /** It crashes at the step that brings this to 0. */
  stepsLeft = Infinity;
  isDead = false;
  #pausedUntilMs = 0;
  #announceCrash;
  crashed = new Promise((resolve) => {
    this.#announceCrash = resolve;
  });

  constructor(world) {
    this.world = world;
    world.processes.add(this);
    this.options = { clock: this.#clock, openTarget: (location) => this.#target(location) };
    const real = world.database;
    const transact = (work) => this.#step(() => world.transact(work));
    this.database = {
      ...real,
      losesReplies: true,
      read: (work) => transact(() => real.read(work)),
      write: (work) => transact(() => real.write(({ db }) => work({ db, now: EPOCH_MS + world.nowMs }))),
      close: async () => {},
    };
  }

  crash() {
    this.isDead = true;
    this.world.processes.delete(this);
    this.#announceCrash();
  }

  #clock = {
    now: () => this.world.nowMs,
    schedule: (delayMs, callback) => {
      const { world } = this;
      const fire = () => {
        if (world.nowMs < this.#pausedUntilMs) cancel = world.schedule(this.#pausedUntilMs - world.nowMs, fire);
        else if (!this.isDead) callback();
      };
      let cancel = world.schedule(delayMs, fire);
      return () => cancel();
    },
  };

  async #step(effect) {
    const { world } = this;
    const strikes = (fault) => {
      const isStruck = world.random.chance(world.faults[fault]);
      if (isStruck) world.count(fault);
      return isStruck;
    };
    const travel = () => new Promise((resolve) => this.#clock.schedule(world.random.int(1, 5), resolve));
    if (strikes('pause')) this.#pausedUntilMs = world.nowMs + world.random.int(500, 5000);
    await travel();
    if (--this.stepsLeft === 0 || strikes('crash')) this.crash();
    if (this.isDead) await never();
    if (strikes('lostRequest')) throw unavailable('the request was lost');
    const result = await effect();
    await travel();
    if (strikes('lostReply')) throw unavailable('the reply was lost');
    return result;
  }

  #target(location) {
    const disk = this.world.disk(location);
    const call = (effect) =>
      this.#step(() => {
        if (disk.isDown) throw unavailable(`${location} is down`);
        return effect();
      });
    const find = (name) => {
      if (disk.files.has(name)) return disk.files.get(name);
      throw new ShardsmithError('ERR_NOT_FOUND', `${location} has no ${name}`);
    };
    const create = (name) => {
      if (disk.files.has(name)) throw new ShardsmithError('ERR_EXISTS', `${location} has ${name} already`);
      const file = { bytes: Buffer.alloc(0), isCommitted: false, isBroken: false };
      disk.files.set(name, file);
      const change = (changes) =>
        call(() => {
          if (file.isBroken) throw unavailable('the connection was reset');
          Object.assign(file, changes());
        });
      return {
        write: (buffers) => change(() => ({ bytes: Buffer.concat([file.bytes, ...buffers]) })),
        commit: () => change(() => ({ isCommitted: true })),
        abort: async () => {},
      };
    };
    const read = ({ bytes }, buffers, position) =>
      buffers.reduce((filled, buffer) => filled + bytes.subarray(position + filled).copy(buffer), 0);
    return {
      location,
      create: (name) => call(() => create(name)),
      open: async (name) => ({
        size: () => call(() => find(name).bytes.length),
        read: (buffers, position) => call(() => read(find(name), buffers, position)),
        close: async () => {},
      }),
      async *list(options) {
        yield* await call(() => selectNames(disk.files.keys(), options));
      },
      delete: (name) => call(() => void disk.files.delete(name)),
      rename: () => Promise.reject(new Error('the store renames nothing')),
    };
  }
}
