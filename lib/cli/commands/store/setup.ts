import type { Command } from 'commander';
import { DEFAULT_CODE } from '../../../coder/index.js';
import { createStore, type Store, salvageStore, type TargetInfo, type TargetSpec } from '../../../store/index.js';
import { ExitCode } from '../../exit.js';
import { type CommonFlags, commonOptions, parseDuration, parseSize } from '../../options.js';
import { runJob } from '../../progress.js';
import { formatBytes, formatRange, plural } from '../../quantities.js';
import { printReport } from '../../terminal.js';
import { addStoreCommand, collectTarget, type Job, parseTarget, TARGET_SYNTAX, withStore } from './shared.js';
import { describeTolerance } from './upkeep.js';

interface InitFlags extends CommonFlags {
  target?: TargetSpec[];
  code: string;
  cell?: number;
  groupSize?: number;
  leaseSoft?: number;
  leaseHard?: number;
  claim?: number;
  heartbeat?: number;
  targetGrace?: number;
  deleteGrace?: number;
}

export function registerSetupCommands(parent: Command): void {
  addStoreCommand(parent, 'init', 'make a store')
    .option('-t, --target <target>', `${TARGET_SYNTAX}; repeat it (default: STORE/shards)`, collectTarget)
    .option('-c, --code <spec>', 'such as rs-10-4 or lrc-12-2-2; see `shardsmith codes`', DEFAULT_CODE)
    .option('--cell <size>', 'the cell size (default: 1MiB)', parseSize)
    .option('--group-size <size>', 'the most bytes in one group (default: 128MiB a data shard)', parseSize)
    .option('--lease-soft <time>', 'until a silent writer yields to the next (default: 60s)', parseDuration)
    .option('--lease-hard <time>', 'until it is recovered unasked (default: 20min)', parseDuration)
    .option('--claim <time>', "until a silent worker's job passes to another (default: 15s)", parseDuration)
    .option('--heartbeat <time>', 'between the heartbeats of a node (default: 3s)', parseDuration)
    .option('--target-grace <time>', "until a silent target's shards are rebuilt (default: 10min)", parseDuration)
    .option('--delete-grace <time>', 'until replaced and deleted data is freed (default: 15min)', parseDuration)
    .action(async (location: string, flags: InitFlags) => {
      const store = await createStore(location, {
        ...commonOptions(flags),
        targets: flags.target,
        code: flags.code,
        cellBytes: flags.cell,
        groupBytes: flags.groupSize,
        leaseSoftMs: flags.leaseSoft,
        leaseHardMs: flags.leaseHard,
        claimMs: flags.claim,
        heartbeatMs: flags.heartbeat,
        targetGraceMs: flags.targetGrace,
        deleteGraceMs: flags.deleteGrace,
        background: 'none',
      });
      const status = await store.status().finally(() => store.close());
      printReport(flags, status, () => [
        `Made a store at ${status.location}: ${status.code} on ${plural(status.targets.length, 'target')}`,
        status.targets.length > 0
          ? describeTolerance(status)
          : 'Add targets with `shardsmith serve --store` or `shardsmith store target add`.',
      ]);
    });

  addStoreCommand(parent, 'salvage', 'make a new catalog from the shards, in place of a lost one')
    .option('-t, --target <target>', 'a directory or URL; repeat it (default: STORE/shards)', collectTarget)
    .action(async (location: string, flags: CommonFlags & { target?: TargetSpec[] }) => {
      const options = { ...commonOptions(flags), targets: flags.target };
      const result = await runJob('salvaging', ({ signal }) => salvageStore(location, { ...options, signal }));
      if (result.gaps.length > 0) process.exitCode = ExitCode.unrecoverable;
      printReport(flags, result, () => [
        ...result.gaps.map((gap) => `Lost: ${gap.key}, ${formatRange(gap)}`),
        ...result.unfinished.map((key) => `Left out an unfinished version of ${key}`),
        `Salvaged ${plural(result.objects, 'object')} (${formatBytes(result.bytes)}), ` +
          `and left out ${plural(result.shardsLeftOut, 'shard')}`,
      ]);
    });
}

export function registerTargetCommands(parent: Command): void {
  const known = (name: string, description: string) =>
    addStoreCommand(parent, name, description).argument('<target>', 'its id or location');
  const change = async (
    location: string,
    flags: CommonFlags,
    done: string,
    work: (store: Store, job: Job) => Promise<TargetInfo>,
  ) => {
    const target = await withStore(location, flags, 'changing', work);
    printReport(flags, target, () => [`Target ${target.id} at ${target.location} ${done}`]);
  };

  addStoreCommand(parent, 'add', 'add a blank target, or change the domain or type of a known one')
    .argument('<target>', TARGET_SYNTAX, parseTarget)
    .action((location: string, target: TargetSpec, flags: CommonFlags) =>
      change(location, flags, 'is active', (store, job) => store.addTarget(target, job)),
    );
  known('drain', 'have healing move all shards off a target').action(
    (location: string, target: string, flags: CommonFlags) =>
      change(location, flags, 'is draining: heal, then remove it', (store, job) => store.drainTarget(target, job)),
  );
  known('replace', "have a blank target take another's place")
    .argument('[replacement]', `${TARGET_SYNTAX} (default: the same location)`, parseTarget)
    .action((location: string, target: string, replacement: TargetSpec | undefined, flags: CommonFlags) =>
      change(location, flags, 'is active: heal to fill it', (store, job) =>
        store.replaceTarget(target, replacement, job),
      ),
    );
  known('move', "record a target's new address")
    .argument('<location>', 'the directory or URL where it is now')
    .action((location: string, target: string, address: string, flags: CommonFlags) =>
      change(location, flags, 'has moved there', (store, job) => store.moveTarget(target, address, job)),
    );
  known('remove', 'forget a target that is drained')
    .option('-f, --force', 'even if it holds shards, which then count as lost')
    .action((location: string, target: string, flags: CommonFlags & { force?: boolean }) =>
      change(location, flags, 'is removed', (store, job) => store.removeTarget(target, { ...job, force: flags.force })),
    );
}
