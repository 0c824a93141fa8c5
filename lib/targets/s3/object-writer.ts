import { randomUUID } from 'node:crypto';
import { hasCode, ShardsmithError } from '../../base/errors.js';
import { readText } from '../http/client.js';
import type { Bucket, S3Request } from './bucket.js';
import { escapeXml, textOf } from './xml.js';

export const MAX_PARTS = 10_000;

/** Marks an object with the write that made it. After a lost reply, that tells our object from another's. */
const WRITE_HEADER = 'x-amz-meta-shardsmith-write';

/** Makes one object, whole or from parts. It appears at once or not at all. */
export class ObjectWriter {
  private readonly mark = { [WRITE_HEADER]: randomUUID() };
  private readonly partTags: string[] = [];
  private uploadId?: Promise<string>;

  constructor(
    private readonly bucket: Bucket,
    private readonly key: string,
    private readonly replaces: boolean,
    private readonly signal?: AbortSignal,
  ) {}

  async refuseExisting(signal = this.signal): Promise<void> {
    if (!this.replaces && (await this.findExisting(signal))) throw this.existsError();
  }

  put(body: Uint8Array): Promise<void> {
    return this.publish((condition) =>
      this.bucket.send(this.request('PUT', { headers: { ...this.mark, ...condition }, body }), readText),
    );
  }

  /** Parts count from 0. */
  async uploadPart(part: number, body: Uint8Array): Promise<void> {
    this.partTags[part] = await this.bucket.send(await this.partRequest(part, { body }), async (response) => {
      await readText(response);
      return response.headers.etag ?? '';
    });
  }

  async copyPart(part: number, headers: Record<string, string>): Promise<void> {
    const result = await this.bucket.document(await this.partRequest(part, { headers }), 'CopyPartResult');
    this.partTags[part] = textOf(result, 'ETag') ?? '';
  }

  async joinParts(): Promise<void> {
    const parts = this.partTags.map(
      (tag, part) => `<Part><PartNumber>${part + 1}</PartNumber><ETag>${escapeXml(tag)}</ETag></Part>`,
    );
    const body = Buffer.from(`<CompleteMultipartUpload>${parts.join('')}</CompleteMultipartUpload>`);
    const query = { uploadId: await this.uploadId };
    await this.publish((condition) => {
      const headers = { 'content-type': 'application/xml', ...condition };
      return this.bucket.document(this.request('POST', { query, headers, body }), 'CompleteMultipartUploadResult');
    });
    this.uploadId = undefined;
  }

  /** Frees the parts, which would otherwise be kept and billed. A finished object is not touched. */
  async discardParts(): Promise<void> {
    const started = this.uploadId;
    this.uploadId = undefined;
    const uploadId = await started?.catch(() => undefined);
    if (!uploadId) return;
    await this.bucket.send({ method: 'DELETE', key: this.key, query: { uploadId } }, readText).catch((error) => {
      if (error.details.s3Code !== 'NoSuchUpload') throw error;
    });
  }

  private async partRequest(part: number, rest: Partial<S3Request>): Promise<S3Request> {
    if (part >= MAX_PARTS) {
      const message = `${this.bucket.describe(this.key)} needs more than the ${MAX_PARTS} parts that S3 allows`;
      throw new ShardsmithError('ERR_NO_SPACE', message);
    }
    // No signal: an upload whose id we never heard could not be discarded.
    const start = { method: 'POST', key: this.key, query: { uploads: '' }, headers: this.mark };
    this.uploadId ??= this.bucket
      .document(start, 'InitiateMultipartUploadResult')
      .then((result) => textOf(result, 'UploadId') ?? '');
    return this.request('PUT', { query: { partNumber: part + 1, uploadId: await this.uploadId }, ...rest });
  }

  private async publish(send: (condition: Record<string, string>) => Promise<unknown>): Promise<void> {
    try {
      await send(this.replaces ? {} : { 'if-none-match': '*' });
    } catch (error) {
      const { status, s3Code } = (error as ShardsmithError).details;
      if (status === 501 && !this.replaces) {
        // A server without conditional writes: looking first is all that can be done.
        await this.refuseExisting();
        await send({});
        return;
      }
      if (status !== 412 && s3Code !== 'NoSuchUpload') throw error;
      const existing = await this.findExisting(this.signal);
      if (existing?.headers[WRITE_HEADER] === this.mark[WRITE_HEADER]) return;
      throw status === 412 ? this.existsError() : error;
    }
  }

  private findExisting(signal?: AbortSignal) {
    return this.bucket
      .open(this.key)
      .probe({ signal })
      .catch((error) => {
        if (!hasCode(error, 'ERR_NOT_FOUND')) throw error;
      });
  }

  private request(method: string, rest: Partial<S3Request>): S3Request {
    return { method, key: this.key, signal: this.signal, ...rest };
  }

  private existsError(): ShardsmithError {
    return new ShardsmithError('ERR_EXISTS', `${this.bucket.describe(this.key)} already exists`, { key: this.key });
  }
}
