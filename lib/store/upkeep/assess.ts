import type { UnitCoder } from '../../coder/index.js';
import { allShards } from '../../format/layout.js';
import { coderOf } from '../../stripe/group.js';
import type { Group, Shard } from '../catalog/groups.js';
import type { Context } from '../context.js';
import { eligibleSites, type Spread } from '../decisions/placement.js';
import { givesAllData, spareShards } from '../decisions/tolerance.js';
import type { Topology } from '../targets/topology.js';
import type { Finding } from './examine.js';

/** How one group stands, and what would improve it. */
export class Assessment {
  readonly coder: UnitCoder;
  /** Where the shards are that can be relied on now. */
  readonly sound: Spread;
  /** Shards that are not `sound`. */
  readonly faulty: number[];

  constructor(
    context: Context,
    private readonly topology: Topology,
    readonly group: Group,
    private readonly findings: readonly Finding[],
  ) {
    this.coder = coderOf(group.description, context.io);
    this.sound = this.spreadOf(({ verdict }) => verdict === 'sound');
    this.faulty = allShards(group.description).filter((shard) => !this.sound[shard]);
  }

  /** How many more shards it can lose; -1 if the sound ones are too few. */
  get spare(): number {
    return spareShards(this.coder, this.soundShards);
  }

  /** The copies that are worth reading. */
  get atHand(): Shard[] {
    return this.findings.filter(({ verdict }) => verdict === 'sound' || verdict === 'damaged').map(({ copy }) => copy);
  }

  /** False if too few shards are at hand, even with the damaged ones. */
  get mayBeReadable(): boolean {
    return this.givesAllData(this.atHand.map(({ shard }) => shard));
  }

  /** Whether the sound shards are enough by themselves. */
  get isSurelyReadable(): boolean {
    return this.givesAllData(this.soundShards);
  }

  /**
   * Which shards to write, and where all would then be. A shard whose target is away stays there until that is
   * lost or drained, unless the caller will not wait. With no target left to wait for, shards that have nowhere else
   * to go share the targets that remain: that is safer than doing without them.
   */
  plan(isPatient: boolean): { spread: Spread; shards: number[] } {
    const { topology, group } = this;
    const { description, label } = group;
    const eligible = new Set(eligibleSites([...topology.rows.values()], label.storageType).map(({ id }) => id));
    const isWaitedFor = (id: string) => isPatient && topology.rows.get(id)?.is_lost === 0;
    const stays = ({ verdict, copy }: Finding) =>
      verdict === 'sound' || (verdict === 'away' && isWaitedFor(copy.target_id));
    const kept = this.spreadOf((finding) => stays(finding) && eligible.has(finding.copy.target_id));
    const placement = topology.placement(this.coder, label.storageType);
    const request = topology.request(group.id, description.length / description.dataShards);
    const movable = allShards(description).filter((shard) => kept[shard] && this.sound[shard]);
    const mayReturn = (id: string) => topology.inspections.get(id)?.error && isWaitedFor(id);
    const apart = placement.fill(kept, request);
    const filled = [...eligible].some(mayReturn) ? apart : placement.fill(apart, request, Infinity);
    const spread = placement.relieve(filled, movable, request);
    return { spread, shards: allShards(description).filter((shard) => spread[shard] && spread[shard] !== kept[shard]) };
  }

  private get soundShards(): number[] {
    return allShards(this.group.description).filter((shard) => this.sound[shard]);
  }

  private givesAllData(shards: readonly number[]): boolean {
    return givesAllData(this.coder, this.group.description, shards);
  }

  private spreadOf(isIncluded: (finding: Finding) => boolean): Spread {
    return this.topology.spreadOf(
      this.group.description,
      this.findings.filter(isIncluded).map(({ copy }) => copy),
    );
  }
}
