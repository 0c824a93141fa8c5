import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { INSTALLED, isPresent } from '../contenders/install.mjs';
import { CODE, randomInput } from '../harness/inputs.mjs';
import { type Script, shell, timedShell } from '../harness/shell.mjs';
import { atMost, type Context, GiB, MiB, type Suite, sizeLabel, US } from '../harness/suite.mjs';

/** Shell commands that run in the tool's own folder. That holds `input`, and a folder `set` for what protects it. */
interface Tool {
  name: string;
  encode: string;
  verify?: string;
  /** Takes away four tenths of the data. */
  damage: string;
  decode: string;
  /** Where `decode` leaves the file. Default: `output`. */
  restored?: string;
  mostRounds?: number;
}

const PROGRAMS = { ZFEC: INSTALLED.zfec, PAR2: INSTALLED.par2 };

function chooseTools(context: Context, size: number): Tool[] {
  const copy = `cp ${process.platform === 'linux' ? '--reflink=never' : ''} ../input`;
  const tools: Tool[] = [
    {
      name: US,
      encode: `shardsmith encode input --out set --code ${CODE}`,
      verify: 'shardsmith verify set',
      damage: 'rm -f set/input.0[0-3].shard',
      decode: 'shardsmith decode set --out output',
    },
    { name: 'cp', encode: `${copy} set`, damage: 'rm -f set/input', decode: `${copy} output` },
  ];
  if (isPresent(context, 'zfec')) {
    context.ran('zfec', shell('"$ZFEC/zfec" -V', context.scratch, PROGRAMS).split(/\s/).at(-1)!);
    tools.push({
      name: 'zfec',
      encode: '"$ZFEC/zfec" -q -k 10 -m 14 -d set input',
      damage: 'rm -f set/input.0[0-3]_14.fec',
      decode: '"$ZFEC/zunfec" -o output set/*.fec',
      mostRounds: 2,
    });
  }
  if (isPresent(context, 'par2')) {
    context.ran('par2', shell('"$PAR2" -V', context.scratch, PROGRAMS).split(' ').at(-1)!);
    // Fewer blocks slow its checks, and more its coding. It keeps the file itself as its data, and mends that.
    const blockBytes = 4 * Math.ceil(size / 50 / 4);
    tools.push({
      name: 'par2',
      encode: `"$PAR2" create -qq -s${blockBytes} -c20 -m2048 -B"$PWD" set/input.par2 input`,
      damage: `rm -f input input.1; head -c ${30 * blockBytes} ../input > input`,
      decode: '"$PAR2" repair -qq -m2048 -B"$PWD" set/input.par2',
      restored: 'input',
      mostRounds: 1,
    });
  }
  return tools;
}

export const suite: Suite = {
  title: 'Commands',
  order: 60,
  async *run(context) {
    const { quick, scratch } = context;
    const size = quick ? 64 * MiB : GiB;
    writeFileSync(join(scratch, 'input'), randomInput(size));
    const tools = chooseTools(context, size);
    for (const { name } of tools) mkdirSync(join(scratch, name));

    const race = (scriptOf: (tool: Tool) => Partial<Script>) => {
      const entrants = tools.flatMap((tool) => {
        const { job, ...steps } = scriptOf(tool);
        return job ? [{ ...tool, trial: timedShell({ job, ...steps }, join(scratch, tool.name), PROGRAMS) }] : [];
      });
      return context.race(entrants, { rounds: quick ? 2 : 10, roundMs: 0 });
    };
    const encode = await race((tool) => ({ before: 'rm -rf set; mkdir set; ln -f ../input .', job: tool.encode }));
    const verify = await race((tool) => ({ job: tool.verify }));
    const decode = await race(({ damage, decode, restored = 'output' }) => ({
      before: damage,
      job: decode,
      after: `cmp ../input ${restored}; rm ${restored}`,
    }));

    // On a small file, the start of Node is most of the time.
    const goal = (bar: number, seconds: Record<string, number>) =>
      quick ? [] : [atMost(bar, seconds[US]! / seconds.cp!, '× the time of cp')];
    yield {
      title: `A file of ${sizeLabel(size)}`,
      note: 'Seconds from start to exit, as 10+4. Less is better. Each program may use every core.',
      rows: [
        { label: 'encode', figures: encode, goals: goal(2, encode) },
        { label: 'verify', figures: verify },
        { label: 'decode, 4 data shards lost', figures: decode, goals: goal(1.8, decode) },
      ],
    };
  },
};
