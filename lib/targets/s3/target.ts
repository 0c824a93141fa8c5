import type { CallOptions } from '../../base/clock.js';
import { invalidArgument, ShardsmithError } from '../../base/errors.js';
import { readText } from '../http/client.js';
import { checkName } from '../names.js';
import type { TargetOptions } from '../options.js';
import type { CreateOptions, ListOptions, ShardHandle, Target, Upload } from '../target.js';
import { Bucket, encodeKey } from './bucket.js';
import { MAX_PARTS, ObjectWriter } from './object-writer.js';
import { S3Upload } from './upload.js';
import { childrenOf, textOf } from './xml.js';

/** S3's 1,024 bytes for a key, less a slash and the longest name. */
const MAX_PREFIX_BYTES = 768;
const COPY_PART_BYTES = 128 * 1024 * 1024;
const COPIES_AT_ONCE = 8;

/** Shards as the objects under one prefix of a bucket. */
export class S3Target implements Target {
  readonly location: string;
  private readonly bucket: Bucket;
  /** Empty, or ends in a slash. */
  private readonly prefix: string;

  /** As in Amazon's tools, the prefix is taken as it is written, with no percent-decoding. */
  constructor(url: string, options: TargetOptions = {}) {
    const [bucket = '', ...path] = url.slice('s3://'.length).split('/');
    const folders = path.filter((folder) => folder !== '');
    if (!/^[a-z0-9][\w.-]*$/i.test(bucket)) {
      throw invalidArgument('target', 's3://BUCKET or s3://BUCKET/PREFIX', url.replace(/\/\/.*@/s, '//***@'));
    }
    this.prefix = folders.map((folder) => `${checkName(folder)}/`).join('');
    if (Buffer.byteLength(this.prefix) > MAX_PREFIX_BYTES) {
      throw invalidArgument('the S3 prefix', `at most ${MAX_PREFIX_BYTES} bytes`, this.prefix);
    }
    this.bucket = new Bucket(bucket, options);
    this.location = ['s3:/', bucket, ...folders].join('/');
  }

  async create(name: string, options: CreateOptions = {}): Promise<Upload> {
    return S3Upload.start(this.bucket, this.keyOf(name), options);
  }

  async open(name: string): Promise<ShardHandle> {
    return this.bucket.open(this.keyOf(name));
  }

  async *list({ prefix = '', after, signal }: ListOptions = {}): AsyncIterable<string> {
    if (prefix.includes('/')) return;
    const query = { 'list-type': 2, 'encoding-type': 'url', delimiter: '/', prefix: this.prefix + prefix };
    // Some servers refuse a start that does not begin with the prefix.
    const startsInside = after?.startsWith(prefix);
    if (after && !startsInside && Buffer.compare(Buffer.from(after), Buffer.from(prefix)) > 0) return;
    let start: object = after && startsInside ? { 'start-after': this.prefix + after } : {};
    for (;;) {
      const request = { method: 'GET', query: { ...query, ...start }, signal };
      const page = await this.bucket.document(request, 'ListBucketResult');
      const isEncoded = textOf(page, 'EncodingType') === 'url';
      for (const object of childrenOf(page, 'Contents')) {
        const key = textOf(object, 'Key') ?? '';
        const name = (isEncoded ? new URLSearchParams(`key=${key}`).get('key')! : key).slice(this.prefix.length);
        if (name !== '') yield name; // Consoles mark a folder with an object of its name.
      }
      // A page may be empty and yet not the last.
      if (textOf(page, 'IsTruncated') !== 'true') return;
      const token = textOf(page, 'NextContinuationToken');
      if (!token) throw new ShardsmithError('ERR_IO', `cannot list ${this.location}: the server sent only a part`);
      start = { 'continuation-token': token };
    }
  }

  async delete(name: string, { signal }: CallOptions = {}): Promise<void> {
    await this.bucket.send({ method: 'DELETE', key: this.keyOf(name), signal }, readText).catch((error) => {
      if (error.code !== 'ERR_NOT_FOUND') throw error;
    });
  }

  /** A copy on the server, then a delete. The copy is always by parts: a plain one stops at 5 GiB, and may replace. */
  async rename(from: string, to: string, { signal }: CallOptions = {}): Promise<void> {
    const writer = new ObjectWriter(this.bucket, this.keyOf(to), false, signal);
    const { size, headers } = await this.bucket.open(this.keyOf(from)).probe({ signal });
    await writer.refuseExisting();
    const source = {
      'x-amz-copy-source': `/${this.bucket.name}/${encodeKey(this.keyOf(from))}`,
      ...(headers.etag && { 'x-amz-copy-source-if-match': headers.etag }),
    };
    try {
      await (size === 0 ? writer.put(Buffer.alloc(0)) : copyObject(writer, source, size));
    } catch (error) {
      await writer.discardParts().catch(() => {}); // The first error says more.
      throw error;
    }
    await this.delete(from, { signal });
  }

  async identity(): Promise<string> {
    return this.bucket.endpoint ? `${this.location} at ${this.bucket.endpoint}` : this.location;
  }

  private keyOf(name: string): string {
    return this.prefix + checkName(name);
  }
}

async function copyObject(writer: ObjectWriter, source: Record<string, string>, size: number): Promise<void> {
  const partBytes = Math.max(COPY_PART_BYTES, Math.ceil(size / MAX_PARTS));
  const parts = Math.ceil(size / partBytes);
  const copy = (part: number) => {
    const range = `bytes=${part * partBytes}-${Math.min(size, (part + 1) * partBytes) - 1}`;
    // Amazon takes a range only from a source of over 5 MB.
    return writer.copyPart(part, parts === 1 ? source : { ...source, 'x-amz-copy-source-range': range });
  };
  for (let first = 0; first < parts; first += COPIES_AT_ONCE) {
    const copies = Array.from({ length: Math.min(COPIES_AT_ONCE, parts - first) }, (_, index) => copy(first + index));
    await Promise.allSettled(copies); // A part that is still being copied could outlive `discardParts`.
    await Promise.all(copies);
  }
  await writer.joinParts();
}
