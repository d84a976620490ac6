import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { busSchema } from '../bus-schema.js';
import { copyDatabase } from '../database/copy-database.js';
import { BusDataSource } from '../database/data-source.js';
import { Migrator } from '../database/migrator.js';
import { adminKeyFile } from '../server/admin-key.js';
import { readConfig } from '../server/config.js';
import { readEnvironment } from '../server/env-file.js';
import { withConfiguredDatabase } from './migrate.js';

/** Opening the embedded database locks its folder, so no server can accept a message there meanwhile. */
export async function move(dataDir: string): Promise<void> {
  if (!readConfig(readEnvironment()).bus.databaseUrl)
    throw new Error('DATABASE_URL must name the PostgreSQL database to move to');
  if (!existsSync(join(dataDir, 'postgres'))) throw new Error(`There is no embedded database in ${dataDir}`);

  const source = await BusDataSource.open({ dataDir }, busSchema);
  await withConfiguredDatabase(async (target) => {
    for (const database of [source, target]) await new Migrator(database, busSchema).run();
    const rows = await copyDatabase(source, target);
    const counts = ['client', 'subscription', 'message', 'dead_letter'].map(
      (table) => `${table.replace('_', ' ')}s: ${rows[`weir.${table}`]}`,
    );
    console.log(`Copied to PostgreSQL. ${counts.join(', ')}`);
    if (existsSync(adminKeyFile(dataDir)))
      console.log(`To keep the admin key, set WEIR_ADMIN_KEY to what is in ${adminKeyFile(dataDir)}`);
  }).finally(() => source.destroy());
}
