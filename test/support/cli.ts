import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';

export const CLI = join(__dirname, '../../dist/cli/main.js');

/** Starts the built command. `finished` gives its exit code and output. */
export function startCli(args, options = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { ...options, env: { ...process.env, ...options.env } });
  child.stdin.on('error', () => {}); // The command may exit before it reads its input.
  const finished = Promise.all([once(child, 'close'), buffer(child.stdout), text(child.stderr)]).then(
    ([[code, signal], bytes, stderr]) => ({ code, signal, bytes, stdout: bytes.toString(), stderr }),
  );
  return { child, finished };
}

export function runCli(args, { input, ...options } = {}) {
  const { child, finished } = startCli(args, options);
  child.stdin.end(input);
  return finished;
}
