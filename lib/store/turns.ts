import { onAbort } from '../base/clock.js';

/** Lets only so many pieces of work run at once. The rest wait, in order. */
export class Turns {
  private readonly waiting = new Set<() => void>();

  constructor(private free: number) {}

  async take<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.free > 0) this.free--;
    else await this.wait(signal);
    try {
      return await work();
    } finally {
      const [next] = this.waiting;
      if (next) next();
      else this.free++;
    }
  }

  private wait(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const start = () => {
        this.waiting.delete(start);
        stopListening();
        resolve();
      };
      this.waiting.add(start);
      const stopListening = onAbort(signal, (error) => {
        this.waiting.delete(start);
        reject(error);
      });
    });
  }
}
