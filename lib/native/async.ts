// The two ways to run a call without blocking the event loop. No thread may hold memory that JavaScript can free:
// so shared memory is coded in the background, and other memory in short synchronous slices.
import timers from 'node:timers';
import { onAbort } from '../base/clock.js';
import { throwIfAborted } from '../base/errors.js';
import { addon, type Call, CHECKSUMS, type CodingFunction, EXTRA, FIRST_BUFFER } from './addon.js';
import { changedError } from './faults.js';
import { lengthOf } from './length.js';

export interface Task {
  call: Call;
  signal: AbortSignal | undefined;
  /** Passes the call to the addon, and throws if that refuses it. */
  invoke(fn: CodingFunction): number | undefined;
}

/** Returns nothing, and does nothing, unless all the buffers are shared. */
export function runInBackground({ call, signal, invoke }: Task): Promise<void> | undefined {
  let finish: (sums: Uint32Array) => void;
  const finished = new Promise<Uint32Array>((resolve) => {
    finish = resolve;
  });
  // Nothing may throw once the call has started, or it would settle while threads still write.
  let id: number | undefined;
  const stopListening = onAbort(signal, () => id && addon.cancel(id));
  try {
    call[EXTRA] = finish!;
    id = invoke(addon.start);
  } finally {
    call[EXTRA] = 0;
    if (id === undefined) stopListening();
  }
  if (id === undefined) return undefined;
  return finished.then((sums) => {
    stopListening();
    throwIfAborted(signal);
    const checksums = call[CHECKSUMS];
    if (checksums === undefined) return;
    if (lengthOf(checksums) !== sums.length) throw changedError('checksums');
    sums.set.call(checksums, sums);
  });
}

// Taken now: a turn that went to a test's fake timer would never come, and every later call would wait for it.
const { setImmediate } = timers;

const TURN_MS = 1;

interface Waiting {
  task: Task;
  bufferBytes: number;
  resolve(): void;
  reject(error: unknown): void;
}

/** Unfinished calls. Each runs one slice, then goes to the back. */
const queue = new Set<Waiting>();
/** When coding must give way to the event loop. Unset until this turn of the loop has coded something. */
let turnEnd: number | undefined;

function hasTime(): boolean {
  if (turnEnd !== undefined) return performance.now() < turnEnd;
  turnEnd = performance.now() + TURN_MS;
  setImmediate(nextTurn);
  return true;
}

/** How long the call's buffers are, if it is a valid one. */
export function bufferBytesOf({ call }: Task): number {
  return lengthOf(call[FIRST_BUFFER]);
}

/** Returns whether the call has ended. */
function runSlice({ call, invoke }: Task): boolean {
  const position = invoke(addon.applySlice);
  call[EXTRA] = position ?? 0;
  return position === undefined;
}

function nextTurn(): void {
  turnEnd = undefined;
  for (const waiting of queue) {
    if (!hasTime()) return;
    queue.delete(waiting);
    try {
      throwIfAborted(waiting.task.signal);
      // The addon checks that the buffers agree with each other, but they may all have changed.
      if (bufferBytesOf(waiting.task) !== waiting.bufferBytes) throw changedError('a buffer');
      if (runSlice(waiting.task)) waiting.resolve();
      else queue.add(waiting);
    } catch (error) {
      waiting.reject(error);
    }
  }
}

/** Starts at once if this turn of the event loop has time left, so a small call costs little more than a sync one. */
export function runInSlices(task: Task): Promise<void> {
  if (hasTime() && runSlice(task)) return Promise.resolve();
  return new Promise((resolve, reject) => queue.add({ task, bufferBytes: bufferBytesOf(task), resolve, reject }));
}
