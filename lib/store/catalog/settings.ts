import { ShardsmithError } from '../../base/errors.js';
import type { Transaction } from './database.js';
import { type Db, MIGRATIONS } from './schema.js';

type SettingName = 'schema' | 'store' | 'serial' | 'scrub';

export async function readSetting<T>(db: Db, name: SettingName): Promise<T | undefined> {
  const row = await db.selectFrom('settings').select('value').where('name', '=', name).executeTakeFirst();
  return row && JSON.parse(row.value);
}

export async function writeSetting(db: Db, name: SettingName, setting: unknown): Promise<void> {
  const value = JSON.stringify(setting);
  await db
    .insertInto('settings')
    .values({ name, value })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
    .execute();
}

/** A number that only rises. It follows the time in microseconds, so it goes on rising in a restored catalog. */
export async function nextSerial({ db, now }: Transaction): Promise<number> {
  const serial = Math.max(now * 1000, ((await readSetting<number>(db, 'serial')) ?? 0) + 1);
  await writeSetting(db, 'serial', serial);
  return serial;
}

/** Brings the schema from `version` up to date. */
export async function migrate(db: Db, version: number, migrations = MIGRATIONS): Promise<void> {
  if (version > migrations.length) {
    const message = `the catalog has schema version ${version}, and this release knows up to ${migrations.length}`;
    throw new ShardsmithError('ERR_UNSUPPORTED_VERSION', `${message}: upgrade shardsmith`, { version });
  }
  for (const migration of migrations.slice(version)) await migration(db);
  await writeSetting(db, 'schema', migrations.length);
}
