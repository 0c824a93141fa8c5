import type { Report } from './report.mjs';

export function renderChart(report: Report): string {
  return String(report);
}
