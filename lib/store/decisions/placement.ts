import type { UnitCoder } from '../../coder/index.js';
import { range } from '../../codes/code.js';
import { crc32c } from '../../native/index.js';
import type { StorageType, TargetRow } from '../catalog/schema.js';
import { binsOf, lossesSurvived } from './tolerance.js';

/** Where it matters which shards share a domain, one order of dealing them can fail and another work. */
const ORDERS_TRIED = 24;

export type Site = Pick<TargetRow, 'id' | 'location' | 'domain' | 'type' | 'state' | 'free_bytes'>;

/** For each shard of a group, its target; undefined where it has none. */
export type Spread = (Site | undefined)[];

export interface PlacementRequest {
  /** Settles ties, differently for each group. */
  seed: string;
  /** Whether a target can take a shard now. */
  isUsable(site: Site): boolean;
  /** Whether it is to be used only where no other will do as well. */
  isAvoided?(site: Site): boolean;
}

export function domainOf(site: Site): string {
  return site.domain === null ? `target ${site.id}` : `domain ${site.domain}`;
}

/** The targets that data of this type belongs on, whether or not they answer now. */
export function eligibleSites(sites: readonly Site[], type: StorageType | undefined): Site[] {
  const active = sites.filter((site) => site.state === 'active');
  const preferred = active.filter((site) => (type ? site.type === type : site.type !== 'archive'));
  return preferred.length > 0 ? preferred : active;
}

/**
 * Chooses targets for one code. The first aim is that any one domain can be lost, and the second that as few
 * shards as possible share a target. Among equals, a target's chance follows its free space.
 */
export class Placement {
  /** An outage does not raise it, so that a write does not settle for the few targets that happen to answer. */
  private readonly mostPerTarget: number;

  constructor(
    private readonly coder: UnitCoder,
    private readonly sites: readonly Site[],
  ) {
    const { totalShards, parityShards } = coder.code;
    const least = Math.ceil(totalShards / Math.max(1, sites.length));
    const anywhere = { seed: '', isUsable: () => true };
    const needsSearch = sites.some((site) => site.domain !== null);
    const isEnough = (limit: number) => this.survivesDomainLoss(this.search([], anywhere, limit));
    this.mostPerTarget = (needsSearch && range(least, parityShards + 1).find(isEnough)) || least;
  }

  /** Finds targets for the shards that have none, with up to `limit` on each. Some may be left without. */
  fill(spread: Readonly<Spread>, request: PlacementRequest, limit = this.mostPerTarget): Spread {
    const isComplete = spread.length > 0 && spread.every(Boolean);
    return isComplete ? [...spread] : this.search(spread, request, limit);
  }

  /** Moves shards that crowd a target or a domain, where there is a better place. */
  relieve(spread: Readonly<Spread>, movable: readonly number[], request: PlacementRequest): Spread {
    const next = [...spread];
    let ranked: Site[] | undefined;
    for (const shard of movable) {
      const site = next[shard]!;
      next[shard] = undefined;
      const [isOverLimit, isUnsafe] = this.costOf(next, shard, site, this.mostPerTarget);
      if (isOverLimit || isUnsafe) ranked ??= this.rank(request);
      const better = (isOverLimit || isUnsafe) && this.choose(next, shard, ranked!);
      const isBetter = better && (isOverLimit || !this.costOf(next, shard, better, this.mostPerTarget)[1]);
      next[shard] = isBetter ? better : site;
    }
    return next;
  }

  private search(spread: Readonly<Spread>, request: PlacementRequest, limit: number): Spread {
    const { totalShards, tolerance, parityShards } = this.coder.code;
    const ranked = this.rank(request);
    const homeless = range(0, totalShards).filter((shard) => !spread[shard]);
    const deal = (order: readonly number[]) => {
      const next = range(0, totalShards).map((shard) => spread[shard]);
      for (const shard of order) next[shard] = this.choose(next, shard, ranked, limit);
      return next;
    };
    const first = deal(homeless);
    const isHopeless = new Set(first.map((site) => site && domainOf(site))).size * parityShards < totalShards;
    if (tolerance === parityShards || isHopeless || this.survivesDomainLoss(first)) return first;
    for (let attempt = 0; attempt < ORDERS_TRIED; attempt++) {
      const other = deal(sortedBy(homeless, (shard) => draw(`${attempt} ${shard}`)));
      if (this.survivesDomainLoss(other)) return other;
    }
    return first;
  }

  /** Weighted rendezvous hashing: a random order in which a target's chance to lead follows its free space. */
  private rank({ seed, isUsable, isAvoided }: PlacementRequest): Site[] {
    const usable = this.sites.filter(isUsable);
    const unlimited = Math.max(1, ...usable.map((site) => site.free_bytes ?? 0));
    const order = sortedBy(usable, (site) => -Math.log(draw(seed + site.id)) / ((site.free_bytes ?? unlimited) + 1));
    return isAvoided ? sortedBy(order, (site) => Number(isAvoided(site))) : order;
  }

  private choose(spread: Spread, shard: number, ranked: readonly Site[], limit = this.mostPerTarget): Site | undefined {
    let best: { site: Site; cost: number[] } | undefined;
    for (const site of ranked) {
      const cost = this.costOf(spread, shard, site, limit);
      if (!cost[0] && (!best || isLower(cost, best.cost))) best = { site, cost };
      if (cost.every((part) => part === 0)) break;
    }
    return best?.site;
  }

  /** What speaks against this target, the gravest first. */
  private costOf(spread: Spread, shard: number, site: Site, limit: number): number[] {
    let onTarget = 0;
    const outsideDomain: number[] = [];
    spread.forEach((other, index) => {
      if (other?.id === site.id) onTarget++;
      else if (index !== shard && (site.domain === null || other?.domain !== site.domain)) outsideDomain.push(index);
    });
    const inDomain = spread.length - 1 - outsideDomain.length;
    const isUnsafe = inDomain >= this.coder.code.tolerance && !this.coder.canDecode(outsideDomain);
    return [Number(onTarget >= limit), Number(isUnsafe), onTarget, inDomain];
  }

  private survivesDomainLoss(spread: Spread): boolean {
    return lossesSurvived(this.coder, binsOf(spread.map((site) => site && domainOf(site)))) >= 1;
  }
}

function isLower(cost: readonly number[], other: readonly number[]): boolean {
  const at = cost.findIndex((part, i) => part !== other[i]);
  return at >= 0 && cost[at]! < other[at]!;
}

function sortedBy<T>(items: readonly T[], score: (item: T) => number): T[] {
  return items
    .map((item) => ({ item, score: score(item) }))
    .sort((a, b) => a.score - b.score)
    .map(({ item }) => item);
}

/** A number between 0 and 1 that depends only on the text. A CRC alone is linear, and would tie the draws together. */
function draw(text: string): number {
  const mixed = Math.imul(crc32c(Buffer.from(text)), 0x9e3779b1);
  return ((Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 0) + 0.5) / 2 ** 32;
}
