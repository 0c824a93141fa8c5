// Encodes a real file, loses three shards, corrupts a fourth, and gets the file back.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { projectRoot } from './commands.mjs';

const original = resolve(process.env.INIT_CWD ?? '.', process.argv[2] ?? process.execPath);
const scratch = mkdtempSync(join(tmpdir(), 'shardsmith-demo-'));
const [shards, restored] = [join(scratch, 'shards'), join(scratch, 'restored')];

function shardsmith(...args: string[]): void {
  console.log(`\n$ shardsmith ${args.join(' ')}`);
  execFileSync(process.execPath, [join(projectRoot, 'dist/cli/main.js'), ...args], { stdio: 'inherit' });
}

try {
  shardsmith('encode', original, '--out', shards, '--code', 'rs-10-4');

  const paths = readdirSync(shards)
    .sort()
    .map((name) => join(shards, name));
  console.log('\nDeleting shards 0, 4 and 11, and flipping a bit in shard 7.');
  for (const shard of [0, 4, 11]) rmSync(paths[shard]!);
  const victim = readFileSync(paths[7]!);
  victim[victim.length >> 1]! ^= 1;
  writeFileSync(paths[7]!, victim);

  shardsmith('decode', shards, '--out', restored);
  if (!readFileSync(restored).equals(readFileSync(original))) throw new Error('the restored file differs');
  console.log('\nThe restored file is identical to the original.');
} finally {
  rmSync(scratch, { recursive: true });
}
