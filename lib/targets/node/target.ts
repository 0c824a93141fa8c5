import type { CallOptions } from '../../base/clock.js';
import { readText, toQuery } from '../http/client.js';
import { RangeHandle } from '../http/ranges.js';
import { checkName } from '../names.js';
import type { TargetOptions } from '../options.js';
import type { Capacity, CreateOptions, ListOptions, ShardHandle, Target, Upload } from '../target.js';
import { MAX_PAGE_NAMES, type Page } from './protocol.js';
import { NodeSession, readJson } from './session.js';
import { NodeUpload } from './upload.js';

const FIRST_PAGE_NAMES = 1000;
const LIST = [{ mode: 'list' }] as const;

const pathOf = (name: string) => `/shards/${encodeURIComponent(checkName(name))}`;

/** Shards on a storage node. */
export class NodeTarget implements Target {
  readonly location: string;
  private readonly session: NodeSession;

  constructor(url: string, options: TargetOptions = {}) {
    this.session = new NodeSession(url, options);
    this.location = this.session.location;
  }

  async create(name: string, options: CreateOptions = {}): Promise<Upload> {
    return NodeUpload.start(this.session, name, pathOf(name), options);
  }

  async open(name: string): Promise<ShardHandle> {
    const path = pathOf(name);
    const grants = [{ mode: 'read', name }] as const;
    return new RangeHandle(this.location + path, (range, receive, signal) =>
      this.session.exchange({ method: 'GET', path, headers: { range }, grants, signal }, receive),
    );
  }

  async *list({ prefix, after, signal }: ListOptions = {}): AsyncIterable<string> {
    // The node reads its whole directory for each page, so a long listing takes ever larger ones.
    for (let limit = FIRST_PAGE_NAMES; ; limit = Math.min(10 * limit, MAX_PAGE_NAMES)) {
      const path = `/shards${toQuery({ prefix, after, limit })}`;
      const page = await this.session.exchange({ method: 'GET', path, grants: LIST, signal }, readJson<Page>);
      yield* page.names;
      if (page.next === undefined) return;
      after = page.next;
    }
  }

  async delete(name: string, { signal }: CallOptions = {}): Promise<void> {
    const grants = [{ mode: 'delete', name }] as const;
    await this.session.exchange({ method: 'DELETE', path: pathOf(name), grants, signal }, readText);
  }

  async rename(from: string, to: string, { signal }: CallOptions = {}): Promise<void> {
    const path = pathOf(from) + toQuery({ 'rename-to': checkName(to) });
    const grants = [
      { mode: 'delete', name: from },
      { mode: 'write', name: to },
    ] as const;
    await this.session.exchange({ method: 'POST', path, grants, signal, once: true }, readText);
  }

  async identity({ signal }: CallOptions = {}): Promise<string> {
    return `node:${await this.session.greet(signal)}`;
  }

  capacity({ signal }: CallOptions = {}): Promise<Capacity> {
    return this.session.exchange({ method: 'GET', path: '/capacity', grants: LIST, signal }, readJson<Capacity>);
  }
}
