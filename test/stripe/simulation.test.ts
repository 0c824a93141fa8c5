import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { resolveCode } from '../../lib/coder/index.js';
import { shardOf, unitsOf } from '../../lib/codes/code.js';
import { parseHeader } from '../../lib/format/header.js';
import { allShards, dataRanges, stripesOf, unitBytes } from '../../lib/format/layout.js';
import { runPosition } from '../../lib/format/spans.js';
import { MemoryTarget, openStripedReader, reconstruct, ShardsmithError } from '../../lib/index.js';
import { rankOf, unitsIn } from '../codes/model.js';
import { seededBytes } from '../support/bytes.js';
import { never, systemError } from '../support/faulty-target.js';
import { readAllFrom, shardIn, targetsFor, writeTo } from '../support/groups.js';
import { seededRandom } from '../support/random.js';
import { stopRealTimeInTests, VirtualClock } from '../support/virtual-clock.js';

stopRealTimeInTests();

const CODES = [
  'rs-6-3',
  'rs-3-2',
  'rs-vandermonde-4-2',
  'rs-legacy-4-3',
  'xor-3-1',
  'hhxor-6-3',
  'lrc-6-2-2',
  'lrc-5-2-1',
];
const RUNS = Number(process.env.SIMULATION_RUNS ?? 300);

const determines = (code, have, wanted) => rankOf(code, have) === rankOf(code, [...have, ...wanted]);

function drawGroup(random, code) {
  const options = { code, cellBytes: random.pick([16, 50, 64]), spanBytes: random.pick([16, 24, 64]) };
  const stripeBytes = options.cellBytes * resolveCode(code).code.dataShards;
  const length = random.chance(0.2) ? random.int(0, 20) : random.int(1, 4 * stripeBytes);
  return { options, bytes: seededBytes(random.next(), length) };
}

/** Each fault harms one target. It may return a test for the ranges of the stored shard that cannot be read. */
const READ_FAULTS = {
  missing: ({ target }) => void target.shards.clear(),
  flipped({ target, random, body }) {
    for (let i = random.int(1, 3); i > 0 && body.length > 0; i--)
      shardIn(target)[body.start + random.int(0, body.length - 1)] ^= 4;
  },
  cut: ({ target, name, random, body }) =>
    void target.shards.set(name, shardIn(target).subarray(0, body.start + random.int(0, body.length))),
  shifted({ target, name, random, body }) {
    const at = body.start + random.int(0, body.length);
    target.shards.set(
      name,
      Buffer.concat([shardIn(target).subarray(0, at), Buffer.of(7), shardIn(target).subarray(at)]),
    );
  },
  stale: ({ target, name, stale }) => void target.shards.set(name, stale),
  copyOfAnother: ({ target, name, other }) => void target.shards.set(name, other),
  errors({ target }) {
    target.fault = () => Promise.reject(systemError('EIO'));
    return () => true;
  },
  hangs({ target }) {
    target.fault = never;
    return () => true;
  },
  badSector({ target, random, body }) {
    const at = body.start + random.int(0, body.length);
    const covers = (position, length) => position <= at && at < position + length;
    target.fault = ({ position, length }, proceed) =>
      covers(position, length) ? Promise.reject(systemError('EIO')) : proceed();
    return covers;
  },
  shortReads({ target, random, body }) {
    const end = body.start + random.int(0, body.length);
    target.fault = async ({ position }, proceed) => Math.max(0, Math.min(await proceed(), end - position));
    return (position, length) => position + length > end;
  },
  slow({ target, clock, random }) {
    target.fault = (_, proceed) => clock.sleep(random.int(100, 900)).then(proceed);
  },
  failsOnce({ target }) {
    target.fault = () => {
      target.fault = undefined;
      return Promise.reject(systemError('ECONNRESET'));
    };
  },
};

async function readRun(code, seed) {
  const random = seededRandom(seed);
  const clock = new VirtualClock();
  const { options, bytes } = drawGroup(random, code);
  const [targets, staleTargets] = [targetsFor(code), targetsFor(code)];
  await writeTo(targets, [bytes], options);
  await writeTo(staleTargets, [seededBytes(`stale ${seed}`, bytes.length)], options);
  const originals = targets.map((target) => Buffer.from(shardIn(target)));
  const { group } = parseHeader(originals[0]);
  const start = originals[0].readUInt16LE(10);

  // The reader opens healthy shards, so that every fault meets it in mid-flight.
  const reader = await clock.run(
    openStripedReader(random.shuffle(targets), { clock, timeoutMs: 1000, hedge: random.chance(0.8) }),
  );
  const unreadable = [];
  const harmed = random.shuffle(allShards(group)).slice(0, random.int(0, group.totalShards - group.dataShards + 3));
  for (const shard of harmed) {
    const target = targets[shard];
    const [name] = target.shards.keys();
    const body = { start, length: originals[shard].lastIndexOf('\x89SEALED', undefined, 'latin1') - start };
    const [stale, other] = [shardIn(staleTargets[shard]), originals[(shard + 1) % group.totalShards]];
    unreadable[shard] = random.pick(Object.values(READ_FAULTS))({ target, name, random, clock, body, stale, other });
  }
  for (const target of targets) {
    target.on('read', (call, proceed) =>
      clock.sleep(random.int(1, 3)).then(() => (target.fault ? target.fault(call, proceed) : proceed())),
    );
  }

  const isReadable = (stripe, unit, span) => {
    const length = Math.min(group.spanBytes, unitBytes(group, stripe, unit) - span * group.spanBytes);
    if (length <= 0) return true;
    const shard = shardOf(group, unit);
    const position = runPosition(group, { stripe, unit, firstSpan: span });
    const [now, then] = [shardIn(targets[shard]), originals[shard]].map((stored) =>
      stored?.subarray(position, position + length + 4),
    );
    return now !== undefined && then.equals(now) && !unreadable[shard]?.(position, length + 4);
  };
  const units = unitsOf(group, allShards(group));
  const canRead = (from, to) =>
    [...stripesOf(group, bytes.length, from, to)].every((stripe) =>
      dataRanges(stripe, from, to).every((range) => {
        for (let span = Math.floor(range.from / group.spanBytes); span * group.spanBytes < range.to; span++) {
          const have = units.filter((unit) => isReadable(stripe, unit, span));
          if (!have.includes(range.unit) && !determines(resolveCode(code).code, have, [range.unit])) return false;
        }
        return true;
      }),
    );

  const from = random.int(0, bytes.length);
  const part = Buffer.alloc(random.int(0, bytes.length - from));
  const [whole, ranged] = await clock.run(
    Promise.allSettled([buffer(reader.createReadStream()), reader.read(part, from).then(() => part)]),
  );
  await clock.run(reader.close());
  for (const [outcome, start, end] of [
    [whole, 0, bytes.length],
    [ranged, from, from + part.length],
  ]) {
    const expected = canRead(start, end) ? bytes.toString('hex', start, end) : 'ERR_UNRECOVERABLE';
    expect(outcome.value?.toString('hex') ?? outcome.reason.code ?? outcome.reason, `seed ${seed}`).toBe(expected);
  }
  expect(
    targets.map(({ openHandles }) => openHandles),
    `seed ${seed}`,
  ).toEqual(targets.map(() => 0));

  // Now the faults meet the search for shards too. Whatever is rebuilt must be the original.
  const staleCount = targets.filter((target, i) => shardIn(target) === shardIn(staleTargets[i])).length;
  const rivalCount = targets.filter(shardIn).length - staleCount;
  const isMostlyStale = staleCount >= Math.min(group.dataShards, Math.max(1, rivalCount));
  const [shard, spare] = [random.pick(harmed) ?? 0, new MemoryTarget()];
  const rebuilt = await clock
    .run(reconstruct(targets, { [shard]: spare }, { clock, timeoutMs: 1000 }))
    .catch((error) => error);
  if (rebuilt instanceof Error)
    expect([rebuilt instanceof ShardsmithError, spare.shards.size], `seed ${seed}`).toEqual([true, 0]);
  else if (!isMostlyStale) expect(originals[shard].equals(shardIn(spare)), `seed ${seed}`).toBe(true);
  if (harmed.length <= resolveCode(code).code.tolerance)
    expect(rebuilt.rebuilt ?? rebuilt, `seed ${seed}`).toEqual([shard]);
  return whole.status;
}

async function writeRun(code, seed) {
  const random = seededRandom(seed);
  const clock = new VirtualClock();
  const { options, bytes } = drawGroup(random, code);
  const targets = targetsFor(code);
  const failed = new Set();
  targets.forEach((target, shard) => {
    const kind = random.chance(0.2) ? random.pick(['list', 'create', 'write', 'write', 'commit']) : undefined;
    const fullAt = random.int(0, 300);
    const fault = random.pick([
      never,
      () => Promise.reject(systemError('ENOSPC')),
      () => Promise.reject(new Error('odd')),
    ]);
    target.intercept = async (call, proceed) => {
      await clock.sleep(random.int(1, 3));
      if (call.kind !== kind || call.position + call.length < fullAt) return proceed();
      failed.add(shard);
      return fault();
    };
  });
  const cuts = [0, random.int(0, bytes.length), random.int(0, bytes.length), bytes.length].sort((a, b) => a - b);
  const chunks = cuts.slice(1).map((end, i) => bytes.subarray(cuts[i], end));
  const result = await clock
    .run(writeTo(targets, chunks, { ...options, clock, timeoutMs: 1000 }))
    .catch((error) => error);

  const model = resolveCode(code).code;
  const left = allShards(model).filter((shard) => !failed.has(shard));
  const decodesWithout = (lost) =>
    rankOf(
      model,
      unitsIn(
        model,
        left.filter((shard) => shard !== lost),
      ),
    ) ===
    model.dataShards * model.parts;
  if (left.length === 0 || !left.every(decodesWithout)) {
    expect(result.code, `seed ${seed}`).toBe('ERR_WRITE_QUORUM');
    expect(
      targets.flatMap((target) => [...target.shards.keys()]),
      `seed ${seed}`,
    ).toEqual([]);
    return 'rejected';
  }
  expect(result.missing ?? result, `seed ${seed}`).toEqual([...failed].sort((a, b) => a - b));
  targets[random.pick(left)].shards.clear();
  expect(bytes.equals(await clock.run(readAllFrom(targets, { clock, timeoutMs: 1000 }))), `seed ${seed}`).toBe(true);
  return 'fulfilled';
}

for (const [what, run] of [
  ['reads give the right bytes, and fail only when nothing could decode', readRun],
  ['writes survive one more loss, or fail and leave nothing', writeRun],
]) {
  test.each(CODES)(`%s: ${what}`, async (code) => {
    const outcomes = new Set();
    for (let i = 0; i < RUNS; i++) outcomes.add(await run(code, `${code}/${i}`));
    expect([...outcomes].sort()).toEqual(['fulfilled', 'rejected']);
  });
}
