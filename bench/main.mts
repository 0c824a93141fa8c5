import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, constants, cpus } from 'node:os';
import { join } from 'node:path';
import { Argument, Option, program } from 'commander';
import { listBackends } from 'shardsmith';
import { projectRoot } from '../scripts/commands.mjs';
import { renderChart } from './harness/chart.mjs';
import { fillPage, type Report, renderSummary, renderTable } from './harness/report.mjs';
import { chooseScratchRoot, loadSuites, runSuite, suiteNames } from './harness/run.mjs';
import type { Table } from './harness/suite.mjs';

program
  .name('npm run bench --')
  .description('Races shardsmith against its peers. A wrong output fails the run; a missed goal does not.')
  .addArgument(new Argument('[suites...]', 'the suites to run (default: all)').choices(suiteNames()))
  .option('--quick', 'fewer rows, smaller inputs and shorter races')
  .option('--json', 'print one JSON document instead of tables')
  .option('--seed <text>', 'repeat the random shapes of an earlier run')
  .addOption(new Option('--write-docs', 'regenerate docs/performance.md and its chart').conflicts('quick'))
  .parse();
const flags = program.opts<{ quick?: true; json?: true; seed?: string; writeDocs?: true }>();
if (flags.writeDocs && program.args.length > 0) program.error('error: --write-docs needs a run of all the suites');

for (const signal of ['SIGINT', 'SIGTERM'] as const)
  process.once(signal, () => process.exit(128 + constants.signals[signal]));

const { quick = false, seed = randomBytes(3).toString('hex') } = flags;
const scratchRoot = chooseScratchRoot(quick);
const report: Report = {
  setup: {
    CPU: `${cpus()[0]?.model}, ${availableParallelism()} cores`,
    Node: `${process.version} on ${process.platform} ${process.arch}`,
    Backends: listBackends().join(', '),
    Files: `in ${scratchRoot}`,
    Run: `${quick ? 'quick' : 'full'}, ${new Date().toISOString().slice(0, 10)}, seed ${seed}`,
  },
  suites: [],
};

const onTable = (table: Table) => flags.json || console.log(renderTable(table));
for (const [name, suite] of await loadSuites(program.args.length > 0 ? program.args : suiteNames())) {
  if (!flags.json) console.log(`## ${suite.title}\n`);
  report.suites.push(await runSuite(name, suite, { quick, seed, scratchRoot, onTable }));
}
console.log(flags.json ? JSON.stringify(report, null, 2) : renderSummary(report));

if (report.suites.some((suite) => suite.error)) {
  process.exitCode = 1;
} else if (flags.writeDocs) {
  const page = join(projectRoot, 'docs/performance.md');
  writeFileSync(page, fillPage(readFileSync(page, 'utf8'), report));
  writeFileSync(join(projectRoot, 'docs/performance.svg'), renderChart(report));
}
