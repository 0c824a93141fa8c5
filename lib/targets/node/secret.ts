import { randomBytes } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { hasSystemCode } from '../../base/disk.js';
import { DurableFile } from '../../base/durable-file.js';
import { hasCode, ShardsmithError, withContext } from '../../base/errors.js';

/** Nodes and clients of one user look in the same place, so on one machine they agree with no setup. */
function secretFile(): string {
  const { SHARDSMITH_SECRET_FILE, XDG_CONFIG_HOME } = process.env;
  return SHARDSMITH_SECRET_FILE || join(XDG_CONFIG_HOME || join(homedir(), '.config'), 'shardsmith', 'secret');
}

/** Space around a secret is no part of it: files end in a newline. */
function givenSecret(option: string | undefined): string | undefined {
  if (option === undefined) return process.env.SHARDSMITH_SECRET?.trim() || undefined;
  if (typeof option === 'string' && option.trim() !== '') return option.trim();
  // Not `invalidArgument`, which would show the value.
  throw new ShardsmithError('ERR_INVALID_ARGUMENT', 'secret must be a string that is not empty', {
    argument: 'secret',
  });
}

async function readSecret(file: string): Promise<string> {
  const refuse = (reason: string, cause?: unknown) =>
    new ShardsmithError(
      'ERR_ACCESS_DENIED',
      `no secret: SHARDSMITH_SECRET is not set, and ${reason}`,
      { file },
      { cause },
    );
  const text = await readFile(file, 'utf8').catch((error) => {
    throw refuse(hasSystemCode(error, 'ENOENT') ? `there is no ${file}` : error.message, error);
  });
  if (text.trim() === '') throw refuse(`${file} is empty`);
  return text.trim();
}

/** A client's secret: the option, the environment's, or the file's. */
export async function findSecret(option?: string): Promise<string> {
  return givenSecret(option) ?? readSecret(secretFile());
}

/** A node's secret, and the file that holds it if none was given. That file is made when it is absent. */
export async function ensureSecret(option?: string): Promise<{ secret: string; file?: string }> {
  const secret = givenSecret(option);
  if (secret) return { secret };
  const file = secretFile();
  await withContext(`cannot make the secret file ${file}`, () => makeSecret(file)).catch((error) => {
    if (!hasCode(error, 'ERR_EXISTS')) throw error;
  });
  return { secret: await readSecret(file), file };
}

async function makeSecret(path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const file = await DurableFile.create(path, 'new', 0o600);
  try {
    await file.write([Buffer.from(`${randomBytes(32).toString('hex')}\n`)]);
    await file.commit();
  } catch (error) {
    await file.abort();
    throw error;
  }
}
