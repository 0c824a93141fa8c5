import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CHARTED_ROWS, renderChart } from '../../bench/harness/chart.mjs';
import { atLeast } from '../../bench/harness/goals.mjs';
import { fillPage, renderSummary, renderTable } from '../../bench/harness/report.mjs';
import { runSuite } from '../../bench/harness/run.mjs';
import { scratchDirectory } from '../support/files.js';

const table = {
  title: 'Encode',
  note: 'GB/s.',
  rows: [
    { label: 'small', figures: { ours: 1.23456, theirs: 1234.5 }, goals: [atLeast(2, 1, '×')] },
    { label: 'large', figures: { ours: 8 }, goals: [atLeast(2, 4, '×')] },
  ],
};

function reportOf(changes = {}) {
  const suite = { name: 'coder', title: 'The coder', tables: [table], peers: { a: '1.0' }, skipped: {}, ...changes };
  return { setup: { CPU: 'A & B <v2>', Node: 'v20' }, suites: [suite] };
}

test('a table leaves a cell empty where a peer did not run', () => {
  const cells = renderTable(table)
    .split('\n')
    .filter((line) => /^\| (small|large)/.test(line))
    .map((line) => line.split(/\s*\|\s*/).slice(1, -1));
  expect(cells).toEqual([
    ['small', '1.23', '1,235', '**missed**: 1× (≥ 2)'],
    ['large', '8', '', 'met: 4× (≥ 2)'],
  ]);
});

test('the summary names versions, skips, failures and every miss', () => {
  const summary = renderSummary(reportOf({ skipped: { par2: 'not installed' }, error: 'wrong bytes' }));
  for (const line of ['a: 1.0', 'par2: **skipped**, not installed', 'coder: **failed**, wrong bytes', '1 of 2 goals'])
    expect(summary).toContain(line);
  expect(summary).toContain('Encode (small): 1× (≥ 2)');
  expect(summary).not.toContain('large');
});

test('regenerating the page keeps its prose and replaces all its figures', () => {
  const page = readFileSync(join(__dirname, '../../docs/performance.md'), 'utf8');
  const filled = fillPage(`${page}Afterword`, reportOf());
  expect(filled.startsWith(page.slice(0, page.indexOf('<!-- generated')))).toBe(true);
  expect(filled.endsWith('Afterword')).toBe(true);
  expect(filled.match(/^### .*/gm)).toEqual(['### Encode']);
  expect(fillPage(filled, reportOf())).toBe(filled);
  expect(() => fillPage('no marks', reportOf())).toThrow('generated: start');
});

describe('the chart', () => {
  test('draws bars to one scale, the fastest first, and escapes its text', () => {
    const rows = CHARTED_ROWS.map((label, index) => ({
      label,
      figures: { '× best peer': 0.5, shardsmith: 10, memory: 500, peer: index === 0 ? 30 : 20 },
    }));
    const svg = renderChart(reportOf({ tables: [{ rows }] }));
    const lengths = [...svg.matchAll(/<rect x.*? width="(\d+)"/g)].map(([, width]) => Number(width));
    expect(lengths.slice(0, 4)).toEqual([270, 90, 180, 90]);
    expect(svg).toContain('A &amp; B &lt;v2>');
  });

  test('refuses a run that lacks one of its rows', () => {
    expect(() => renderChart(reportOf())).toThrow(CHARTED_ROWS[0]);
  });
});

describe('running a suite', () => {
  const run = (body, seed = 'seed') =>
    runSuite(
      'name',
      { title: 'Title', order: 1, run: body },
      { quick: true, seed, scratchRoot: scratchDirectory(), onTable() {} },
    );

  test('a failure is reported beside the tables before it, and everything is cleaned up', async () => {
    const cleaned = [];
    let scratch;
    const result = await run(async function* (context) {
      scratch = context.scratch;
      context.defer(() => cleaned.push(['first', existsSync(scratch)]));
      context.defer(() => {
        cleaned.push(['second', existsSync(scratch)]);
        throw new Error('a later fault');
      });
      yield table;
      throw new Error('wrong bytes');
    });
    expect(result).toMatchObject({ tables: [table], error: expect.stringContaining('wrong bytes') });
    expect(cleaned).toEqual([
      ['second', true],
      ['first', true],
    ]);
    expect(existsSync(scratch)).toBe(false);
  });

  test('a seed fixes the random draws', async () => {
    const drawsOf = async (seed) => {
      const result = await run(async function* ({ randomInt }) {
        yield Array.from({ length: 100 }, () => randomInt(3, 5));
      }, seed);
      return result.tables[0];
    };
    const draws = await drawsOf('a');
    expect(new Set(draws)).toEqual(new Set([3, 4, 5]));
    expect(await drawsOf('a')).toEqual(draws);
    expect(await drawsOf('b')).not.toEqual(draws);
  });
});
