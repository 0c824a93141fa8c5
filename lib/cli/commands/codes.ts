import type { Command } from 'commander';
import { type CodeDescription, describeCode, type Survival } from '../../coder/index.js';
import { printReport } from '../terminal.js';

const COMMON_CODES = [
  ...['xor-2-1', 'rs-3-2', 'rs-4-2', 'rs-6-3', 'rs-10-4', 'rs-12-4', 'rs-17-3'],
  ...['rs-vandermonde-10-4', 'rs-legacy-6-3', 'hhxor-6-3', 'hhxor-10-4'],
  ...['lrc-6-2-2', 'lrc-10-2-2', 'lrc-12-2-2', 'lrc-12-2-3', 'lrc-10-2-4', 'lrc-24-4-2'],
];
const HEADINGS = ['code', 'shards', 'overhead', 'survives', 'repair reads', 'larger losses survived'];
const LEGEND = [
  'overhead: bytes stored for each byte of data',
  'survives: any this many lost shards',
  'repair reads: bytes read for each byte rebuilt, when one data shard is lost',
  'larger losses survived: the share of all patterns of that many losses (~ marks an estimate)',
];

function formatSurvival({ losses, share, exact }: Survival): string {
  // Past the tolerance some pattern always fails, so never round up to 100%.
  return `${losses}: ${exact ? '' : '~'}${Math.min(share * 100, 99.99).toFixed(2)}%`;
}

function toRow(code: CodeDescription): string[] {
  return [
    code.name,
    `${code.dataShards}+${code.parityShards}`,
    `${code.overhead.toFixed(2)}x`,
    String(code.tolerance),
    String(Number(code.repairReads.mean.toFixed(2))),
    code.largerLosses.map(formatSurvival).join(', ') || 'none',
  ];
}

function toTable(rows: readonly string[][]): string[] {
  const widths = HEADINGS.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]!))
      .join('  ')
      .trimEnd(),
  );
}

export function register(program: Command): void {
  program
    .command('codes')
    .description("show each code's overhead, the losses that it survives, and what a repair reads")
    .argument('[specs...]', 'codes such as rs-10-4, lrc-12-2-2 or RS-6-3-1024k (default: the common ones)')
    .option('--json', 'report as JSON')
    .action((specs: string[], flags: { json?: boolean }) => {
      const codes = (specs.length > 0 ? specs : COMMON_CODES).map((spec) => describeCode(spec));
      printReport(flags, codes, () => [...toTable([HEADINGS, ...codes.map(toRow)]), '', ...LEGEND]);
    });
}
