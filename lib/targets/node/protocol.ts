/** On every reply: the node's id. A reply without it came from something else. */
export const NODE_HEADER = 'shardsmith-node';
/** On every reply: how long the node lets a request stay silent. */
export const IDLE_HEADER = 'shardsmith-idle-timeout-ms';

export const MAX_PAGE_NAMES = 100_000;

export interface Page {
  names: string[];
  /** The `after` of the next page. Absent on the last. */
  next?: string;
}
