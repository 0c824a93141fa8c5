import type { ColumnDefinitionBuilder, Kysely } from 'kysely';

export const STORAGE_TYPES = ['ssd', 'disk', 'archive'] as const;

/** What kind of medium a target is. */
export type StorageType = (typeof STORAGE_TYPES)[number];

export interface TargetRow {
  id: string;
  location: string;
  /** Null where the target is a domain of its own. */
  domain: string | null;
  type: StorageType;
  state: 'active' | 'draining' | 'removed';
  /** The host and directory that a storage node serves it from. */
  home: string | null;
  free_bytes: number | null;
  seen_at: number;
  silent_since: number | null;
  /** 1 once it has been silent for longer than the grace period, or `heal` could not reach it. */
  is_lost: number;
}

export interface ObjectRow {
  /** UTF-8, so that both databases compare and order keys alike. */
  key: Uint8Array;
  version: number;
  length: number;
  modified_at: number;
  /** A `Policy`, as JSON. */
  policy: string;
}

export interface LeaseRow {
  /** A random token. Recovery replaces it, which fences whoever had the old one. */
  holder: string;
  key: Uint8Array;
  /** A `put` excludes nobody. An `orphan` is a recovery that failed and waits for its next try. */
  kind: 'put' | 'writer' | 'recovery' | 'orphan';
  version: number;
  /** Rises with every new holder, so that salvage can tell which of two groups came later. */
  epoch: number;
  policy: string;
  /** The group that the writer is filling. */
  open_group: string | null;
  soft_at: number;
  hard_at: number;
}

export interface GroupRow {
  id: string;
  version: number;
  offset: number;
  length: number;
  /** `sealed` is durable, `published` is also visible to readers, and `void` is no part of any object. */
  state: 'open' | 'sealed' | 'published' | 'void';
  generation: number;
  /** The header of shard 0. */
  header: Uint8Array;
  /** JSON. */
  digests: string;
  /** Set once the group is dead. */
  dead_at: number | null;
}

export interface ShardRow {
  group_id: string;
  shard: number;
  /** The group's generation when this copy was placed. It is part of the name, so no name is ever used twice. */
  generation: number;
  target_id: string;
  /** The good spans of a `damaged` shard are still read. One that is `dropped` or `planned` never is. */
  state: 'current' | 'damaged' | 'dropped' | 'planned';
}

export interface JobRow {
  /** The id of the group to repair, or `survey`. */
  id: string;
  /** How many more shards the group can lose. The lowest goes first. */
  priority: number;
  /** 0 if it is ready; else when its claim or its pause ends. */
  due_at: number;
  worker: string | null;
  /** Rises when the job is asked for again, so that a request made while it runs is not lost. */
  requests: number;
  attempts: number;
}

export interface Tables {
  settings: { name: string; value: string };
  receipts: { id: string; written_at: number };
  targets: TargetRow;
  objects: ObjectRow;
  leases: LeaseRow;
  groups: GroupRow;
  shards: ShardRow;
  jobs: JobRow;
  /** Stored names that nothing refers to any more. */
  garbage: { target_id: string; name: string; dead_at: number };
}

export type Db = Kysely<Tables>;

const required = (column: ColumnDefinitionBuilder) => column.notNull();
const primary = (column: ColumnDefinitionBuilder) => column.notNull().primaryKey();

async function createTables({ schema }: Db): Promise<void> {
  const tables = [
    schema.createTable('settings').addColumn('name', 'text', primary).addColumn('value', 'text', required),
    schema.createTable('receipts').addColumn('id', 'text', primary).addColumn('written_at', 'bigint', required),
    schema
      .createTable('targets')
      .addColumn('id', 'text', primary)
      .addColumn('location', 'text', required)
      .addColumn('domain', 'text')
      .addColumn('type', 'text', required)
      .addColumn('state', 'text', required)
      .addColumn('home', 'text')
      .addColumn('free_bytes', 'bigint')
      .addColumn('seen_at', 'bigint', required)
      .addColumn('silent_since', 'bigint')
      .addColumn('is_lost', 'integer', required),
    schema
      .createTable('objects')
      .addColumn('key', 'bytea', primary)
      .addColumn('version', 'bigint', required)
      .addColumn('length', 'bigint', required)
      .addColumn('modified_at', 'bigint', required)
      .addColumn('policy', 'text', required),
    schema
      .createTable('leases')
      .addColumn('holder', 'text', primary)
      .addColumn('key', 'bytea', required)
      .addColumn('kind', 'text', required)
      .addColumn('version', 'bigint', required)
      .addColumn('epoch', 'bigint', required)
      .addColumn('policy', 'text', required)
      .addColumn('open_group', 'text')
      .addColumn('soft_at', 'bigint', required)
      .addColumn('hard_at', 'bigint', required),
    schema
      .createTable('groups')
      .addColumn('id', 'text', primary)
      .addColumn('version', 'bigint', required)
      .addColumn('offset', 'bigint', required)
      .addColumn('length', 'bigint', required)
      .addColumn('state', 'text', required)
      .addColumn('generation', 'integer', required)
      .addColumn('header', 'bytea', required)
      .addColumn('digests', 'text', required)
      .addColumn('dead_at', 'bigint'),
    schema
      .createTable('shards')
      .addColumn('group_id', 'text', required)
      .addColumn('shard', 'integer', required)
      .addColumn('generation', 'integer', required)
      .addColumn('target_id', 'text', required)
      .addColumn('state', 'text', required)
      .addPrimaryKeyConstraint('shards_key', ['group_id', 'shard', 'generation']),
    schema
      .createTable('jobs')
      .addColumn('id', 'text', primary)
      .addColumn('priority', 'integer', required)
      .addColumn('due_at', 'bigint', required)
      .addColumn('worker', 'text')
      .addColumn('requests', 'integer', required)
      .addColumn('attempts', 'integer', required),
    schema
      .createTable('garbage')
      .addColumn('target_id', 'text', required)
      .addColumn('name', 'text', required)
      .addColumn('dead_at', 'bigint', required)
      .addPrimaryKeyConstraint('garbage_key', ['target_id', 'name']),
  ];
  const index = (table: keyof Tables, ...columns: string[]) =>
    schema.createIndex(`${table}_by_${columns[0]}`).on(table).columns(columns);
  const indexes = [
    index('receipts', 'written_at'),
    index('leases', 'key'),
    index('leases', 'hard_at'),
    index('groups', 'version', 'state', 'offset'),
    index('groups', 'dead_at').where('dead_at', 'is not', null),
    index('jobs', 'due_at', 'priority'),
    index('garbage', 'target_id', 'dead_at'),
  ];
  for (const statement of [...tables, ...indexes]) await statement.execute();
}

/** Migration N takes the schema from version N to N + 1. Add to the end, and never change one that is released. */
export const MIGRATIONS: readonly ((db: Db) => Promise<void>)[] = [createTables];
