import { postgresBinaries, startPostgres } from './postgres-server.ts';

export default async function startSharedPostgres() {
  if (process.env.WEIR_TEST_DATABASE_URL || !postgresBinaries) return;
  // Tests of durability start their own server.
  globalThis.sharedPostgres = await startPostgres({ settings: { fsync: 'off' } });
  process.env.WEIR_TEST_DATABASE_URL = globalThis.sharedPostgres.url;
}
