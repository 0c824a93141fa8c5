import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { AwsV4Signer } from 'aws4fetch';
import { sleep, withDeadline } from '../../base/clock.js';
import { type ErrorCode, invalidArgument, ShardsmithError, withContext } from '../../base/errors.js';
import { HttpClient, parseHttpUrl, type Receiver, readText, ServerClock, toQuery } from '../http/client.js';
import { RANGE_NOT_SATISFIABLE, RangeHandle } from '../http/ranges.js';
import type { S3Credentials, S3Options, TargetOptions } from '../options.js';
import { parseDocument, textOf, type XmlElement } from './xml.js';

const ATTEMPTS = 4;
const FIRST_BACKOFF_MS = 100;

/** Only `NoSuchKey` is ERR_NOT_FOUND: a missing bucket, or a 404 from something else, says nothing about a shard. */
const CODES = new Map<string | number | undefined, ErrorCode>([
  ['NoSuchKey', 'ERR_NOT_FOUND'],
  ['EntityTooLarge', 'ERR_NO_SPACE'],
  ['QuotaExceeded', 'ERR_NO_SPACE'],
  ['XMinioAdminBucketQuotaExceeded', 'ERR_NO_SPACE'],
  ['ExpiredToken', 'ERR_ACCESS_DENIED'],
  ['InvalidToken', 'ERR_ACCESS_DENIED'],
  [400, 'ERR_IO'],
  [401, 'ERR_ACCESS_DENIED'],
  [403, 'ERR_ACCESS_DENIED'],
  [507, 'ERR_NO_SPACE'],
]);
const PASSING_STATUSES: unknown[] = [429, 500, 502, 503, 504];
const PASSING_CODES: unknown[] = [
  'ConditionalRequestConflict',
  'InternalError',
  'RequestTimeout',
  'RequestTimeTooSkewed',
  'SlowDown',
];

export interface S3Request {
  method: string;
  /** Absent for the bucket itself. */
  key?: string;
  query?: Record<string, string | number | undefined>;
  headers?: Record<string, string>;
  body?: Uint8Array;
  signal?: AbortSignal;
}

export const encodeKey = (key: string) => key.split('/').map(encodeURIComponent).join('/');

/** Signed requests to one bucket. Any of them may be sent more than once. */
export class Bucket {
  readonly endpoint?: string;
  private region: string;
  private readonly credentials: S3Options['credentials'];
  private readonly http: HttpClient;
  private readonly clock = new ServerClock();
  private readonly signingKeys = new Map<string, ArrayBuffer>();

  constructor(
    readonly name: string,
    options: TargetOptions,
  ) {
    const { env } = process;
    const {
      endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL,
      region = env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
      credentials = {
        accessKeyId: env.AWS_ACCESS_KEY_ID?.trim() ?? '',
        secretAccessKey: env.AWS_SECRET_ACCESS_KEY?.trim() ?? '',
        sessionToken: env.AWS_SESSION_TOKEN?.trim(),
      },
    } = options.s3 ?? {};
    if (endpoint) this.endpoint = parseHttpUrl('the S3 endpoint', endpoint).href.replace(/[/?#]+$/, '');
    if (!isRegion(region)) throw invalidArgument('the S3 region', 'a name such as eu-west-1', region);
    this.region = region;
    this.credentials = credentials;
    const location = `s3://${name}${this.endpoint ? ` at ${this.endpoint}` : ''}`;
    this.http = new HttpClient(location, options, env.AWS_CA_BUNDLE || (endpoint && env.SHARDSMITH_CA_FILE));
  }

  /** Other servers seldom have a host name for each bucket, and Amazon's certificate covers only plain names. */
  urlOf(key = ''): string {
    const path = encodeKey(key);
    if (this.endpoint) return `${this.endpoint}/${this.name}/${path}`;
    const host = `s3.${this.region}.amazonaws.com${this.region.startsWith('cn-') ? '.cn' : ''}`;
    return /^[a-z0-9-]+$/.test(this.name)
      ? `https://${this.name}.${host}/${path}`
      : `https://${host}/${this.name}/${path}`;
  }

  open(key: string): RangeHandle {
    return new RangeHandle(this.describe(key), (range, receive, signal) =>
      this.send({ method: 'GET', key, headers: { range }, signal }, receive),
    );
  }

  /** Sends a request whose reply is a `rootName` document. A slow one may fail after its status said 200. */
  document(request: S3Request, rootName: string): Promise<XmlElement> {
    return this.send(request, async (response) => {
      const root = parseDocument(await readText(response));
      if (root?.name === rootName) return root;
      throw this.toError(request, response, root);
    });
  }

  async send<T>(request: S3Request, receive: Receiver<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const { region } = this;
      try {
        return await this.http.exchange(await this.sign(request), async (response) => {
          const { statusCode = 0, headers } = response;
          this.clock.observe(response);
          if (statusCode < 300 || (statusCode === RANGE_NOT_SATISFIABLE && request.headers?.range))
            return receive(response);
          const root = parseDocument(await readText(response));
          const rightRegion = headers['x-amz-bucket-region'] ?? textOf(root, 'Region');
          if (isRegion(rightRegion)) this.region = rightRegion;
          throw this.toError(request, response, root);
        });
      } catch (error) {
        if (attempt === ATTEMPTS || !(mayPass(error as ShardsmithError) || region !== this.region)) throw error;
      }
      await sleep(FIRST_BACKOFF_MS * 2 ** attempt * Math.random(), { signal: request.signal });
    }
  }

  describe(key = ''): string {
    return `s3://${this.name}/${key}`;
  }

  private async sign({ method, key, query = {}, headers, body, signal }: S3Request) {
    // With the body's hash signed, the server refuses bytes that were damaged on the way.
    const bodyHash = createHash('sha256').update(body ?? '');
    const { accessKeyId, secretAccessKey, sessionToken } = await withDeadline(
      this.findCredentials(),
      `finding the keys for s3://${this.name}`,
      { signal, timeoutMs: this.http.timeoutMs },
    );
    const signed = await withContext(`cannot sign a request for ${this.describe(key)}`, async () =>
      new AwsV4Signer({
        accessKeyId,
        secretAccessKey,
        sessionToken,
        method,
        url: this.urlOf(key) + toQuery(query),
        headers: { ...headers, 'x-amz-content-sha256': bodyHash.digest('hex') },
        service: 's3',
        region: this.region,
        datetime: new Date(this.clock.now()).toISOString().replace(/[:-]|\.\d{3}/g, ''),
        cache: this.signingKeys,
      }).sign(),
    );
    return { method, url: signed.url, headers: Object.fromEntries(signed.headers), body, signal };
  }

  private async findCredentials(): Promise<S3Credentials> {
    let reason = 'set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY';
    try {
      const found = typeof this.credentials === 'function' ? await this.credentials() : this.credentials;
      if (found?.accessKeyId && found.secretAccessKey) {
        // The error for a header that cannot be sent would quote it.
        if (/^[!-~]+$/.test(found.accessKeyId + (found.sessionToken ?? ''))) return found;
        reason = 'the key id or the session token holds a space, a line break or a character beyond ASCII';
      }
    } catch (error) {
      reason = String(error);
    }
    throw new ShardsmithError('ERR_ACCESS_DENIED', `no keys for s3://${this.name}: ${reason}`);
  }

  private toError({ key }: S3Request, { statusCode: status }: IncomingMessage, root?: XmlElement): ShardsmithError {
    const s3Code = root?.name === 'Error' ? textOf(root, 'Code') : undefined;
    const reason = s3Code ? `${textOf(root, 'Message') ?? 'failed'} (${s3Code})` : `status ${status}, and no S3 reply`;
    const code = CODES.get(s3Code) ?? CODES.get(status) ?? 'ERR_UNAVAILABLE';
    return new ShardsmithError(code, `${this.describe(key)}: ${reason}`, { status, s3Code });
  }
}

function isRegion(text: unknown): text is string {
  return typeof text === 'string' && /^[\w-]+$/.test(text);
}

/** Whether the same request may fare better in a moment. A server that refuses connections is left to the caller. */
function mayPass({ details: { status, s3Code, systemCode } }: ShardsmithError): boolean {
  return (
    PASSING_STATUSES.includes(status) ||
    PASSING_CODES.includes(s3Code) ||
    systemCode === 'ECONNRESET' ||
    systemCode === 'EPIPE'
  );
}
