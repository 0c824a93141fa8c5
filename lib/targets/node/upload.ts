import { randomUUID } from 'node:crypto';
import { ShardsmithError } from '../../base/errors.js';
import { type Call, readText, toQuery } from '../http/client.js';
import type { CreateOptions, Upload } from '../target.js';
import type { NodeRequest, NodeSession } from './session.js';

const HEARTBEATS_PER_IDLE_LIMIT = 4;

/** One streamed PUT. Ending its body commits the shard; closing its connection gives it up. */
export class NodeUpload implements Upload {
  /** The node's verdict. It comes early only if it is an error. */
  private readonly verdict: Promise<unknown>;
  private failure?: { error: unknown };
  private failStep = (_error: unknown) => {};
  private heartbeats?: NodeJS.Timeout;
  private readonly over = new AbortController();

  private constructor(
    private readonly session: NodeSession,
    private readonly call: Call,
  ) {
    this.verdict = call.response.then((response) => session.accept(response)).then(readText);
    this.verdict.then(
      () => this.end(new ShardsmithError('ERR_CLOSED', `the upload to ${session.location} is finished`)),
      (error) => this.end(error),
    );
  }

  /** Resolves once the node has opened the file, so a refusal costs no bytes. */
  static async start(session: NodeSession, name: string, path: string, options: CreateOptions): Promise<Upload> {
    const { mode = 'new', signal } = options;
    const id = randomUUID();
    const grants = [{ mode: 'write', name }] as const;
    const headers = { expect: '100-continue', 'transfer-encoding': 'chunked' };
    const put = { method: 'PUT', path: path + toQuery({ mode, upload: id }), headers, grants, signal };
    const upload = await session.authorized(put, (signed) =>
      session.http.begin(signed, async (call) => {
        const opened = new NodeUpload(session, call);
        await opened.step((done) => call.request.once('continue', done));
        return opened;
      }),
    );
    upload.keepAlive({ method: 'POST', path: path + toQuery({ 'keep-alive': id }), grants });
    return upload;
  }

  write(buffers: readonly Uint8Array[]): Promise<void> {
    const { request } = this.call;
    const pieces = buffers.filter((buffer) => buffer.length > 0);
    const sent = this.step((done) => {
      const last = pieces.pop();
      if (!last) return done();
      for (const piece of pieces) request.write(piece);
      // After a failed write it is the verdict that tells why.
      request.write(last, (error) => error || done());
    });
    return this.session.http.within(this.call, sent);
  }

  commit(): Promise<void> {
    const committed = this.step(() => this.call.request.end()).catch(async (error) => {
      if (!this.call.request.writableEnded) throw error;
      await this.verdict;
    });
    return this.session.http.within(this.call, committed);
  }

  async abort(): Promise<void> {
    this.end(new ShardsmithError('ERR_ABORTED', `the upload to ${this.session.location} was given up`));
  }

  /** Waits until `start` calls back, and fails when the upload ends first. */
  private step(start: (done: () => void) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure.error);
      this.failStep = reject;
      start(resolve);
    });
  }

  /** A shard's bytes leave no room for a sign of life, so that goes in requests of its own. */
  private keepAlive(heartbeat: NodeRequest): void {
    if (this.failure) return;
    // Like an open file, an upload that nobody waits for does not keep the process running.
    this.call.request.socket?.unref();
    // A node that is gone shows on the upload's own connection.
    const send = () => this.session.exchange({ ...heartbeat, signal: this.over.signal }, readText).catch(() => {});
    this.heartbeats = setInterval(send, this.session.idleTimeoutMs / HEARTBEATS_PER_IDLE_LIMIT).unref();
  }

  private end(error: unknown): void {
    this.failure ??= { error };
    this.failStep(this.failure.error);
    clearInterval(this.heartbeats);
    this.over.abort();
    // After a whole exchange the connection is back in the pool, and this does nothing.
    this.call.request.destroy();
  }
}
