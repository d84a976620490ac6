import { times } from '../support/api.ts';
import { startBus } from '../support/bus.ts';
import { pgBouncerProgram, startPgBouncer } from '../support/pgbouncer.ts';
import { query } from '../support/postgres-server.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { createInstance } from './instance.ts';
import { startServerPair } from './server-pair.ts';
import { smallDisk } from './small-disk.ts';

/** Instances on their own PostgreSQL, each over a link that can fail. The first `pooled` go through PgBouncer. */
export const onPostgres =
  ({ count = 3, pooled = 1 } = {}) =>
  async (history, defer) => {
    const servers = await startServerPair(defer);
    const pooler =
      pooled > 0 && pgBouncerProgram
        ? await startPgBouncer((await servers.link()).inFrontOf(servers.url))
        : undefined;
    defer(() => pooler?.stop());

    const instances = await Promise.all(
      times(count, async (index) => {
        const link = await (pooler && index < pooled
          ? startProxy(Number(new URL(pooler.url).port))
          : servers.link());
        defer(() => link.stop());
        return Object.assign(await createInstance({ DATABASE_URL: link.inFrontOf(servers.url) }, history), {
          link,
        });
      }),
    );
    return {
      instances,
      servers,
      pooler,
      disk: () => servers.primary.disk,
      sql: (text) => query(servers.url, text),
    };
  };

/** One instance. Its `sql` opens the folder, and so works only once the instance has stopped. */
export const onEmbedded = () => async (history, defer) => {
  const disk = smallDisk();
  defer(() => disk.remove());
  const sql = async (text) => {
    const bus = await startBus({ dataDir: disk.folder });
    return bus.sql(text).finally(() => bus.stop());
  };
  return {
    instances: [await createInstance({ WEIR_DATA_DIR: disk.folder }, history)],
    disk: () => disk,
    sql,
  };
};
