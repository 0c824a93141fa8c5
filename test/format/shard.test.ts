import { describe, expect, test } from 'vitest';
import { encodeHeader, parseHeader } from '../../lib/format/header.js';
import { decodeBuffer, encodeBuffer, MemoryTarget, ShardsmithError } from '../../lib/index.js';
import { probeShard } from '../../lib/stripe/probe.js';
import { modelCrc } from '../native/model.js';
import { seededBytes } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';

const u32 = (...values) => Buffer.from(Uint32Array.from(values).buffer);

/** Changes a header, and gives it a checksum that fits. */
function forgeHeader(shard, edit) {
  const copy = Buffer.from(shard);
  const checksumAt = copy.readUInt16LE(10) - 4;
  edit(copy);
  copy.writeUInt32LE(modelCrc(copy.subarray(0, checksumAt)), checksumAt);
  return copy;
}

test('a shard is laid out as its page in the docs says', async () => {
  const bytes = seededBytes('format', 50);
  const label = Buffer.from('hi');
  const shards = await encodeBuffer(bytes, { code: 'xor-2-1', cellBytes: 20, spanBytes: 16, label });
  const id = shards[1].subarray(32, 48);
  const fields = Buffer.from('0100' + '3e00' + '0100' + '0200' + '0300' + '0100' + '14000000' + '10000000', 'hex');
  const body = Buffer.concat([
    Buffer.from('\x89SHARD\r\n', 'latin1'),
    fields,
    u32(modelCrc(Buffer.of(1, 1))),
    id,
    Buffer.from('\x07xor-2-1hi'),
  ]);
  const header = Buffer.concat([body, u32(modelCrc(body))]);

  const xor = (a, b) => Buffer.from(a.map((byte, i) => byte ^ b[i]));
  const spansOf = (first) => [
    bytes.subarray(first * 20, first * 20 + 16),
    bytes.subarray(first * 20 + 16, first * 20 + 20),
    bytes.subarray(40 + first * 5, 45 + first * 5),
  ];
  const spans = [spansOf(0), spansOf(1), spansOf(0).map((span, i) => xor(span, spansOf(1)[i]))];
  const places = [
    [40, 0],
    [40, 16],
    [10, 20],
  ];
  const framed = spans[1].flatMap((span, i) => {
    const mask = modelCrc(Buffer.concat([id, u32(1, ...places[i], 0)]));
    return [span, u32(modelCrc(span) ^ mask)];
  });
  const digests = spans.map((ofShard) => modelCrc(u32(...ofShard.map((span) => modelCrc(span)))));
  const seal = Buffer.concat([Buffer.from('\x89SEALED\n', 'latin1'), u32(50, 0, ...digests)]);
  const expected = Buffer.concat([header, ...framed, seal, u32(modelCrc(Buffer.concat([body, seal]))), header]);
  expect(shards[1].toString('hex')).toBe(expected.toString('hex'));
});

test('shards of a newer version are not called damaged', async () => {
  const shards = await encodeBuffer(seededBytes('newer', 1000));
  const newer = shards.map((shard) => forgeHeader(shard, (header) => header.writeUInt16LE(2, 8)));
  await expect(decodeBuffer(newer)).rejects.toMatchObject({ code: 'ERR_UNSUPPORTED_VERSION', details: { version: 2 } });
});

test('a header that claims a huge cell is invalid, and the other shards do', async () => {
  const bytes = seededBytes('huge', 1000);
  const shards = await encodeBuffer(bytes);
  shards[0] = forgeHeader(shards[0], (header) => header.writeUInt32LE(0xfffffff0, 20));
  expect(parseHeader(shards[0]).kind).toBe('invalid');
  expect(await decodeBuffer(shards)).toEqual(bytes);
});

test('a shard that is stored as data is not mistaken for the shard around it', async () => {
  const [inner] = await encodeBuffer(seededBytes('inner', 100), { code: 'rs-1-1' });
  const [outer] = await encodeBuffer(inner, { code: 'rs-1-1' });
  const cutAfterInner = outer.subarray(0, outer.indexOf(inner) + inner.length);
  await expect(decodeBuffer([cutAfterInner])).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
});

describe('fuzzing', () => {
  test('no header, with or without a good checksum, crashes the parser or makes it read much', async () => {
    const random = seededRandom('headers');
    const [original] = await encodeBuffer(seededBytes('fuzz', 300), { code: 'hhxor-4-2', label: Buffer.from('label') });
    const target = new MemoryTarget();
    const kinds = new Set();
    for (let round = 0; round < 20_000; round++) {
      const scramble = (bytes) => {
        for (let i = random.int(1, 4); i > 0; i--) {
          bytes[random.chance(0.7) ? random.int(8, 50) : random.int(0, bytes.length - 1)] = random.pick([
            0,
            1,
            255,
            random.int(0, 255),
          ]);
        }
      };
      let shard = Buffer.from(original);
      if (random.chance(0.7)) shard = forgeHeader(shard, scramble);
      else scramble(shard);
      if (random.chance(0.2)) shard = shard.subarray(0, random.int(0, shard.length));
      const parsed = parseHeader(shard);
      kinds.add(parsed.kind);
      if (parsed.kind === 'header')
        expect(encodeHeader(parsed).equals(shard.subarray(0, shard.readUInt16LE(10)))).toBe(true);
      if (round % 10 !== 0) continue;
      target.shards.set('shard', shard);
      expect((await probeShard({ target, name: 'shard' })).bytesRead).toBeLessThanOrEqual(4 * shard.length);
    }
    expect([...kinds].sort()).toEqual(['header', 'invalid', 'newer', 'short']);
  });

  test('sets of forged shards give the right bytes or a typed error', async () => {
    const random = seededRandom('sets');
    const bytes = seededBytes('sets', 500);
    const shards = await encodeBuffer(bytes, { code: 'rs-2-2', cellBytes: 64 });
    for (let round = 0; round < 1000; round++) {
      const [at, value] = [random.int(12, 54), random.int(0, 255)];
      const forged = shards.map((shard) =>
        random.chance(0.7) ? forgeHeader(shard, (header) => header.writeUInt8(value, at)) : shard,
      );
      const outcome = await decodeBuffer(forged).catch((error) => error);
      expect(outcome instanceof ShardsmithError || bytes.equals(outcome), `round ${round}: ${outcome}`).toBe(true);
    }
  });
});
