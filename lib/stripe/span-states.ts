import type { UnitCoder, UnitPlan } from '../coder/index.js';

/** What is known of one span while its stripe is being fetched. */
export const SpanState = {
  unread: 0,
  /** Unread, on a target that was slow or failed of late. */
  avoided: 1,
  reading: 2,
  /** Being read, but for so long that a replacement is worth fetching. */
  late: 3,
  /** Part of a larger read that failed. It may yet be readable alone. */
  suspect: 4,
  /** Checked, or known to be zeros. */
  good: 5,
  bad: 6,
} as const;
export type SpanState = (typeof SpanState)[keyof typeof SpanState];

const WANTED = 8;

// By state. A wanted span is read anyway, so it is free to use. Any class outweighs all of those below it.
const WANTED_COSTS = [0, 1e3, 0, 1e12, 1e9, 0, Infinity];
const HELPER_COSTS = [1, 1e6, 0, 1e12, 1e9, 0, Infinity];

/** How to get the wanted spans of a run of columns. Column n is span n of every unit. */
export interface Course {
  firstSpan: number;
  endSpan: number;
  /** The units that must be in hand. */
  needed: number[];
  /** The units to decode from them, and the plan for that. */
  decoded: number[];
  plan: UnitPlan | undefined;
  /** The wanted units that there is no way to get. */
  lost: number[];
}

/** The state of every span of a stripe, and what follows from it. It does no I/O. */
export class SpanStates {
  /** Once a read is late, spans in hand beat spans on their way, so that whichever arrives first is used. */
  isRacing = false;
  private readonly cells: Uint8Array;
  private firstWanted = Infinity;
  private endWanted = 0;

  constructor(
    private readonly coder: UnitCoder,
    private readonly units: number,
    spansPerUnit: number,
  ) {
    this.cells = new Uint8Array(units * spansPerUnit);
  }

  get(unit: number, span: number): SpanState {
    return (this.cells[span * this.units + unit]! & ~WANTED) as SpanState;
  }

  set(unit: number, firstSpan: number, endSpan: number, state: SpanState): void {
    for (let at = firstSpan * this.units + unit; at < endSpan * this.units; at += this.units) {
      this.cells[at] = (this.cells[at]! & WANTED) | state;
    }
  }

  want(unit: number, firstSpan: number, endSpan: number): void {
    for (let span = firstSpan; span < endSpan; span++) this.cells[span * this.units + unit]! |= WANTED;
    this.firstWanted = Math.min(this.firstWanted, firstSpan);
    this.endWanted = Math.max(this.endWanted, endSpan);
  }

  /** The cheapest way to all wanted spans. With `readAllWanted`, none is decoded that might still be read. */
  courses(readAllWanted: boolean): Course[] {
    const courses: Course[] = [];
    for (let first = this.firstWanted, span = first + 1; first < this.endWanted; span++) {
      if (span < this.endWanted && this.isSameColumn(first, span)) continue;
      courses.push(this.courseFor(first, span, readAllWanted));
      first = span;
    }
    return courses;
  }

  private isSameColumn(a: number, b: number): boolean {
    const { cells, units } = this;
    for (let unit = 0; unit < units; unit++) if (cells[a * units + unit] !== cells[b * units + unit]) return false;
    return true;
  }

  private courseFor(firstSpan: number, endSpan: number, readAllWanted: boolean): Course {
    const costs: number[] = [];
    const direct: number[] = [];
    const troubled: number[] = [];
    for (let unit = 0; unit < this.units; unit++) {
      const state = this.get(unit, firstSpan);
      const isWanted = (this.cells[firstSpan * this.units + unit]! & WANTED) !== 0;
      const cost = (isWanted ? WANTED_COSTS : HELPER_COSTS)[state]!;
      const isDirect = isWanted && (cost === 0 || (readAllWanted && state !== SpanState.bad));
      if (isWanted) (isDirect ? direct : troubled).push(unit);
      costs.push(isDirect ? 0 : this.isRacing && state === SpanState.reading ? 1 / 1024 : cost);
    }
    let decoded = troubled;
    let plan = this.plan(decoded, costs);
    if (!plan && troubled.length > 0) {
      decoded = troubled.filter((unit) => this.plan([unit], costs));
      plan = this.plan(decoded, costs);
    }
    const lost = troubled.filter((unit) => !decoded.includes(unit));
    return {
      firstSpan,
      endSpan,
      needed: plan ? [...new Set([...direct, ...plan.reads])] : direct,
      decoded,
      plan,
      lost,
    };
  }

  private plan(wanted: number[], costs: number[]): UnitPlan | undefined {
    return wanted.length > 0 ? this.coder.plan(wanted, costs) : undefined;
  }
}
