export interface Goal {
  /** The figure beside its bar, such as "1.62× ISA-L (≥ 1.5)". */
  text: string;
  met: boolean;
}

/** Three significant digits, but never fewer than the whole part has. */
export function formatFigure(value: number): string {
  return value.toLocaleString('en-US', value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

function goal(met: boolean, relation: string, bar: number, value: number, unit: string): Goal {
  // A narrow miss must not be rounded onto its bar.
  const figure = !met && formatFigure(value) === formatFigure(bar) ? value.toPrecision(5) : formatFigure(value);
  return { text: `${figure}${unit} (${relation} ${bar})`, met };
}

/** `unit` follows the figure as written: "× ISA-L", "% of healthy speed", " ms". */
export function atLeast(bar: number, value: number, unit: string): Goal {
  return goal(value >= bar, '≥', bar, value, unit);
}

export function atMost(bar: number, value: number, unit: string): Goal {
  return goal(value <= bar, '≤', bar, value, unit);
}

export function either(...goals: Goal[]): Goal {
  return { text: goals.map(({ text }) => text).join(' or '), met: goals.some(({ met }) => met) };
}
