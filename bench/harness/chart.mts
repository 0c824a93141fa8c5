import { LEAD, MEMORY } from '../contenders/coder-goals.mjs';
import { formatFigure } from './goals.mjs';
import type { Report } from './report.mjs';
import { type Row, US } from './suite.mjs';

/** Rows of the `coder` suite. They are fixed, so the chart cannot pick those that happened to go well. */
export const CHARTED_ROWS = [
  'encode + CRC32C, rs-10-4, 64 KiB',
  'encode + CRC32C, rs-10-4, 1 MiB',
  'encode, rs-10-4, 64 KiB',
  'encode, rs-10-4, 1 MiB',
  'decode 4 lost, rs-10-4, 64 KiB',
  'decode 4 lost, rs-10-4, 1 MiB',
];

const COLUMNS = 2;
const PANEL_WIDTH = 410;
const NAME_WIDTH = 84;
const LONGEST_BAR = 270;
const LINE = 19;
const MARGIN = 20;
const HEADER = 72;

function text(x: number, y: number, content: string, attributes = ''): string {
  const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${escaped}</text>`;
}

/** Fastest first. */
function barsOf({ figures }: Row): [string, number][] {
  return Object.entries(figures)
    .filter(([name]) => name !== LEAD && name !== MEMORY)
    .sort(([, a], [, b]) => b - a);
}

function panel(row: Row, x: number, y: number, fastest: number): string[] {
  const bars = barsOf(row).flatMap(([name, speed], index) => {
    const top = y + 8 + index * LINE;
    const length = Math.max(1, Math.round((LONGEST_BAR * speed) / fastest));
    const [colour, weight] = name === US ? ['#0969da', 'bold'] : ['#afb8c1', 'normal'];
    return [
      text(x + NAME_WIDTH - 8, top + 12, name, `text-anchor="end" font-weight="${weight}"`),
      `<rect x="${x + NAME_WIDTH}" y="${top}" width="${length}" height="${LINE - 4}" fill="${colour}"/>`,
      text(x + NAME_WIDTH + length + 6, top + 12, formatFigure(speed), `font-weight="${weight}"`),
    ];
  });
  return [text(x, y, `${row.label} shards`, 'font-size="13" font-weight="bold"'), ...bars];
}

/** A bar chart, with all its panels on one scale. */
export function renderChart({ setup, suites }: Report): string {
  const measured = suites.filter(({ name }) => name === 'coder').flatMap(({ tables }) => tables.flatMap((t) => t.rows));
  const rows = CHARTED_ROWS.map((label) => {
    const row = measured.find((candidate) => candidate.label === label);
    if (!row) throw new Error(`the chart needs the row "${label}"`);
    return row;
  });
  const fastest = Math.max(...rows.map((row) => barsOf(row)[0]![1]));
  const panels: string[] = [];
  let y = HEADER + MARGIN / 2;
  for (let first = 0; first < rows.length; first += COLUMNS) {
    const band = rows.slice(first, first + COLUMNS);
    panels.push(...band.flatMap((row, column) => panel(row, MARGIN + column * PANEL_WIDTH, y, fastest)));
    y += Math.max(...band.map((row) => barsOf(row).length)) * LINE + 2 * MARGIN;
  }
  const [width, height] = [COLUMNS * PANEL_WIDTH + MARGIN, y - MARGIN];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}"`,
    ' role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">',
    '<title>The speed of shardsmith and its peers</title>',
    // A background of its own keeps it readable on a dark page.
    `<rect width="${width}" height="${height}" rx="6" fill="#ffffff"/>`,
    text(MARGIN, 30, 'GB/s of data on one thread: longer is faster', 'font-size="16" font-weight="bold"'),
    text(MARGIN, 49, `${setup.CPU}; Node ${setup.Node}`, 'fill="#59636e"'),
    ...panels,
    '</svg>\n',
  ].join('\n');
}
