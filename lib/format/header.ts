import { crc32c } from '../native/index.js';
import { isWithinLimits, type Layout } from './layout.js';

export const FORMAT_VERSION = 1;
export const HEADER_MAGIC = Buffer.from('\x89SHARD\r\n', 'latin1');
export const CHECKSUM_BYTES = 4;
export const MAX_LABEL_BYTES = 4096;
export const GROUP_ID_BYTES = 16;

// Every format version keeps the magic, the first two fields and the closing checksum.
const AT = {
  version: 8,
  headerBytes: 10,
  index: 12,
  dataShards: 14,
  totalShards: 16,
  parts: 18,
  cellBytes: 20,
  spanBytes: 24,
  matrixChecksum: 28,
  id: 32,
  codeBytes: 48,
  code: 49,
};

/** What all shards of a group say about it before its first byte. */
export interface GroupDescription extends Layout {
  /** 16 random bytes, in hex. */
  id: string;
  code: string;
  /** CRC32C of the code's parity rows: one name could be registered with two matrices. */
  matrixChecksum: number;
  /** Opaque, for the layer above. */
  label: Uint8Array;
}

export interface Header {
  group: GroupDescription;
  index: number;
}

export type HeaderResult =
  | ({ kind: 'header' } & Header)
  | { kind: 'short'; neededBytes: number }
  | { kind: 'newer'; version: number }
  | { kind: 'invalid' };

export function headerBytes(group: GroupDescription): number {
  return AT.code + group.code.length + group.label.length + CHECKSUM_BYTES;
}

export function encodeHeader({ group, index }: Header): Buffer {
  const header = Buffer.alloc(headerBytes(group));
  HEADER_MAGIC.copy(header);
  header.writeUInt16LE(FORMAT_VERSION, AT.version);
  header.writeUInt16LE(header.length, AT.headerBytes);
  header.writeUInt16LE(index, AT.index);
  header.writeUInt16LE(group.dataShards, AT.dataShards);
  header.writeUInt16LE(group.totalShards, AT.totalShards);
  header.writeUInt16LE(group.parts, AT.parts);
  header.writeUInt32LE(group.cellBytes, AT.cellBytes);
  header.writeUInt32LE(group.spanBytes, AT.spanBytes);
  header.writeUInt32LE(group.matrixChecksum, AT.matrixChecksum);
  header.write(group.id, AT.id, 'hex');
  header.writeUInt8(group.code.length, AT.codeBytes);
  header.write(group.code, AT.code, 'latin1');
  header.set(group.label, AT.code + group.code.length);
  const checksumAt = header.length - CHECKSUM_BYTES;
  header.writeUInt32LE(crc32c(header.subarray(0, checksumAt)), checksumAt);
  return header;
}

/** Parses the header at the start of `bytes`, which may be anything. */
export function parseHeader(bytes: Buffer): HeaderResult {
  if (bytes.length < AT.index) return { kind: 'short', neededBytes: AT.index };
  if (!HEADER_MAGIC.equals(bytes.subarray(0, HEADER_MAGIC.length))) return { kind: 'invalid' };
  const length = bytes.readUInt16LE(AT.headerBytes);
  if (bytes.length < length) return { kind: 'short', neededBytes: length };
  const checksumAt = length - CHECKSUM_BYTES;
  if (checksumAt < AT.index || crc32c(bytes.subarray(0, checksumAt)) !== bytes.readUInt32LE(checksumAt)) {
    return { kind: 'invalid' };
  }
  const version = bytes.readUInt16LE(AT.version);
  if (version > FORMAT_VERSION) return { kind: 'newer', version };
  if (version < FORMAT_VERSION || checksumAt < AT.code) return { kind: 'invalid' };

  const labelAt = AT.code + bytes.readUInt8(AT.codeBytes);
  const index = bytes.readUInt16LE(AT.index);
  const group = {
    id: bytes.toString('hex', AT.id, AT.id + GROUP_ID_BYTES),
    code: bytes.toString('latin1', AT.code, labelAt),
    dataShards: bytes.readUInt16LE(AT.dataShards),
    totalShards: bytes.readUInt16LE(AT.totalShards),
    parts: bytes.readUInt16LE(AT.parts),
    cellBytes: bytes.readUInt32LE(AT.cellBytes),
    spanBytes: bytes.readUInt32LE(AT.spanBytes),
    matrixChecksum: bytes.readUInt32LE(AT.matrixChecksum),
    label: Buffer.from(bytes.subarray(labelAt, checksumAt)),
  };
  const isValid =
    labelAt <= checksumAt &&
    /^[!-~]+$/.test(group.code) &&
    group.label.length <= MAX_LABEL_BYTES &&
    index < group.totalShards &&
    isWithinLimits(group);
  return isValid ? { kind: 'header', group, index } : { kind: 'invalid' };
}

/** Equal for two descriptions only if every field is. */
export function groupKey(group: GroupDescription): string {
  return encodeHeader({ group, index: 0 }).toString('latin1');
}
