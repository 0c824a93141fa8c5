import { allocShards } from '../native/index.js';

const SMALLEST_BYTES = 4096;
const IDLE_MS = 2000;

// Fresh pages cost more than coding them, and the collector is slow to free shared memory. So buffers go round.
const freeBySize = new Map<number, Buffer[]>();
let sweeper: NodeJS.Timeout | undefined;
let wasUsed = false;

/** A buffer of at least `bytes`, with old content. It is shared memory, so it is coded in the background. */
export function takeBuffer(bytes: number): Buffer {
  const size = Math.max(SMALLEST_BYTES, 2 ** Math.ceil(Math.log2(bytes)));
  wasUsed = true;
  return freeBySize.get(size)?.pop() ?? allocShards(1, size)[0]!;
}

/** Takes back what `takeBuffer` returned. Nothing may still be reading or writing it. */
export function recycleBuffer(buffer: Buffer): void {
  const free = freeBySize.get(buffer.length);
  if (free) free.push(buffer);
  else freeBySize.set(buffer.length, [buffer]);
  sweeper ??= setInterval(dropIfIdle, IDLE_MS).unref();
}

function dropIfIdle(): void {
  if (!wasUsed) {
    freeBySize.clear();
    clearInterval(sweeper);
    sweeper = undefined;
  }
  wasUsed = false;
}
