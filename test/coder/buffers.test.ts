import { expect, it } from 'vitest';
import { decodeBuffer, describeCode, encodeBuffer, registerCode } from '../../lib/index.js';
import { seededBytes } from '../support/bytes.js';
import { seededRandom } from '../support/random.js';

const THIRDS = [0, 1, 2].map((row) => [0, 1, 2, 3, 4, 5].map((column) => (column % 3 === row ? column + 1 : 0)));
registerCode({ name: 'thirds', parts: 3, matrix: THIRDS });

it.each([
  'rs-1-1',
  'rs-vandermonde-5-3',
  'rs-legacy-6-3',
  'xor-2-1',
  'hhxor-10-4',
  'lrc-7-3-2',
  'lrc-200-20-8',
  'thirds',
])('%s survives its tolerance in self-describing shards', async (code) => {
  const random = seededRandom(code);
  for (const length of [0, 1, 5, 70_001]) {
    const bytes = seededBytes(code, length);
    const survivors = random.shuffle(await encodeBuffer(bytes, { code })).slice(describeCode(code).tolerance);
    expect((await decodeBuffer(survivors)).equals(bytes)).toBe(true);
  }
});
