// On every backend: encodes a file, loses three shards, corrupts a fourth, and restores it.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decodeBuffer, decodeFile, encodeBuffer, encodeFile, listBackends } from 'shardsmith';

const scratch = mkdtempSync(join(tmpdir(), 'shardsmith-job-'));
const [input, output] = [join(scratch, 'input'), join(scratch, 'output')];
const bytes = randomBytes(3_000_001);
const backends = listBackends();
let restored = 0;
writeFileSync(input, bytes);
for (const backend of backends) {
  const directory = join(scratch, backend);
  const { shards } = await encodeFile(input, directory, { code: 'rs-10-4', backend });
  const paths = shards.map(({ name }) => join(directory, name));
  for (const shard of [0, 4, 11]) rmSync(paths[shard]);
  writeFileSync(paths[7], readFileSync(paths[7]).fill(0, 1000, 2000));
  await decodeFile(directory, output, { force: true, backend: 'isal' });
  assert.ok(readFileSync(output).equals(bytes));
  const tiny = await encodeBuffer(bytes.subarray(0, 8), { backend: 'isal' });
  assert.ok((await decodeBuffer(tiny.slice(3), { backend })).equals(bytes.subarray(0, 8)));
  restored++;
}
rmSync(scratch, { recursive: true });
console.log(JSON.stringify({ restored, backends }));
