import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import {
  allocShards,
  DirectoryTarget,
  encodeFile,
  MemoryTarget,
  openTarget,
  repairFile,
  verifyFile,
} from '../../lib/index.js';
import { seededBytes } from '../support/bytes.js';
import { scratchDirectory } from '../support/files.js';
import { readAllFrom } from '../support/groups.js';
import { localNode } from '../support/nodes.js';
import { newBucket, S3_ENDPOINT } from '../support/s3.js';
import { download, namesOf, someShard, upload } from '../support/uploads.js';

const KINDS = {
  memory: async () => new MemoryTarget(),
  directory: async () => new DirectoryTarget(scratchDirectory()),
  node: async () => (await localNode()).target,
  async s3() {
    const { url, options } = await newBucket();
    return openTarget(`${url}/some prefix/é+`, options);
  },
};

const failsWith = (work, code) => expect(work).rejects.toMatchObject({ code });

for (const [kind, newTarget] of Object.entries(KINDS)) {
  describe.skipIf(kind === 's3' && !S3_ENDPOINT)(kind, () => {
    test('stores pieces of shared memory that are reused after each write', async () => {
      const [target, shard] = [await newTarget(), await someShard(11_000_000)];
      const [reused] = allocShards(1, 700_001);
      const started = await target.create('a');
      for (let at = 0; at < shard.length; at += reused.length) {
        const length = shard.copy(reused, 0, at);
        await started.write([reused.subarray(0, 5), Buffer.alloc(0), reused.subarray(5, length)]);
      }
      await started.commit();
      await started.abort();
      expect((await download(target, 'a')).equals(shard)).toBe(true);
    });

    test('fills many buffers from any position, and stops short only at the end', async () => {
      const [target, shard] = [await newTarget(), await someShard(5000)];
      await upload(target, 'a', shard);
      const handle = await target.open('a');
      const read = async (position, lengths) => {
        const buffers = lengths.map((length) => Buffer.alloc(length));
        const count = await handle.read(buffers, position);
        expect(Buffer.concat(buffers, count)).toEqual(
          shard.subarray(position, position + Buffer.concat(buffers).length),
        );
      };
      const ends = [shard.length - 3, shard.length, shard.length + 9].map((position) => read(position, [2, 2, 2]));
      await Promise.all([
        read(0, [1]),
        read(7, [0, 100, 0, 4]),
        read(1, new Array(2000).fill(2)),
        read(3, []),
        ...ends,
      ]);
      await handle.close();
    });

    test('a missing name is not found, but can be deleted', async () => {
      const target = await newTarget();
      await failsWith(download(target, 'absent'), 'ERR_NOT_FOUND');
      await failsWith(target.rename('absent', 'other'), 'ERR_NOT_FOUND');
      await upload(target, 'a', await someShard());
      await target.delete('a');
      await target.delete('a');
      expect(await namesOf(target)).toEqual([]);
    });

    test('only `replace` takes an existing name, and not before its commit', async () => {
      const [target, first, second] = [await newTarget(), await someShard(10), await someShard(20)];
      const late = await target.create('a');
      await late.write([second]);
      await failsWith(download(target, 'a'), 'ERR_NOT_FOUND');
      await upload(target, 'a', first);
      await failsWith(late.commit(), 'ERR_EXISTS');
      await late.abort();
      for (const mode of ['new', 'live']) await failsWith(upload(target, 'a', second, { mode }), 'ERR_EXISTS');
      const replacing = await target.create('a', { mode: 'replace' });
      await replacing.write([second]);
      expect(await download(target, 'a')).toEqual(first);
      await replacing.commit();
      expect(await download(target, 'a')).toEqual(second);
    });

    test('an upload that is given up leaves nothing, or what arrived if it was live', async () => {
      const [target, start] = [await newTarget(), (await someShard(300_000, { cellBytes: 1000 })).subarray(0, 100_000)];
      for (const mode of ['new', 'replace', 'live']) {
        const started = await target.create(mode, { mode });
        await started.write([start]);
        await started.abort();
      }
      await expect.poll(() => namesOf(target)).toEqual(kind === 's3' ? [] : ['live']);
      if (kind !== 's3') await expect.poll(async () => (await download(target, 'live')).equals(start)).toBe(true);
    });

    test('rename never replaces', async () => {
      const [target, first, second] = [await newTarget(), await someShard(10), await someShard(20)];
      await upload(target, 'a b+é', first);
      await upload(target, 'b', second);
      await failsWith(target.rename('a b+é', 'b'), 'ERR_EXISTS');
      await target.rename('a b+é', 'c&=%');
      expect([await namesOf(target), await download(target, 'b'), await download(target, 'c&=%')]).toEqual([
        ['b', 'c&=%'],
        second,
        first,
      ]);
    });

    test('names stay text, and are listed in the order of their bytes', async () => {
      const [target, shard] = [await newTarget(), await someShard(1)];
      const names = [' a', '#?', '%2F', '%2e%2e', '..a', '<&>', 'B', 'a b', 'a%20b', 'a+b', 'é', '\uff5e', '😀'];
      for (const name of names) await upload(target, name, shard);
      expect(await namesOf(target)).toEqual(names);
      expect(await namesOf(target, { prefix: 'a' })).toEqual(['a b', 'a%20b', 'a+b']);
      expect(await namesOf(target, { prefix: 'a', after: 'a b' })).toEqual(['a%20b', 'a+b']);
      expect(await namesOf(target, { after: 'é' })).toEqual(names.slice(-2));
      for (const name of names) expect(await download(target, name), name).toEqual(shard);
    });

    test('no name leads out of it', async () => {
      const target = await newTarget();
      for (const name of ['', '.', '..', '../a', 'a/b', 'a\0', '\ud800', 'a'.repeat(256), 7]) {
        for (const call of [target.create(name), target.open(name), target.delete(name), target.rename(name, 'a')]) {
          await failsWith(call, 'ERR_INVALID_ARGUMENT');
        }
      }
    });

    test('a listing runs past one page', async () => {
      const [target, shard] = [await newTarget(), await someShard(1)];
      const names = Array.from({ length: 1008 }, (_, i) => `n${1000 + i}`);
      for (let at = 0; at < names.length; at += 16) {
        await Promise.all(names.slice(at, at + 16).map((name) => upload(target, name, shard, { mode: 'replace' })));
      }
      expect(await namesOf(target)).toEqual(names);
    });

    test('a file is encoded, replaced, damaged, repaired and read', async () => {
      const [target, bytes] = [await newTarget(), seededBytes(kind, 1_000_001)];
      const options = { code: 'hhxor-4-2', cellBytes: 100_000, force: true };
      await encodeFile(Readable.from([Buffer.from('old')]), target, options);
      await encodeFile(Readable.from([bytes]), target, options);
      await target.delete('data.01.shard');
      await upload(target, 'data.04.shard', await download(target, 'data.00.shard'), { mode: 'replace' });
      expect((await readAllFrom([target])).equals(bytes)).toBe(true);
      expect((await repairFile(target)).rebuilt).toEqual([1, 4]);
      expect((await verifyFile(target)).status).toBe('healthy');
      expect(await namesOf(target)).toHaveLength(6);
    });
  });
}
