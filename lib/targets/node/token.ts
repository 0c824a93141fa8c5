import { createHmac, timingSafeEqual } from 'node:crypto';

export const TOKEN_MODES = ['read', 'write', 'delete', 'list'] as const;
/** What a token is for. `list` also covers asking for the node's capacity. */
export type TokenMode = (typeof TOKEN_MODES)[number];

export const DEFAULT_TOKEN_SECONDS = 5 * 60;
export const MAX_TOKEN_SECONDS = 24 * 60 * 60;

/** What a token lets its bearer do. `list` covers the whole node, and names no shard. */
export interface Grant {
  mode: TokenMode;
  /** The shard. */
  name?: string;
}

/** `expires` is in seconds since 1970, on the node's clock. */
export function signToken(secret: string, nodeId: string, { mode, name = '' }: Grant, expires: number): string {
  const signature = createHmac('sha256', secret).update(['shardsmith', nodeId, mode, expires, name].join('\n'));
  return `${mode}.${expires}.${signature.digest('base64url')}`;
}

export function judgeToken(token: string, secret: string, nodeId: string, grant: Grant): 'valid' | 'expired' | 'wrong' {
  const expires = Number(token.split('.')[1]);
  const [given, expected] = [Buffer.from(token), Buffer.from(signToken(secret, nodeId, grant, expires))];
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) return 'wrong';
  const secondsLeft = expires - Date.now() / 1000;
  if (secondsLeft <= 0) return 'expired';
  return secondsLeft <= MAX_TOKEN_SECONDS + DEFAULT_TOKEN_SECONDS ? 'valid' : 'wrong';
}
