import { markdownTable } from 'markdown-table';
import { formatFigure } from './goals.mjs';
import type { SuiteResult } from './run.mjs';
import type { Goal, Table } from './suite.mjs';

export interface Report {
  /** The machine and the settings of the run. */
  setup: Record<string, string>;
  suites: SuiteResult[];
}

const START_MARK = '<!-- generated: start -->';
const END_MARK = '<!-- generated: end -->';

function renderGoal({ text, met }: Goal): string {
  return met ? `met: ${text}` : `**missed**: ${text}`;
}

export function renderTable({ title, note, rows }: Table): string {
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row.figures)))];
  const hasGoals = rows.some((row) => row.goals?.length);
  const head = ['', ...columns, ...(hasGoals ? ['goals'] : [])];
  const body = rows.map(({ label, figures, goals = [] }) => [
    label,
    ...columns.map((column) => (column in figures ? formatFigure(figures[column]!) : '')),
    ...(hasGoals ? [goals.map(renderGoal).join('; ')] : []),
  ]);
  return `### ${title}\n\n${note}\n\n${markdownTable([head, ...body], { align: ['l', ...columns.map(() => 'r')] })}\n`;
}

/** What ran, what did not, and every goal that was missed. */
export function renderSummary({ setup, suites }: Report): string {
  const goals = suites
    .flatMap((suite) => suite.tables)
    .flatMap(({ title, rows }) => rows.flatMap(({ label, goals = [] }) => goals.map((g) => ({ title, label, ...g }))));
  const missed = goals.filter((goal) => !goal.met);
  const merged = (part: 'peers' | 'skipped') =>
    Object.entries(Object.assign({}, ...suites.map((suite) => suite[part])));
  const facts = [
    ...[...Object.entries(setup), ...merged('peers')].map(([name, value]) => `- ${name}: ${value}`),
    ...merged('skipped').map(([name, reason]) => `- ${name}: **skipped**, ${reason}`),
    ...suites.filter((suite) => suite.error).map(({ name, error }) => `- ${name}: **failed**, ${error}`),
  ];
  const verdict = `${goals.length - missed.length} of ${goals.length} goals were met.${missed.length ? ' Missed:\n' : ''}`;
  const misses = missed.map(({ title, label, text }) => `- ${title} (${label}): ${text}`);
  return ['## This run\n', ...facts, '', verdict, ...misses, ''].join('\n');
}

/** Replaces the generated part of the performance page, and keeps its prose. */
export function fillPage(page: string, report: Report): string {
  const start = page.indexOf(START_MARK);
  const end = page.indexOf(END_MARK);
  if (start < 0 || end < start) throw new Error(`the page needs "${START_MARK}" and then "${END_MARK}"`);
  const sections = report.suites.flatMap(({ title, tables }) => [`## ${title}\n`, ...tables.map(renderTable)]);
  return [page.slice(0, start + START_MARK.length), '', renderSummary(report), ...sections, page.slice(end)].join('\n');
}
