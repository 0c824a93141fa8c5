import { type ErrorCode, ShardsmithError } from '../base/errors.js';
import { printNote } from './terminal.js';

export const ExitCode = { done: 0, damaged: 1, usage: 2, unrecoverable: 3, failure: 4 } as const;

const EXIT_CODES: Partial<Record<ErrorCode, number>> = {
  ERR_AMBIGUOUS: ExitCode.usage,
  ERR_BACKEND_UNAVAILABLE: ExitCode.usage,
  ERR_EXISTS: ExitCode.usage,
  ERR_INVALID_ARGUMENT: ExitCode.usage,
  ERR_CORRUPT: ExitCode.unrecoverable,
  ERR_UNRECOVERABLE: ExitCode.unrecoverable,
};

export const STATUS_EXIT_CODES = {
  healthy: ExitCode.done,
  damaged: ExitCode.damaged,
  unrecoverable: ExitCode.unrecoverable,
} as const;

const CLEANUP_LIMIT_MS = 10_000;
let interruption: NodeJS.Signals | undefined;

/** Aborts on SIGINT, SIGTERM or SIGHUP, so that the command can clean up. A second signal ends it at once. */
export function interruptSignal(): AbortSignal {
  const controller = new AbortController();
  const names = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
  const interrupt = (name: NodeJS.Signals) => {
    for (const other of names) process.off(other, interrupt);
    interruption = name;
    controller.abort();
    setTimeout(() => process.kill(process.pid, name), CLEANUP_LIMIT_MS).unref();
  };
  for (const name of names) process.on(name, interrupt);
  return controller.signal;
}

let isReaderGone = false;

/** Fails the command if its output cannot be written. A reader that has left, as with `| head`, needs no word. */
export function watchOutput(): void {
  const fail = () => {
    process.exitCode ||= ExitCode.failure;
  };
  process.stderr.on('error', fail);
  process.stdout.on('error', fail).once('error', (error: NodeJS.ErrnoException) => {
    isReaderGone = error.code === 'EPIPE';
    if (!isReaderGone) printNote(`shardsmith: cannot write to standard output: ${error.message}`);
  });
}

const FLAGS_OF_OPTIONS = new Map<unknown, string>([
  ['bytesPerSecond', '--limit'],
  ['timeoutMs', '--timeout'],
]);

/** The library speaks of its options, and the user has typed flags. */
function inFlagWords({ message, details: { argument } }: ShardsmithError): string {
  const flag = FLAGS_OF_OPTIONS.get(argument);
  return flag ? message.replace(String(argument), flag) : message.replace(/use force(?= to [\w ]+$)/, 'use --force');
}

/** Says what went wrong, and sets the exit code. */
export function reportError(error: unknown): void {
  const known = error instanceof ShardsmithError ? error : undefined;
  process.exitCode = (known && EXIT_CODES[known.code]) ?? ExitCode.failure;
  // Dying of the signal tells the shell to stop its loop too.
  if (interruption) process.kill(process.pid, interruption);
  else if (isReaderGone && known?.details.systemCode === 'EPIPE') return;
  else if (known) printNote(`shardsmith: ${inFlagWords(known)} [${known.code}]`);
  else console.error(error);
}
