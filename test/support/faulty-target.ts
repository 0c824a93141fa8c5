import { totalBytes } from '../../lib/base/buffers.js';
import { MemoryTarget } from '../../lib/index.js';

export const never = () => new Promise(() => {});

export function systemError(code) {
  return Object.assign(new Error(`${code}: injected`), { code });
}

/**
 * A memory target that counts what it serves. `intercept(call, proceed)` sees each call first, and may delay it,
 * fail it or answer in its place.
 */
export class FaultyTarget extends MemoryTarget {
  intercept = (_call, proceed) => proceed();
  reads = [];
  openHandles = 0;

  get bytesRead() {
    return this.reads.reduce((sum, { length }) => sum + length, 0);
  }

  async create(name, options) {
    const upload = await this.intercept({ kind: 'create', name }, () => super.create(name, options));
    let position = 0;
    return {
      write: async (buffers) => {
        const call = { kind: 'write', name, position, length: totalBytes(buffers) };
        position += call.length;
        await this.intercept(call, () => upload.write(buffers));
      },
      commit: async () => this.intercept({ kind: 'commit', name }, () => upload.commit()),
      abort: () => upload.abort(),
    };
  }

  async open(name) {
    const handle = await this.intercept({ kind: 'open', name }, () => super.open(name));
    this.openHandles++;
    return {
      size: () => handle.size(),
      read: async (buffers, position, { signal } = {}) => {
        const call = { kind: 'read', name, position, length: totalBytes(buffers), buffers, signal };
        this.reads.push(call);
        return this.intercept(call, () => handle.read(buffers, position));
      },
      close: async () => void this.openHandles--,
    };
  }

  async *list(options) {
    await this.intercept({ kind: 'list' }, async () => {});
    yield* super.list(options);
  }

  async delete(name) {
    return this.intercept({ kind: 'delete', name }, () => super.delete(name));
  }

  async rename(from, to) {
    return this.intercept({ kind: 'rename', name: from }, () => super.rename(from, to));
  }

  /** Handles calls of one kind, and lets the rest through. */
  on(kind, handler) {
    this.intercept = (call, proceed) => (call.kind === kind ? handler(call, proceed) : proceed());
  }
}
