import { postgresBinaries, query, startPostgres } from '../support/postgres-server.ts';
import { describeIf } from '../support/processes.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { smallDisk } from './small-disk.ts';
import { fakeTimeLibrary, steppedClock } from './stepped-clock.ts';

export const describeWithServerPair = describeIf(
  postgresBinaries && fakeTimeLibrary,
  'the PostgreSQL programs and libfaketime',
);

const SETTINGS = {
  // Commits that Weir did not make durable itself would stay in memory long enough for a crash to lose them.
  fsync: 'on',
  synchronous_commit: 'off',
  wal_writer_delay: '10s',
  cluster_name: 'standby',
  wal_keep_size: '2GB',
  wal_retrieve_retry_interval: '200ms',
};

/** A primary and its synchronous standby, on one clock. Each has its tables on a small disk, and its log on a real one. */
export async function startServerPair(defer) {
  const clock = await steppedClock();
  defer(() => clock.remove());
  const links = [];

  async function startServer(standbyOf) {
    const disk = smallDisk();
    const backupArguments = standbyOf && ['-T', `${standbyOf.disk.folder}=${disk.folder}`];
    const server = await startPostgres({ settings: SETTINGS, env: clock.env, standbyOf, backupArguments });
    let removed;
    const remove = () => (removed ??= server.stop().then(() => disk.remove()));
    defer(remove);
    return Object.assign(server, { disk, remove });
  }

  const pair = {
    clock,
    primary: await startServer(),
    get url() {
      return new URL('faults', pair.primary.url).href;
    },
    /** A proxy that follows the primary. */
    async link() {
      const link = await startProxy(pair.primary.port);
      defer(() => link.stop());
      return links[links.push(link) - 1];
    },
    /** Promotes the standby, which must be running, in place of a primary that has stopped. */
    async failOver() {
      const lost = pair.primary;
      await pair.standby.promote();
      pair.primary = pair.standby;
      for (const link of links) link.targetPort = pair.primary.port;
      await lost.remove();
      pair.standby = await startServer(pair.primary);
    },
  };
  await query(pair.primary.url, `create tablespace small location '${pair.primary.disk.folder}'`);
  await query(pair.primary.url, 'create database faults tablespace small');
  await pair.primary.configure('synchronous_standby_names', 'standby');
  pair.standby = await startServer(pair.primary);
  return pair;
}
