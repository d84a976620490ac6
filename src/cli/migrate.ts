import { busSchema } from '../bus-schema.js';
import { BusDataSource } from '../database/data-source.js';
import { Migrator } from '../database/migrator.js';
import { readConfig } from '../server/config.js';
import { readEnvironment } from '../server/env-file.js';

export async function withConfiguredDatabase(
  work: (dataSource: BusDataSource) => Promise<void>,
): Promise<void> {
  const dataSource = await BusDataSource.open(readConfig(readEnvironment()).bus, busSchema);
  await work(dataSource).finally(() => dataSource.destroy());
}

export function migrate({ revert, show }: { revert?: boolean; show?: boolean }): Promise<void> {
  return withConfiguredDatabase(async (dataSource) => {
    const migrator = new Migrator(dataSource, busSchema);
    if (show) {
      for (const { name, applied } of await migrator.show()) console.log(`[${applied ? 'X' : ' '}] ${name}`);
    } else if (revert) {
      const name = await migrator.revert();
      console.log(name ? `Reverted ${name}` : 'There is nothing to revert');
    } else {
      const names = await migrator.run();
      console.log(names.map((name) => `Applied ${name}`).join('\n') || 'The schema is up to date');
    }
  });
}
