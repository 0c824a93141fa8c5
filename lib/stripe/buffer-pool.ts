import { allocShards } from '../native/index.js';

const SMALLEST_BYTES = 4096;
const IDLE_MS = 2000;

interface Shelf {
  free: Buffer[];
  /** How many, from the bottom, nobody has needed since the last sweep. */
  untouched: number;
}

// Fresh pages cost more than coding them, and the collector is slow to free shared memory. So buffers go round.
const shelvesBySize = new Map<number, Shelf>();
let sweeper: NodeJS.Timeout | undefined;

/** A buffer of at least `bytes`, with old content. It is shared memory, so it is coded in the background. */
export function takeBuffer(bytes: number): Buffer {
  const size = Math.max(SMALLEST_BYTES, 2 ** Math.ceil(Math.log2(bytes)));
  const shelf = shelvesBySize.get(size);
  if (!shelf?.free.length) return allocShards(1, size)[0]!;
  shelf.untouched = Math.min(shelf.untouched, shelf.free.length - 1);
  return shelf.free.pop()!;
}

/** Takes back what `takeBuffer` returned. Nothing may still be reading or writing it. */
export function recycleBuffer(buffer: Buffer): void {
  const shelf = shelvesBySize.get(buffer.length);
  if (shelf) shelf.free.push(buffer);
  else shelvesBySize.set(buffer.length, { free: [buffer], untouched: 0 });
  sweeper ??= setInterval(dropUntouched, IDLE_MS).unref();
}

function dropUntouched(): void {
  for (const [size, shelf] of shelvesBySize) {
    shelf.free.splice(0, shelf.untouched);
    shelf.untouched = shelf.free.length;
    if (shelf.free.length === 0) shelvesBySize.delete(size);
  }
  if (shelvesBySize.size > 0) return;
  clearInterval(sweeper);
  sweeper = undefined;
}
