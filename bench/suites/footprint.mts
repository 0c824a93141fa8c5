import { strict as assert } from 'node:assert';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../../scripts/commands.mjs';
import { CODE, randomInput } from '../harness/inputs.mjs';
import { shell, timedShell } from '../harness/shell.mjs';
import { atMost, type Context, GiB, MiB, type Row, type Suite, sizeLabel, type Table } from '../harness/suite.mjs';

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

async function startUp({ quick, scratch, race }: Context): Promise<Table> {
  mkdirSync(join(scratch, 'node_modules'));
  symlinkSync(projectRoot, join(scratch, 'node_modules/shardsmith'));
  const programs = {
    'bare.mjs': '',
    'bare.cjs': '',
    'use.mjs': "import 'shardsmith'",
    'use.cjs': "require('shardsmith')",
  };
  for (const [file, source] of Object.entries(programs)) writeFileSync(join(scratch, file), source);
  const entrants = [...Object.keys(programs), '"$CLI" --version'].map((name) => ({
    name,
    trial: timedShell({ job: `"$NODE" ${name}` }, scratch),
  }));
  const seconds = await race(entrants, { rounds: quick ? 4 : 20, roundMs: 0 });
  const row = (label: string, program: string, empty: string, bar: number): Row => {
    const [total, bare] = [Math.round(1000 * seconds[program]!), Math.round(1000 * seconds[empty]!)];
    return {
      label: `\`${label}\``,
      figures: { total, 'bare Node': bare },
      goals: [atMost(bar, total - bare, ' ms more')],
    };
  };
  const rows = [
    row(programs['use.mjs'], 'use.mjs', 'bare.mjs', 30),
    row(programs['use.cjs'], 'use.cjs', 'bare.cjs', 30),
    row('shardsmith --version', '"$CLI" --version', 'bare.cjs', 60),
  ];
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
