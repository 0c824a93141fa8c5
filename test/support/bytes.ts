import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Bytes that depend only on the label. The vectors' inputs are made the same way. */
export function seededBytes(label, length) {
  return createHash('shake256', { outputLength: length }).update(String(label)).digest();
}

export function sha256(bytes) {
  return createHash('sha256').update(bytes).digest('hex');
}

export function loadVectors(file) {
  return JSON.parse(readFileSync(join(__dirname, '../vectors', file), 'utf8'));
}
