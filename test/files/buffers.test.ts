import { describe, expect, test } from 'vitest';
import { decodeBuffer, encodeBuffer, registerCode } from '../../lib/index.js';
import { seededBytes } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';

const CODES = [
  'rs-6-3',
  'RS-10-4-1k',
  'rs-vandermonde-5-3',
  'rs-legacy-6-3',
  'xor-2-1',
  'hhxor-10-4',
  'lrc-12-2-2',
  'lrc-7-3-1',
  'rs-1-1',
  'rs-255-1',
];

test.each(CODES)('%s: any length comes back from shuffled shards, with one lost', async (code) => {
  const random = seededRandom(code);
  const cellBytes = code.endsWith('k') ? undefined : 1023;
  for (const length of [0, 1, 5, 6137, 6138, 6139, random.int(0, 100_000), random.int(0, 600_000)]) {
    const bytes = seededBytes(length, length);
    const shards = random.shuffle(await encodeBuffer(bytes, { code, cellBytes })).slice(1);
    expect((await decodeBuffer([null, ...shards])).equals(bytes), `${length} bytes`).toBe(true);
  }
});

test('several stripes of the default size come back from parity', async () => {
  const bytes = seededBytes('large', 20_000_003);
  const shards = await encodeBuffer(bytes);
  expect((await decodeBuffer(shards.slice(3))).equals(bytes)).toBe(true);
});

test('a small file costs little more than its share', async () => {
  const shards = await encodeBuffer(seededBytes('small', 102_400), { code: 'rs-10-4' });
  expect(Buffer.concat(shards).length).toBeLessThanOrEqual(1.5 * 102_400);
});

test('the bytes around a view reach no shard, and nor do those of an earlier call', async () => {
  await encodeBuffer(Buffer.alloc(5000, 0xff));
  const backing = Buffer.alloc(5000, 0xff).fill(0, 2000, 2005);
  const shards = await encodeBuffer(backing.subarray(2000, 2005));
  expect(backing.indexOf(0)).toBe(2000);
  for (const shard of shards) expect(Buffer.from(shard.buffer).includes('ffffffff', 0, 'hex')).toBe(false);
  expect(shards.slice(6).map((parity) => parity[parity.readUInt16LE(10)])).toEqual([0, 0, 0]);
});

describe('damage', async () => {
  const bytes = seededBytes('damage', 6000);
  const encode = () => encodeBuffer(bytes, { cellBytes: 100 });

  test('with three shards gone, any one byte of a header or footer can be flipped', async () => {
    const [victim, ...others] = (await encode()).slice(3);
    const footerAt = victim.lastIndexOf('\x89SEALED', undefined, 'latin1');
    for (const at of [...victim.keys()].filter((i) => i < victim.readUInt16LE(10) || i >= footerAt)) {
      const flipped = Buffer.from(victim);
      flipped[at] ^= 0xff;
      expect((await decodeBuffer([flipped, ...others])).equals(bytes), `byte ${at}`).toBe(true);
    }
  });

  test.each([
    ['has a bad span', (shard, i) => shard.fill(0, 100 + 104 * i, 104 + 104 * i)],
    ['is cut by a byte', (shard) => shard.subarray(0, -1)],
    ['has bytes added', (shard) => Buffer.concat([shard, Buffer.from('\r\n')])],
    ['has lost its header', (shard) => shard.fill(0, 0, 20)],
  ])('every shard %s', async (_, harm) => {
    expect(await decodeBuffer((await encode()).map(harm))).toEqual(bytes);
  });

  test('two copies of a shard make up for each other', async () => {
    const [victim, ...others] = (await encode()).slice(3);
    const copies = [200, 700].map((at) => Buffer.from(victim).fill(0, at, at + 8));
    expect(await decodeBuffer([...copies, ...others])).toEqual(bytes);
  });

  test('too few shards are refused, with their numbers', async () => {
    await expect(decodeBuffer((await encode()).slice(4))).rejects.toMatchObject({
      code: 'ERR_UNRECOVERABLE',
      details: { missing: [0, 1, 2, 3] },
    });
    await expect(decodeBuffer([])).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
  });

  test('stray shards of a tiny file never stand in for a group that is beyond repair', async () => {
    const strays = (await encodeBuffer(Buffer.of(1))).slice(0, 3);
    await expect(decodeBuffer([...strays, (await encode())[5]])).rejects.toMatchObject({ code: 'ERR_UNRECOVERABLE' });
    expect(await decodeBuffer([...strays, ...(await encode()).slice(3)])).toEqual(bytes);
  });
});

test('a registered code works, and its shards name it', async () => {
  registerCode({
    name: 'pair',
    matrix: [
      [1, 1],
      [1, 2],
    ],
  });
  const shards = await encodeBuffer(Buffer.from('mine'), { code: 'pair' });
  expect(String(await decodeBuffer(shards.slice(2)))).toBe('mine');
});

test('bad arguments are refused', async () => {
  const calls = [
    encodeBuffer('text'),
    encodeBuffer(new Float64Array(2)),
    encodeBuffer(Buffer.of(1), 'rs-6-3'),
    decodeBuffer(Buffer.of(1)),
    decodeBuffer(['text']),
  ];
  for (const call of calls) await expect(call).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
});

test('an input that is transferred in mid-call is an error, not a shorter file', async () => {
  const bytes = new Uint8Array(1_000_000);
  const encoding = encodeBuffer(bytes, { cellBytes: 1000 });
  structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
  await expect(encoding).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' });
});
