import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { openTarget } from '../../lib/index.js';
import { MAX_PARTS } from '../../lib/targets/s3/object-writer.js';
import { partBytes } from '../../lib/targets/s3/upload.js';
import { childrenOf } from '../../lib/targets/s3/xml.js';
import { seededBytes } from '../support/bytes.js';
import { runCli } from '../support/cli.js';
import { mockServer } from '../support/nodes.js';
import { newBucket, S3_ENDPOINT, S3_KEYS } from '../support/s3.js';
import { download, namesOf, upload } from '../support/uploads.js';

const MiB = 2 ** 20;

describe.skipIf(!S3_ENDPOINT)('with a real server', () => {
  test('the commands take s3:// URLs, and their settings from the environment', async () => {
    const { url, options } = await newBucket();
    const input = seededBytes('s3', 25 * MiB);
    const env = {
      AWS_ENDPOINT_URL_S3: S3_ENDPOINT,
      AWS_ACCESS_KEY_ID: S3_KEYS.accessKeyId,
      AWS_SECRET_ACCESS_KEY: S3_KEYS.secretAccessKey,
      AWS_SESSION_TOKEN: '',
    };
    const location = `${url}/backups`;
    expect(await runCli(['encode', '-', '--out', location, '--code', 'rs-2-1'], { input, env })).toMatchObject({
      code: 0,
    });
    await (await openTarget(location, options)).delete('data.00.shard');
    expect((await runCli(['verify', location], { env })).code).toBe(1);
    expect((await runCli(['decode', location, '--out', '-'], { env })).bytes.equals(input)).toBe(true);
    expect((await runCli(['repair', location], { env })).code).toBe(0);
    expect((await runCli(['verify', location], { env })).code).toBe(0);
  });

  test('a multipart upload that is given up frees its parts', async () => {
    const { url, options, bucket } = await newBucket();
    const openUploads = async () => {
      const page = await bucket.document(
        { method: 'GET', query: { uploads: '', prefix: 'big' } },
        'ListMultipartUploadsResult',
      );
      return childrenOf(page, 'Upload').length;
    };
    const started = await (await openTarget(url, options)).create('big');
    await started.write([Buffer.alloc(6 * MiB)]);
    expect(await openUploads()).toBe(1);
    await started.abort();
    expect(await openUploads()).toBe(0);
  });

  test('a large object is renamed in several parts', async () => {
    const { url, options } = await newBucket();
    const [target, bytes] = [await openTarget(url, options), Buffer.alloc(130 * MiB, seededBytes('copy', 100_003))];
    await upload(target, 'from', bytes);
    await target.rename('from', 'to');
    expect((await download(target, 'to')).equals(bytes)).toBe(true);
  });

  test('a wrong key or bucket is never taken for a missing shard', async () => {
    const { url, options } = await newBucket();
    const wrongKey = { s3: { ...options.s3, credentials: { ...S3_KEYS, secretAccessKey: 'wrong' } } };
    await expect(download(await openTarget(url, wrongKey), 'a')).rejects.toMatchObject({ code: 'ERR_ACCESS_DENIED' });
    await expect(download(await openTarget(`${url}-not`, options), 'a')).rejects.toMatchObject({
      code: 'ERR_UNAVAILABLE',
    });
  });
});

describe('with a faulty server', () => {
  const targetOn = async (handler) =>
    openTarget('s3://bucket', { s3: { endpoint: await mockServer(handler), credentials: S3_KEYS } });
  const errorReply = (response, status, code) => response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);

  test('an empty page is not the last, and a busy server is asked again', async () => {
    const replies = [
      (response) =>
        response.end(
          '<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken></ListBucketResult>',
        ),
      (response) => errorReply(response, 503, 'SlowDown'),
      (response) => response.end('<ListBucketResult><Contents><Key>a</Key></Contents></ListBucketResult>'),
    ];
    expect(await namesOf(await targetOn((_, response) => replies.shift()(response)))).toEqual(['a']);
  });

  test('an error inside a 200 reply fails the commit, and the parts are freed', async () => {
    const methods = [];
    const target = await targetOn(async (request, response) => {
      await text(request);
      methods.push(request.method);
      if (request.url.endsWith('uploads='))
        response.end('<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>');
      else if (request.method === 'POST') errorReply(response, 200, 'InvalidPart');
      else response.setHeader('etag', '"e"').end();
    });
    await expect(upload(target, 'a', Buffer.alloc(6 * MiB), { mode: 'replace' })).rejects.toThrow(/InvalidPart/);
    expect(methods).toEqual(['POST', 'PUT', 'PUT', 'POST', 'DELETE']);
  });

  test('an upload whose reply is lost succeeds, and is stored once', async () => {
    const stored = [];
    const target = await targetOn(async (request, response) => {
      await text(request);
      if (request.method === 'GET' && stored.length === 0) return errorReply(response, 404, 'NoSuchKey');
      if (request.method === 'GET')
        return response
          .writeHead(206, { 'content-range': 'bytes 0-0/1', 'x-amz-meta-shardsmith-write': stored[0] })
          .end('x');
      if (stored.length > 0) return errorReply(response, 412, 'PreconditionFailed');
      stored.push(request.headers['x-amz-meta-shardsmith-write']);
      response.destroy();
    });
    await upload(target, 'a', Buffer.from('x'));
    expect(stored).toHaveLength(1);
  });

  test('keys that never come are a timeout, and keys that cannot be sent are not shown', async () => {
    const endpoint = await mockServer((_, response) => response.end());
    const failure = async (credentials) =>
      namesOf(await openTarget('s3://bucket', { timeoutMs: 200, s3: { endpoint, credentials } })).catch((e) => e);
    expect((await failure(() => new Promise(() => {}))).code).toBe('ERR_TIMEOUT');
    const error = await failure({ ...S3_KEYS, sessionToken: 'hunter2\nhunter3' });
    expect(error.code).toBe('ERR_ACCESS_DENIED');
    expect(inspect(error)).not.toContain('hunter');
  });

  test.each([
    ['ignores Range', (response) => response.end('0123456789')],
    ['sends another range', (response) => response.writeHead(206, { 'content-range': 'bytes 0-3/10' }).end('0123')],
    ['sends less than it says', (response) => response.writeHead(206, { 'content-range': 'bytes 2-5/10' }).end('23')],
    [
      'breaks off',
      (response) =>
        response
          .writeHead(206, { 'content-range': 'bytes 2-5/10', 'content-length': 4 })
          .write('23', () => response.destroy()),
    ],
  ])('a read fails if it %s', async (_, reply) => {
    const handle = await (await targetOn((_, response) => reply(response))).open('a');
    await expect(handle.read([Buffer.alloc(4)], 2)).rejects.toMatchObject({
      code: expect.stringMatching(/^ERR_(IO|UNAVAILABLE)$/),
    });
  });
});

test("parts keep to S3's limits, and hold a shard of hundreds of GiB even if its size is unknown", () => {
  const sizes = (expected) => Array.from({ length: MAX_PARTS }, (_, part) => partBytes(part, expected));
  const total = (expected) => sizes(expected).reduce((sum, size) => sum + size);
  expect(Math.min(...sizes())).toBe(5 * MiB);
  expect(total()).toBeGreaterThan(500 * 2 ** 30);
  expect(total(2 ** 42)).toBeGreaterThan(2 ** 42);
  expect(Math.max(...sizes(2 ** 42))).toBeLessThanOrEqual(5 * 2 ** 30);
});
