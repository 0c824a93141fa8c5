import { run } from '../../scripts/commands.mjs';
import { CLI } from './paths.mjs';
import type { Trial } from './suite.mjs';

/** Runs a shell command, in which `shardsmith` is the built command. It throws if any part of it fails. */
export function shell(command: string, cwd: string, variables: NodeJS.ProcessEnv = {}): string {
  const script = `shardsmith() { "$NODE" "$CLI" "$@"; }; ${command}`;
  const env = { ...process.env, LC_ALL: 'C', NODE: process.execPath, CLI, ...variables };
  return run('bash', ['-e', '-o', 'pipefail', '-c', script], { cwd, env }).trim();
}

export interface Script {
  job: string;
  /** Commands around each call that are not timed: clearing the way, and checking the output. */
  before?: string;
  after?: string;
}

/** The shell holds the clock, because forking this process, which is large, would add to every figure. */
export function timedShell(
  { before = ':', job, after = ':' }: Script,
  cwd: string,
  variables?: NodeJS.ProcessEnv,
): Trial {
  const call = `{ ${before}; } >&2; TIMEFORMAT=%3R; { time { ${job}; } >&3 2>&3; } 3>&2 2>&1; { ${after}; } >&2;`;
  return (calls) =>
    shell(call.repeat(calls), cwd, variables)
      .split('\n')
      .reduce((sum, seconds) => sum + Number(seconds), 0);
}
