import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createCoder, createStripedWriter, encodeFile, openStripedReader } from '../../lib/index.js';
import { seededBytes, sha256 } from './bytes.js';
import { FaultyTarget } from './faulty-target.js';
import { scratchDirectory } from './files.js';

export function targetsFor(code) {
  return Array.from({ length: createCoder(code).totalShards }, () => new FaultyTarget());
}

export async function writeTo(targets, chunks, options) {
  const writer = createStripedWriter(targets, options);
  await pipeline(Readable.from(chunks), writer);
  return writer.result;
}

/** A group of seeded bytes, with each shard on a target of its own. */
export async function writeGroup(length, { code = 'rs-6-3', ...options } = {}) {
  const bytes = seededBytes(`${code}/${length}`, length);
  const targets = targetsFor(code);
  await writeTo(targets, [bytes], { code, ...options });
  return { bytes, targets };
}

export async function readAllFrom(targets, options) {
  const reader = await openStripedReader(targets, options);
  return buffer(reader.createReadStream()).finally(() => reader.close());
}

/** The only shard of a memory target. */
export function shardIn(target) {
  return [...target.shards.values()][0];
}

/** A file of seeded bytes, encoded into a directory. */
export async function encodedFile(length, { seed = length, ...options } = {}) {
  const root = scratchDirectory();
  const [input, directory, output] = ['file.bin', 'shards', 'output'].map((name) => join(root, name));
  const bytes = seededBytes(seed, length);
  writeFileSync(input, bytes);
  const { shards } = await encodeFile(input, directory, options);
  return { root, input, directory, output, bytes, paths: shards.map(({ name }) => join(directory, name)) };
}

export function editFile(path, edit) {
  const bytes = readFileSync(path);
  writeFileSync(path, edit(bytes) ?? bytes);
}

export function flipBit(path, position) {
  editFile(path, (bytes) => {
    bytes[position < 0 ? bytes.length + position : position] ^= 1;
  });
}

/** Every file's name and content, in a form that compares quickly. */
export function snapshot(directory) {
  const names = readdirSync(directory).sort();
  return Object.fromEntries(names.map((name) => [name, sha256(readFileSync(join(directory, name)))]));
}
