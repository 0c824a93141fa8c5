/** The keys that sign requests to S3. */
export interface S3Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** Settings for `s3://` targets. */
export interface S3Options {
  /** Default: `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL`, or else Amazon S3. */
  endpoint?: string;
  /** Default: `AWS_REGION`, `AWS_DEFAULT_REGION`, or else `us-east-1`. */
  region?: string;
  /**
   * Default: `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`.
   * A function is called before every request, so it can renew keys that expire.
   */
  credentials?: S3Credentials | (() => S3Credentials | Promise<S3Credentials>);
}

/** Settings for the targets that URLs name. */
export interface TargetOptions {
  /** The secret shared with storage nodes. Default: `SHARDSMITH_SECRET`, or else the secret file. */
  secret?: string;
  /** PEM certificates to trust instead of the public ones. Default: the file `SHARDSMITH_CA_FILE` or `AWS_CA_BUNDLE`. */
  ca?: string | Buffer;
  /** How long one request, or one write of an upload, may take. Default: 60,000. */
  timeoutMs?: number;
  /** How long connecting may take. Default: 10,000. */
  connectTimeoutMs?: number;
  s3?: S3Options;
}
