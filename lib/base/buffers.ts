export function totalBytes(buffers: readonly Uint8Array[]): number {
  return buffers.reduce((sum, buffer) => sum + buffer.length, 0);
}

/** What is left of the buffers after their first `bytes` bytes. */
export function skipBytes(buffers: readonly Uint8Array[], bytes: number): Uint8Array[] {
  let index = 0;
  let left = bytes;
  while (index < buffers.length && left >= buffers[index]!.length) left -= buffers[index++]!.length;
  const rest = buffers.slice(index);
  if (rest[0] && left > 0) rest[0] = rest[0].subarray(left);
  return rest;
}

/** Copies the buffers end to end into `destination`, from `offset`. Returns where they end. */
export function gather(buffers: readonly Uint8Array[], destination: Uint8Array, offset = 0): number {
  let at = offset;
  for (const buffer of buffers) {
    copyBytes(buffer, destination, at);
    at += buffer.length;
  }
  return at;
}

/** Like `destination.set(source, offset)`, which goes byte by byte over unaligned shared memory. */
export function copyBytes(source: Uint8Array, destination: Uint8Array, offset = 0): void {
  if (source.length < 1024) {
    destination.set(source, offset);
    return;
  }
  // `fill` with a pattern as long as the range is one memcpy.
  Buffer.from(destination.buffer, destination.byteOffset + offset, source.length).fill(source);
}
