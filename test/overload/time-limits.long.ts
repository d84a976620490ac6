// Part of `npm run test:soak`: each of these waits out a limit of 10 to 30 seconds.
import pg from 'pg';
import { ADMIN_KEY, times } from '../support/api.ts';
import { spawnBus, spawnWeir } from '../support/bus-process.ts';
import { post } from '../support/http-call.js';
import { createDatabase, describeWithPostgres, query } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { batchOf, distinct, outcomeOf, REFUSED } from './overload-suite.ts';
import { rawRequest } from './raw-request.ts';
import { MIB } from './watched-bus.ts';

jest.setTimeout(180_000);

const statusesOf = async (requests) => distinct(await Promise.all(requests.map(({ status }) => status)));

/** Gives the test a server of its own, and the link between it and its database. */
const withBus = (test) => async () => {
  const database = await createDatabase();
  const link = await startProxy(Number(new URL(database.url).port));
  const env = { DATABASE_URL: link.inFrontOf(database.url) };
  const bus = await spawnBus(env);
  try {
    const queue = await bus.subscribe();
    const publish = (body, path = '') =>
      post(bus.url, queue.publishPath + path, { key: ADMIN_KEY, body, timeoutMs: 90_000 });
    await test({ bus, queue, publish, link, env, url: database.url });
  } finally {
    await bus.stop('SIGKILL');
    link.stop();
    await database.drop();
  }
};

describeWithPostgres('a server recovers by itself', () => {
  it.concurrent(
    'from uploads that stall and never hang up',
    withBus(async ({ bus, queue, publish }) => {
      const body = Buffer.alloc(MIB - 1);
      const uploads = times(200, () => rawRequest(bus.url, queue.publishPath, { length: MIB, body }));
      const startedAt = Date.now();

      expect(await statusesOf(uploads)).toEqual([408, 503]);
      expect(Date.now() - startedAt).toBeLessThan(55_000);
      await eventually(async () => (await publish(body)).status === 202);
      for (const { socket } of uploads) socket.destroy();
    }),
  );

  it.concurrent(
    'from receivers that neither read nor hang up, though JSON makes their answers six times as large',
    withBus(async ({ bus, queue, publish }) => {
      await publish(batchOf(4, '\0'.repeat(MIB)), '/batch');
      const list = () => rawRequest(bus.url, `${queue.path}/messages`, { method: 'GET', body: '' });
      const readers = times(30, list);

      expect(await statusesOf(readers)).toEqual([200, 503]);
      expect((await eventually(() => queue.peek(), 90_000)).messages).toHaveLength(4);
      for (const { socket } of readers) socket.destroy();
    }),
  );

  it.concurrent(
    'from a database that goes silent',
    withBus(async ({ publish, link }) => {
      const release = link.stall('answers');
      expect(outcomeOf(await publish('unanswered'))).toBe(REFUSED);
      release();
      await eventually(async () => (await publish('answered')).status === 202);
    }),
  );

  it.concurrent(
    'from another instance that is cut off between a statement and its commit, and never hangs up',
    withBus(async ({ bus, queue, publish, url }) => {
      // What the database sees of it: the statement has run, and the Sync that would commit it does not come.
      const lost = new pg.Client({ connectionString: url, application_name: 'weir' }).on('error', () => {});
      await lost.connect();
      lost.connection.sync = () => {};
      const ended = lost.query('select weir.lock_intake($1, 1000)', [queue.type]).catch(({ code }) => code);
      const other = await bus.subscribe();

      await eventually(async () => outcomeOf(await publish('blocked')) === REFUSED);
      await other.publish().expect(202);
      await eventually(async () => (await publish('free again')).status === 202, 70_000);
      expect(await ended).toBe('57P01');
    }),
  );

  it.concurrent(
    'from another instance that froze while it checked the migrations',
    withBus(async ({ link, env, url }) => {
      const inTransaction = `select from pg_locks join pg_stat_activity using (pid)
        where locktype = 'advisory' and granted and state = 'idle in transaction' and datname = current_database()`;
      link.bytesPerSecond = 1000;
      const frozen = spawnWeir(['migrate'], env);
      try {
        await eventually(async () => (await query(url, inTransaction)).length > 0, 60_000);
        frozen.child.kill('SIGSTOP');
        expect(await spawnWeir(['migrate'], { DATABASE_URL: url }).exited).toBe(0);
      } finally {
        frozen.child.kill('SIGKILL');
      }
    }),
  );
});
