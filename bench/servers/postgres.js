import { postgresBinaries, query, startPostgres } from '../../test/support/postgres-server.ts';

/** The same for every contender. The large log keeps checkpoints out of short samples. */
const SETTINGS = { fsync: 'on', synchronous_commit: 'on', shared_buffers: '512MB', max_wal_size: '4GB' };

export const postgresMissing = postgresBinaries ? undefined : 'PostgreSQL';

export const postgres = (settings) => startPostgres({ settings: { ...SETTINGS, ...settings } });

let databases = 0;

/** An empty database on the scenario's server. Dropping it ends its vacuums and discards its dirty pages. */
export async function freshDatabase(scope, startServer = postgres) {
  const server = await scope.shared(startServer);
  const name = `bench_${++databases}`;
  const url = new URL(name, server.url).href;
  return scope.start(async () => {
    await query(server.url, `create database ${name}`);
    await query(server.url, 'checkpoint');
    return {
      url,
      query: (text, values) => query(url, text, values),
      /** Does now the work that a fill would leave for the middle of the sample. */
      async settle() {
        await query(url, 'vacuum analyze');
        await query(url, 'checkpoint');
      },
      stop: () => query(server.url, `drop database ${name} with (force)`),
    };
  });
}
