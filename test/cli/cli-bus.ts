import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ADMIN_KEY } from '../support/api.ts';
import { runWeir, spawnBus, spawnWeir } from '../support/bus-process.ts';
import { createDatabase } from '../support/postgres.ts';

export const VIEWER_KEY = 'a-viewer-key-for-the-cli-tests';

/** Hooks for a `weir serve` process, on PostgreSQL if there is one since that starts sooner, and commands aimed at it. */
export function useCliBus() {
  const bus = {
    run: (args, input, env) => runWeir(args, { ...bus.env, ...env }, { cwd: bus.folder, input }),
    spawn: (args, options) => spawnWeir(args, bus.env, { cwd: bus.folder, ...options }),
  };
  let database;
  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), 'weir-cli-'));
    database = process.env.WEIR_TEST_DATABASE_URL && (await createDatabase());
    const server = await spawnBus(
      { WEIR_VIEWER_KEY: VIEWER_KEY, ...(database && { DATABASE_URL: database.url }) },
      { cwd: folder },
    );
    Object.assign(bus, server, { folder, env: { WEIR_URL: server.url, WEIR_KEY: ADMIN_KEY } });
  });
  afterAll(async () => {
    await bus.stop();
    await database?.drop();
    rmSync(bus.folder, { recursive: true });
  });
  return bus;
}
