import { inspect } from 'node:util';

/** The stable part of an error: programs match on it, while messages may improve. */
export type ErrorCode =
  | 'ERR_ABORTED'
  | 'ERR_ACCESS_DENIED'
  | 'ERR_ADDON_LOAD'
  | 'ERR_AMBIGUOUS'
  | 'ERR_BACKEND_UNAVAILABLE'
  | 'ERR_CLOSED'
  | 'ERR_CORRUPT'
  | 'ERR_EXISTS'
  | 'ERR_INVALID_ARGUMENT'
  | 'ERR_IO'
  | 'ERR_LEASE_HELD'
  | 'ERR_LEASE_LOST'
  | 'ERR_MISSING_DEPENDENCY'
  | 'ERR_NO_SPACE'
  | 'ERR_NOT_FOUND'
  | 'ERR_TIMEOUT'
  | 'ERR_UNAVAILABLE'
  | 'ERR_UNRECOVERABLE'
  | 'ERR_UNSUPPORTED_VERSION'
  | 'ERR_WRITE_QUORUM'
  | 'ERR_WRONG_TARGET';

/** Every error that shardsmith raises. */
export class ShardsmithError extends Error {
  override readonly name = 'ShardsmithError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** The values at fault. */
    readonly details: Readonly<Record<string, unknown>> = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is ShardsmithError {
  return error instanceof ShardsmithError && codes.includes(error.code);
}

/** For example "offset must be a whole number, got -1". */
export function invalidArgument(argument: string, expected: string, value: unknown): ShardsmithError {
  const shown = inspect(value, {
    depth: 0,
    showProxy: true,
    maxArrayLength: 16,
    maxStringLength: 200,
    breakLength: Infinity,
  });
  return new ShardsmithError('ERR_INVALID_ARGUMENT', `${argument} must be ${expected}, got ${shown}`, {
    argument,
    value,
  });
}

export function abortError(signal: AbortSignal): ShardsmithError {
  if (signal.reason instanceof ShardsmithError) return signal.reason;
  return new ShardsmithError('ERR_ABORTED', 'the operation was aborted', {}, { cause: signal.reason });
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortError(signal);
}

const SYSTEM_CODES = new Map<unknown, ErrorCode>([
  ['ABORT_ERR', 'ERR_ABORTED'],
  ['EACCES', 'ERR_ACCESS_DENIED'],
  ['EPERM', 'ERR_ACCESS_DENIED'],
  ['EROFS', 'ERR_ACCESS_DENIED'],
  ['EEXIST', 'ERR_EXISTS'],
  ['ENOENT', 'ERR_NOT_FOUND'],
  ['ENOSPC', 'ERR_NO_SPACE'],
  ['EDQUOT', 'ERR_NO_SPACE'],
  ['ETIMEDOUT', 'ERR_TIMEOUT'],
  ['ECONNREFUSED', 'ERR_UNAVAILABLE'],
  ['ECONNRESET', 'ERR_UNAVAILABLE'],
  ['EHOSTUNREACH', 'ERR_UNAVAILABLE'],
  ['ENETUNREACH', 'ERR_UNAVAILABLE'],
  ['ENOTFOUND', 'ERR_UNAVAILABLE'],
  ['EAI_AGAIN', 'ERR_UNAVAILABLE'],
]);

/** Types an error from the system or from a user's code. `context` says what failed: "cannot read x". */
export function toShardsmithError(error: unknown, context: string): ShardsmithError {
  if (error instanceof ShardsmithError) return error;
  const systemCode = (error as NodeJS.ErrnoException | undefined)?.code;
  const reason = error instanceof Error ? error.message : String(error);
  const code = SYSTEM_CODES.get(systemCode) ?? 'ERR_IO';
  return new ShardsmithError(code, `${context}: ${reason}`, { systemCode }, { cause: error });
}

/** Runs `work`, and types whatever it throws. */
export async function withContext<T>(context: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw toShardsmithError(error, context);
  }
}
