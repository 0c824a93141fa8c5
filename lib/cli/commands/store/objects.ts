import type { Command } from 'commander';
import { ShardsmithError } from '../../../base/errors.js';
import type { ObjectInfo, ObjectPage, StorageType } from '../../../store/index.js';
import { type CommonFlags, parseCount, parseSize } from '../../options.js';
import { formatBytes, formatSpeed } from '../../quantities.js';
import { inputOf, isStandardOutput, outputOf, reportStreamFor } from '../../stdio.js';
import { printNote, printReport } from '../../terminal.js';
import { addStoreCommand, cleanUp, withStore } from './shared.js';

interface PutFlags extends CommonFlags {
  code?: string;
  cell?: number;
  type?: StorageType;
}

interface GetFlags extends CommonFlags {
  out: string;
  offset?: number;
  length?: number;
  force?: boolean;
}

interface ListFlags extends CommonFlags {
  after?: string;
  limit?: number;
}

export function registerObjectCommands(parent: Command): void {
  const withKey = (name: string, description: string) =>
    addStoreCommand(parent, name, description).argument('<key>', 'any text of up to 1,024 bytes');

  withKey('put', 'store a file under a key, in place of what that held')
    .argument('<file>', 'the file, or - for standard input')
    .option('-c, --code <spec>', "such as rs-10-4 (default: the store's)")
    .option('--cell <size>', "the cell size (default: the store's)", parseSize)
    .option('--type <type>', 'use only targets that are ssd, disk or archive')
    .action(async (location: string, key: string, file: string, flags: PutFlags) => {
      const options = { code: flags.code, cellBytes: flags.cell, storageType: flags.type };
      const startedMs = performance.now();
      const object = await withStore(location, flags, 'storing', (store, job) =>
        cleanUp(store, job).then(() => store.putFile(key, inputOf(file), { ...options, ...job })),
      );
      printReport(flags, object, () => [`Stored ${key} as ${object.code}: ${formatSpeed(object.length, startedMs)}`]);
    });

  withKey('get', 'read an object')
    .requiredOption('-o, --out <file>', 'the file to write, or - for standard output')
    .option('--offset <size>', 'start at this byte of the object', parseSize)
    .option('--length <size>', 'stop after this many bytes', parseSize)
    .option('-f, --force', 'replace the file, once the new one is whole')
    .action(async (location: string, key: string, flags: GetFlags) => {
      const { out, offset, length, force } = flags;
      const startedMs = performance.now();
      const result = await withStore(location, flags, 'reading', (store, job) =>
        store.getFile(key, outputOf(out), { offset, length, force, ...job }),
      );
      const lines = () => (isStandardOutput(out) ? [] : [`Read ${key}: ${formatSpeed(result.length, startedMs)}`]);
      printReport(flags, { key, ...result }, lines, reportStreamFor(out));
    });

  addStoreCommand(parent, 'ls', 'list objects, in the order of their keys')
    .argument('[prefix]', 'only keys that start with this')
    .option('--after <key>', 'start after this key')
    .option('--limit <count>', 'one page of this many, up to 10000 (default: all)', parseCount)
    .action((location: string, prefix: string | undefined, flags: ListFlags) =>
      withStore(location, flags, 'listing', async (store, { signal }) => {
        const pages: ObjectPage[] = [];
        let { after } = flags;
        do {
          const page = await store.list({ prefix, after, limit: flags.limit, signal });
          if (flags.json) pages.push(page);
          else printReport(flags, page, () => page.objects.map(describe));
          after = page.next;
        } while (after !== undefined && flags.limit === undefined);
        if (flags.json) printReport(flags, { objects: pages.flatMap(({ objects }) => objects), next: after }, () => []);
        else if (after !== undefined) printNote(`There are more after ${after}`);
      }),
    );

  withKey('stat', 'describe an object').action(async (location: string, key: string, flags: CommonFlags) => {
    const object = await withStore(location, flags, 'reading', (store, job) => store.stat(key, job));
    printReport(flags, object, () => [describe(object)]);
  });

  withKey('rm', 'delete an object').action(async (location: string, key: string, flags: CommonFlags) => {
    const wasThere = await withStore(location, flags, 'deleting', async (store, job) => {
      const isDeleted = await store.delete(key, job);
      await cleanUp(store, job);
      return isDeleted;
    });
    if (!wasThere) throw new ShardsmithError('ERR_NOT_FOUND', `there is no object ${JSON.stringify(key)}`, { key });
    printReport(flags, { key }, () => [
      `Deleted ${key}. Its space is freed after the grace period, or now by \`shardsmith store heal --delete-grace 0s\`.`,
    ]);
  });

  withKey('recover', 'take a key from its writer, and close the object').action(
    async (location: string, key: string, flags: CommonFlags) => {
      const { length } = await withStore(location, flags, 'recovering', (store, job) => store.recoverLease(key, job));
      printReport(flags, { key, length }, () => [`Closed ${key} at ${formatBytes(length)}`]);
    },
  );
}

function describe({ modifiedAt, length, code, key }: ObjectInfo): string {
  return `${modifiedAt.toISOString().slice(0, 19)}Z ${String(length).padStart(14)}  ${code}  ${key}`;
}
