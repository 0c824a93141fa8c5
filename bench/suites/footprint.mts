import { strict as assert } from 'node:assert';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../../scripts/commands.mjs';
import { CODE, randomInput } from '../harness/inputs.mjs';
import { CLI, ROOT } from '../harness/paths.mjs';
import { shell } from '../harness/shell.mjs';
import {
  atMost,
  type Context,
  GiB,
  MiB,
  type Row,
  type Suite,
  sizeLabel,
  type Table,
  timed,
} from '../harness/suite.mjs';

// A prime, so that no two stripes of the stream are alike.
const PIECE_BYTES = 67_108_879;
const REPORT_PEAK = `process.on('exit', () => require('fs').writeFileSync('peak', String(process.resourceUsage().maxRSS)));`;

function peakMemory({ quick, scratch }: Context): Table {
  const size = quick ? 512 * MiB : 4 * GiB;
  const pieces = Math.floor(size / PIECE_BYTES);
  writeFileSync(join(scratch, 'piece'), randomInput(PIECE_BYTES));
  writeFileSync(join(scratch, 'report-peak.cjs'), REPORT_PEAK);
  const source = `{ cat ${'piece '.repeat(pieces)}; head -c ${size - pieces * PIECE_BYTES} piece; }`;
  const rows: Row[] = [];
  const measure = (label: string, command: string) => {
    const output = shell(command, scratch, { NODE_OPTIONS: '--require ./report-peak.cjs' });
    const peak = Number(readFileSync(join(scratch, 'peak'), 'utf8')) / 1024;
    rows.push({ label, figures: { MiB: peak }, goals: [atMost(200, peak, ' MiB')] });
    return output;
  };
  const checksum = shell(`${source} | cksum`, scratch);
  const decode = 'shardsmith decode set --out - | cksum';
  measure('encode from a pipe', `${source} | shardsmith encode - --out set --code ${CODE}`);
  assert.equal(measure('decode to a pipe', decode), checksum);
  assert.equal(measure('the same, 4 data shards lost', `rm set/*.0[0-3].shard; ${decode}`), checksum);
  return {
    title: 'Peak memory',
    note: `The most that the whole process held, for a stream of ${sizeLabel(size)} as \`${CODE}\`.`,
    rows,
  };
}

async function startUp(context: Context): Promise<Table> {
  const starts = [
    { label: "`import 'shardsmith'`", args: ['--input-type=module', '-e', "import 'shardsmith'"], bar: 30 },
    { label: "`require('shardsmith')`", args: ['-e', "require('shardsmith')"], bar: 30 },
    { label: '`shardsmith --version`', args: [CLI, '--version'], bar: 60 },
  ];
  const entrants = [{ label: 'bare', args: ['-e', '0'] }, ...starts].map(({ label, args }) => ({
    name: label,
    trial: timed(() => run(process.execPath, args, { cwd: ROOT })),
  }));
  const seconds = await context.race(entrants, { rounds: context.quick ? 5 : 20, roundMs: 0 });
  const rows = starts.map(({ label, bar }) => {
    const [total, bare] = [1000 * seconds[label]!, 1000 * seconds.bare!];
    return { label, figures: { total, 'bare Node': bare }, goals: [atMost(bar, total - bare, ' ms more')] };
  });
  return { title: 'Start-up', note: 'Milliseconds from the start of a process to its exit.', rows };
}

export const suite: Suite = {
  title: 'Memory and start-up',
  order: 65,
  async *run(context) {
    yield peakMemory(context);
    yield await startUp(context);
  },
};
