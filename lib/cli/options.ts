import { type Command, InvalidArgumentError } from 'commander';

/** `4096`, `64k`, `64 KiB`, `1.5MB`: in any letter case, and always in powers of 1,024. A fraction of a byte is dropped. */
export function parseSize(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?$/.exec(text.trim().toLowerCase()) ?? [];
  const bytes = Number(amount) * 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(unit);
  const whole = unit ? Math.floor(bytes) : bytes;
  if (Number.isSafeInteger(whole)) return whole;
  throw new InvalidArgumentError('Give a whole number of bytes, such as 4096, 64k or 1MiB.');
}

/** A size, with or without `/s`. */
export function parseRate(text: string): number {
  return parseSize(text.replace(/\/s\s*$/i, ''));
}

export function parseCount(text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

/** `30`, `30s`, `500ms`, `20min` or `2h`, in milliseconds. A bare number is seconds. */
export function parseDuration(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)\s*(ms|s|m|min|h|d)?$/.exec(text.trim().toLowerCase()) ?? [];
  const ms = Math.round(Number(amount) * { ms: 1, s: 1e3, m: 6e4, min: 6e4, h: 36e5, d: 864e5 }[unit]!);
  if (Number.isSafeInteger(ms)) return ms;
  throw new InvalidArgumentError('Give a time, such as 30s, 500ms or 20min.');
}

export interface CommonFlags {
  json?: boolean;
  name?: string;
  backend?: string;
  threads?: number;
  timeout?: number;
}

/** The flags of every command that codes shards. */
export function addCommonFlags(command: Command): Command {
  return command
    .option('--backend <name>', 'the kernel to use (default: the best for this CPU)')
    .option('--threads <count>', 'the most threads for coding', parseCount)
    .option('--timeout <time>', 'how long one request to a target may take (default: 60s)', parseDuration)
    .option('--json', 'report as JSON');
}

/** A command that looks for the shards of one group. */
export function addShardsCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument('<shards...>', 'directories, shard files, or http(s):// and s3:// URLs')
    .option('--name <name>', 'the set to use, where there are several');
}

export function commonOptions({ name, backend, threads, timeout }: CommonFlags) {
  return { name, backend, threads, timeoutMs: timeout };
}
