import { checkFlag } from '../base/arguments.js';
import { checkWaitOptions, type WaitOptions } from '../base/clock.js';
import { nameOfPartial } from '../base/disk.js';
import { hasCode, ShardsmithError, throwIfAborted } from '../base/errors.js';
import type { CoderOptions } from '../coder/index.js';
import type { GroupDescription } from '../format/header.js';
import { allShards } from '../format/layout.js';
import type { ShardPlace, Target } from '../targets/target.js';
import { coderOf, describeGroup, type GroupOptions } from './group.js';
import { GroupWriter, type GroupWriterOptions } from './group-writer.js';
import { checkSetName, formatShardName, parseShardName } from './shard-names.js';
import type { ShardFailure } from './shard-upload.js';
import { checkTargets, deleteName, identityOf, listNames, renameName } from './target-calls.js';

/** How a new set of shards is coded, named and written. */
export interface WriteOptions extends GroupOptions, WaitOptions, CoderOptions {
  /** Shards are named `NAME.00.shard` and so on. Default: `data`. */
  name?: string;
  /** Replace a set of this name. It is deleted only once the new one is durable. */
  force?: boolean;
}

/** What a write made durable. */
export interface WriteResult {
  name: string;
  groupId: string;
  code: string;
  backend: string;
  length: number;
  /** The shards that are durable. */
  shards: { shard: number; target: string; name: string }[];
  /** The shards that are not, and why. */
  missing: number[];
  failures: ShardFailure[];
  /** Whether the data would survive the loss of any one whole target. */
  survivesTargetLoss: boolean;
}

/** Writes a group as a named set of shards, dealt to the targets in turn. */
export class ShardSet {
  private readonly targets: Target[];
  private readonly name: string;
  private readonly group: GroupDescription;
  private readonly unreachable = new Map<Target, ShardsmithError>();
  private stage = 0;

  constructor(
    targets: readonly Target[],
    private readonly options: WriteOptions & Pick<GroupWriterOptions, 'expectedLength' | 'permissions' | 'onFailure'>,
  ) {
    checkWaitOptions(options);
    checkFlag('force', options.force ?? false);
    this.targets = checkTargets(targets);
    this.name = checkSetName(options.name ?? 'data');
    this.group = describeGroup(options);
    coderOf(this.group, options);
  }

  /** Has `fill` write the bytes, then seals the group and gives its shards their names. */
  async write(fill: (writer: GroupWriter) => Promise<void>): Promise<WriteResult> {
    await this.prepare();
    const places = allShards(this.group).map((shard) => {
      const place = this.placeOf(shard, this.stage);
      return this.unreachable.get(place.target) ?? place;
    });
    const writer = new GroupWriter(this.group, places, { ...this.options, mode: 'new', acceptNoSpare: false });
    try {
      await fill(writer);
      const { failures } = await writer.seal();
      return await this.finish(writer.length, failures);
    } catch (error) {
      await writer.abort();
      throw error;
    }
  }

  private async prepare(): Promise<void> {
    const looks = await Promise.all(this.targets.map((target) => this.look(target)));
    throwIfAborted(this.options.signal);
    const identities = looks.map((look) => look?.identity);
    identities.forEach((identity, i) => {
      const first = identities.indexOf(identity);
      if (identity === undefined || first === i) return;
      const targets = [this.targets[first]!.location, this.targets[i]!.location];
      throw new ShardsmithError('ERR_INVALID_ARGUMENT', `${targets.join(' and ')} are the same target`, { targets });
    });
    const existing = looks.flatMap((look) => look?.places ?? []).filter(({ name }) => !nameOfPartial(name));
    if (existing.length === 0) return;
    if (!this.options.force) {
      const { target, name } = existing[0]!;
      const message = `${target.location} already has shards of ${this.name}: use force to replace them`;
      throw new ShardsmithError('ERR_EXISTS', message, { target: target.location, name });
    }
    this.stage = 1 + Math.max(...existing.map(({ name }) => parseShardName(name)!.stage));
  }

  private async look(target: Target) {
    try {
      const [identity, places] = await Promise.all([
        identityOf(target, this.options),
        listSet(target, this.name, this.options),
      ]);
      return { identity, places };
    } catch (error) {
      this.unreachable.set(target, error as ShardsmithError);
      return undefined;
    }
  }

  private async finish(length: number, failures: ShardFailure[]): Promise<WriteResult> {
    const missing = failures.map(({ shard }) => shard);
    const written = allShards(this.group).filter((shard) => !missing.includes(shard));
    const places = written.map((shard) => this.placeOf(shard, this.stage));
    const working = [...new Set(places.map(({ target }) => target))];
    // The new set is durable, so what follows must not stop halfway for an abort.
    const wait = { ...this.options, signal: undefined };
    if (this.stage > 0) await this.promote(written, places, wait);
    await deleteLeftovers(working, this.name, wait);
    const coder = coderOf(this.group, this.options);
    return {
      name: this.name,
      groupId: this.group.id,
      code: this.group.code,
      backend: coder.backend,
      length,
      shards: places.map(({ target, name }, i) => ({ shard: written[i]!, target: target.location, name })),
      missing,
      failures,
      survivesTargetLoss: working.every((lost) =>
        coder.canDecode(written.filter((_, i) => places[i]!.target !== lost)),
      ),
    };
  }

  /**
   * Deletes the older sets, then renames. A staged name marks the new set as current, so a shard that has to keep
   * one is as good as any, and a target that fails now does not fail the write.
   */
  private async promote(written: number[], places: ShardPlace[], wait: WaitOptions): Promise<void> {
    const uncleared = new Set(this.unreachable.keys());
    const reachable = this.targets.filter((target) => !uncleared.has(target));
    const lists = reachable.map((target) => listSet(target, this.name, wait).catch(() => void uncleared.add(target)));
    const stored = (await Promise.all(lists)).flatMap((list) => list ?? []);
    const replaced = () =>
      new ShardsmithError('ERR_EXISTS', `another writer has replaced ${this.name}`, { name: this.name });
    const isStored = ({ target, name }: ShardPlace) => stored.some((p) => p.target === target && p.name === name);
    if (!places.every((place) => uncleared.has(place.target) || isStored(place))) throw replaced();

    const older = stored.filter(({ name }) => (parseShardName(name)?.stage ?? Infinity) < this.stage);
    await Promise.all(
      older.map(({ target, name }) => deleteName(target, name, wait).catch(() => uncleared.add(target))),
    );
    // While an older set may still be decodable, only staged names tell the two apart.
    const mayLinger = allShards(this.group).filter((shard) => uncleared.has(this.placeOf(shard, 0).target));
    if (mayLinger.length >= this.group.dataShards) return;

    const rename = async (place: ShardPlace, i: number) => {
      if (uncleared.has(place.target)) return;
      const { name } = this.placeOf(written[i]!, 0);
      try {
        await renameName(place.target, place.name, name, wait);
        place.name = name;
      } catch (error) {
        if (hasCode(error, 'ERR_NOT_FOUND')) throw replaced();
      }
    };
    await Promise.all(places.map(rename));
  }

  private placeOf(index: number, stage: number): ShardPlace {
    const name = formatShardName({ set: this.name, index, stage }, this.group.totalShards);
    return { target: this.targets[index % this.targets.length]!, name };
  }
}

/** What a target holds under the names of a set, unfinished files included. */
async function listSet(target: Target, set: string, options: WaitOptions): Promise<ShardPlace[]> {
  const names = await listNames(target, `${set}.`, options);
  return names
    .filter((name) => parseShardName(nameOfPartial(name) ?? name)?.set === set)
    .map((name) => ({ target, name }));
}

/** Deletes what killed writers of a set left half done, up to a stage. It is only tidying, so a failure is ignored. */
export async function deleteLeftovers(
  targets: readonly Target[],
  set: string,
  options: WaitOptions,
  lastStage = Infinity,
): Promise<void> {
  const isLeftover = ({ name }: ShardPlace) => {
    const meant = nameOfPartial(name);
    return meant !== undefined && parseShardName(meant)!.stage <= lastStage;
  };
  await Promise.allSettled(
    targets.map(async (target) => {
      const leftovers = (await listSet(target, set, options)).filter(isLeftover);
      for (const { name } of leftovers) await deleteName(target, name, options);
    }),
  );
}
