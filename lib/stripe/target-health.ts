import { type Clock, systemClock } from '../base/clock.js';

const SAMPLES_KEPT = 64;
const LATE_FACTOR = 4;
const NEVER_LATE_BEFORE_MS = 20;
const LATE_WITHOUT_SAMPLES_MS = 500;
const FIRST_AVOIDANCE_MS = 1000;
const LONGEST_AVOIDANCE_MS = 30_000;

/** Recent read times of about one size. */
class Latencies {
  private readonly samples: number[] = [];
  private count = 0;
  /** The 80th percentile: a few slow targets do not move it. */
  typicalMs = 0;

  add(ms: number): void {
    this.samples[this.count++ % SAMPLES_KEPT] = ms;
    if (this.count > 8 && this.count % 8 !== 0) return;
    this.typicalMs = Float64Array.from(this.samples).sort()[Math.floor(0.8 * (this.samples.length - 1))]!;
  }
}

/** What recent reads say about targets. Readers that share one learn from each other which targets to avoid. */
export class TargetHealth {
  private readonly latenciesBySize: (Latencies | undefined)[] = [];
  private readonly avoided = new WeakMap<object, { untilMs: number; spellMs: number }>();

  constructor(private readonly clock: Clock = systemClock) {}

  /** How long a read of this size may take before it is hedged. */
  lateAfterMs(bytes: number): number {
    // Larger reads take no less time, so they can speak for a size that has not been seen yet.
    const latencies = this.latenciesBySize.slice(sizeClass(bytes)).find(Boolean);
    return latencies ? Math.max(NEVER_LATE_BEFORE_MS, LATE_FACTOR * latencies.typicalMs) : LATE_WITHOUT_SAMPLES_MS;
  }

  /** Notes how long a read took. */
  recordSuccess(key: object, bytes: number, ms: number): void {
    this.latenciesBySize[sizeClass(bytes)] ??= new Latencies();
    this.latenciesBySize[sizeClass(bytes)]!.add(ms);
    if (!this.isAvoided(key)) this.avoided.delete(key);
  }

  /** Avoids the key for a while: twice as long as last time, unless a read has succeeded since. */
  avoid(key: object): void {
    if (this.isAvoided(key)) return;
    const lastSpellMs = this.avoided.get(key)?.spellMs;
    const spellMs = lastSpellMs ? Math.min(2 * lastSpellMs, LONGEST_AVOIDANCE_MS) : FIRST_AVOIDANCE_MS;
    this.avoided.set(key, { untilMs: this.clock.now() + spellMs, spellMs });
  }

  /** Whether reads are to go round the key just now. */
  isAvoided(key: object): boolean {
    const entry = this.avoided.get(key);
    return entry !== undefined && this.clock.now() < entry.untilMs;
  }
}

/** Class 0 is under 256 KiB, and each next one is four times as large. */
function sizeClass(bytes: number): number {
  return (33 - Math.clz32(bytes >>> 18)) >> 1;
}
