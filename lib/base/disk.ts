import { randomBytes } from 'node:crypto';
import { type FileHandle, link, mkdir, open, rename, unlink } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { skipBytes } from './buffers.js';

const PARTIAL_SUFFIX = /\.[0-9a-f]{8}\.partial$/;

/** A fresh name under which to write `name` until it is whole. */
export function partialName(name: string): string {
  return `${name}.${randomBytes(4).toString('hex')}.partial`;
}

/** A fresh name for a file that is in the way, and may still be of use. */
export function asideName(name: string): string {
  return `${name}.${randomBytes(4).toString('hex')}.aside`;
}

/** The name that an unfinished file was to get, or undefined if this is no such file. */
export function nameOfPartial(name: string): string | undefined {
  return PARTIAL_SUFFIX.test(name) ? name.replace(PARTIAL_SUFFIX, '') : undefined;
}

export function hasSystemCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException).code ?? '');
}

/** Appends all the buffers: one `writev` may stop short. */
export async function writeAll(file: FileHandle, buffers: readonly Uint8Array[]): Promise<void> {
  for (let rest = skipBytes(buffers, 0); rest.length > 0; ) {
    rest = skipBytes(rest, (await file.writev(rest)).bytesWritten);
  }
}

/** Fills the buffers from `position`, and stops short only at the end of the file. */
export async function readAll(file: FileHandle, buffers: readonly Uint8Array[], position: number): Promise<number> {
  let total = 0;
  for (let rest = skipBytes(buffers, 0); rest.length > 0; ) {
    const { bytesRead } = await file.readv(rest, position + total);
    if (bytesRead === 0) break;
    total += bytesRead;
    rest = skipBytes(rest, bytesRead);
  }
  return total;
}

/** Makes the names in a directory durable. */
export async function syncDirectory(path: string): Promise<void> {
  if (process.platform === 'win32') return; // Windows cannot flush a directory.
  const directory = await open(path, 'r');
  try {
    await directory.sync();
  } finally {
    await directory.close();
  }
}

/** `mkdir -p`, durably. */
export async function makeDirectory(path: string): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true });
  if (firstMade === undefined) return;
  for (let made = resolve(path); made.length >= resolve(firstMade).length; made = dirname(made)) {
    await syncDirectory(dirname(made));
  }
}

/** Renames, but fails with EEXIST instead of replacing. */
export async function renameExclusive(from: string, to: string): Promise<void> {
  try {
    await link(from, to);
  } catch (error) {
    if (!hasSystemCode(error, 'EPERM', 'ENOTSUP', 'ENOSYS', 'EISDIR')) throw error;
    // FAT and some network file systems have no hard links: claim the name with an empty file.
    await (await open(to, 'wx')).close();
    return rename(from, to).catch(async (error) => {
      await unlinkIfPresent(to);
      throw error;
    });
  }
  // The new name stands, even if someone has just tidied the old one away.
  await unlinkIfPresent(from);
}

export async function unlinkIfPresent(path: string): Promise<void> {
  await unlink(path).catch((error) => {
    if (!hasSystemCode(error, 'ENOENT')) throw error;
  });
}
