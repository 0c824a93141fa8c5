import { randomUUID } from 'node:crypto';
import { readText } from '../../lib/targets/http/client.js';
import { Bucket } from '../../lib/targets/s3/bucket.js';

/** The server that `.ci/s3` starts. Without it, the tests that need one are skipped. */
export const S3_ENDPOINT = process.env.SHARDSMITH_TEST_S3;
export const S3_KEYS = { accessKeyId: 'shardsmith', secretAccessKey: 'only-for-tests' };

export async function newBucket() {
  const options = { s3: { endpoint: S3_ENDPOINT, region: 'us-east-1', credentials: S3_KEYS } };
  const bucket = new Bucket(`test-${randomUUID()}`, options);
  await bucket.send({ method: 'PUT' }, readText);
  return { bucket, url: `s3://${bucket.name}`, options };
}
