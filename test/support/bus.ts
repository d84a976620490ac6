import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Database } from '../../src/database/database.js';
import { createServer } from '../../src/server/server.js';
import { ADMIN_KEY, busAt } from './api.ts';
import { createDatabase, describeWithPostgres } from './postgres.ts';

/** The server inside this process, on a free port. `options` are `WeirOptions`, with a `databaseUrl` or a `dataDir`. */
export async function startBus(options, config = {}) {
  const app = await createServer({
    trustProxy: [],
    logLevel: process.env.WEIR_LOG_LEVEL ?? 'silent',
    ...config,
    bus: { adminKey: ADMIN_KEY, ...options },
  });
  await app.listen(0, '127.0.0.1');
  const database = app.get(Database);
  return {
    ...busAt(await app.getUrl()),
    app,
    sql: (text, values) => database.query(text, values),
    stop: () => app.close(),
  };
}

/** Hooks that give the enclosing suite `count` instances on one new database. The objects are filled in `beforeAll`. */
export function useBuses(count, options = {}, config = {}) {
  const buses = Array.from({ length: count }, () => ({}));
  let database;
  beforeAll(async () => {
    database = await createDatabase();
    const databaseUrl = database.url;
    await Promise.all(
      buses.map(async (bus) =>
        Object.assign(bus, await startBus({ databaseUrl, ...options }, config), { databaseUrl }),
      ),
    );
  });
  afterAll(async () => {
    await Promise.all(buses.map((bus) => bus.stop?.()));
    await database.drop();
  });
  return buses;
}

export function useEmbeddedBus(options = {}) {
  const bus = {};
  let dataDir;
  beforeAll(async () => {
    dataDir = mkdtempSync(join(tmpdir(), 'weir-'));
    Object.assign(bus, await startBus({ dataDir, ...options }));
  });
  afterAll(async () => {
    await bus.stop?.();
    rmSync(dataDir, { recursive: true, force: true });
  });
  return bus;
}

/** Runs the suites once on each database. Each is a function of the bus. */
export function onBothDatabases(...suites) {
  const run = (bus) => suites.forEach((suite) => suite(bus));
  describe('on the embedded database', () => run(useEmbeddedBus()));
  describeWithPostgres('on PostgreSQL', () => run(useBuses(1)[0]));
}
