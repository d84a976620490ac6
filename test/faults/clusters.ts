import { times } from '../support/api.ts';
import { startBus } from '../support/bus.ts';
import { pgBouncerProgram, startPgBouncer } from '../support/pgbouncer.ts';
import { query, startPostgres } from '../support/postgres-server.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { createInstance } from './instance.ts';
import { smallDisk } from './small-disk.ts';

// Commits that Weir did not make durable itself would stay in memory long enough for a crash to lose them.
const CARELESS_SERVER = { fsync: 'on', synchronous_commit: 'off', wal_writer_delay: '10s' };

/** Instances on their own PostgreSQL, each over a link that can fail. The first `pooled` go through PgBouncer. */
export const onPostgres =
  ({ count = 3, pooled = 1 } = {}) =>
  async (history, defer) => {
    const disk = smallDisk();
    defer(() => disk.remove());
    // The tables are on the small disk, and the log on a real one.
    const postgres = await startPostgres({ settings: CARELESS_SERVER });
    defer(() => postgres.stop());
    await query(postgres.url, `create tablespace small location '${disk.folder}'`);
    await query(postgres.url, 'create database faults tablespace small');
    const url = new URL('faults', postgres.url).href;
    const pooler = pooled > 0 && pgBouncerProgram ? await startPgBouncer(url) : undefined;
    defer(() => pooler?.stop());

    const instances = await Promise.all(
      times(count, async (index) => {
        const link = await startProxy(Number(new URL(pooler && index < pooled ? pooler.url : url).port));
        defer(() => link.stop());
        return Object.assign(await createInstance({ DATABASE_URL: link.inFrontOf(url) }, history), { link });
      }),
    );
    return { instances, postgres, pooler, disk, sql: (text) => query(url, text) };
  };

/** One instance. Its `sql` opens the folder, and so works only once the instance has stopped. */
export const onEmbedded = () => async (history, defer) => {
  const disk = smallDisk();
  defer(() => disk.remove());
  const sql = async (text) => {
    const bus = await startBus({ dataDir: disk.folder });
    return bus.sql(text).finally(() => bus.stop());
  };
  return { instances: [await createInstance({ WEIR_DATA_DIR: disk.folder }, history)], disk, sql };
};
