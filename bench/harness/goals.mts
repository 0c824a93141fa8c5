export interface Goal {
  /** The figure beside its bar, such as "1.62× ISA-L (≥ 1.5)". */
  text: string;
  met: boolean;
}

/** Three significant digits, but never fewer than the whole part has. */
export function formatFigure(value: number): string {
  return value.toLocaleString('en-US', value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

/** `unit` follows the figure as written: "× ISA-L", "% of healthy speed", " ms". */
export function atLeast(bar: number, value: number, unit: string): Goal {
  return { text: `${formatFigure(value)}${unit} (≥ ${bar})`, met: value >= bar };
}

export function atMost(bar: number, value: number, unit: string): Goal {
  return { text: `${formatFigure(value)}${unit} (≤ ${bar})`, met: value <= bar };
}

export function either(...goals: Goal[]): Goal {
  return { text: goals.map((goal) => goal.text).join(' or '), met: goals.some((goal) => goal.met) };
}
