import type { Command } from 'commander';
import { benchmarkMachine, type MachineReport, type MachineSpeed } from '../../bench/machine.js';
import { formatBytes } from '../quantities.js';
import { printReport } from '../terminal.js';

export function register(program: Command): void {
  program
    .command('bench')
    .description("time this machine's backends, beside ISA-L and memcpy")
    .option('--code <spec>', 'the code to time', 'rs-10-4')
    .option('--json', 'report as JSON')
    .action(async (flags: { code: string; json?: boolean }) => {
      const report = await benchmarkMachine(flags.code);
      printReport(flags, report, () => describe(report));
      if (!flags.json) console.table(Object.fromEntries(report.speeds.map(toRow)));
    });
}

function describe({ cpu, cores, node, isalVersion, code }: MachineReport): string[] {
  return [
    `${cpu}, ${cores} cores, Node ${node}, ISA-L ${isalVersion}`,
    `${code} on one thread, in GB/s of data. memcpy touches as many bytes as the operation does.`,
  ];
}

function toRow({ operation, shardBytes, gigabytesPerSecond }: MachineSpeed): [string, Record<string, number>] {
  const rounded = Object.entries(gigabytesPerSecond).map(([name, speed]) => [name, Number(speed.toPrecision(3))]);
  return [`${operation}, ${formatBytes(shardBytes)}`, Object.fromEntries(rounded)];
}
