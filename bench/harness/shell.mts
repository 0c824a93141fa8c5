import { run } from '../../scripts/commands.mjs';
import { CLI } from './paths.mjs';

/** Runs a shell command, in which `shardsmith` is the built command. It throws if any part of it fails. */
export function shell(command: string, cwd: string, variables: NodeJS.ProcessEnv = {}): string {
  const script = `shardsmith() { "$NODE" "$CLI" "$@"; }; ${command}`;
  const env = { ...process.env, NODE: process.execPath, CLI, ...variables };
  return run('bash', ['-e', '-o', 'pipefail', '-c', script], { cwd, env });
}
