import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { Database } from '../../src/database/database.js';
import { QueueOverflowException } from '../../src/index.js';
import { IntakeWriter } from '../../src/messages/intake-writer.js';
import { OutboxWatcher } from '../../src/messages/outbox-watcher.js';
import { begin } from '../bus/suites/transactions.ts';
import { bodiesOf, bounded, times, uniqueName } from '../support/api.ts';
import { startBus, useBuses } from '../support/bus.ts';
import { describeWithPgBouncer, startPgBouncer } from '../support/pgbouncer.ts';
import { createDatabase, describeWithPostgres } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';

const CHECK_CONSTRAINTS = 'set constraints all immediate; set constraints all deferred;';

async function openOn(bus, mode, connectionString = bus.databaseUrl) {
  const client = new pg.Client({ connectionString }).on('error', () => {});
  await client.connect();
  return begin(bus, client, () => client.end(), mode);
}

describeWithPostgres('transactions side by side', () => {
  const [bus] = useBuses(1);
  const open = (mode) => openOn(bus, mode);
  const tags = { tenant: 'acme' };
  // Nothing here may depend on the instance that published, which could die at any moment.
  beforeAll(() => bus.app.get(OutboxWatcher).onApplicationShutdown());

  test('open ones hold up nobody, and take their place at the commit', async () => {
    const [a, b] = [await bus.subscribe(), await bus.subscribe()];
    const [first, second] = [
      await open('isolation level serializable'),
      await open('isolation level serializable'),
    ];
    await Promise.all([first.publish(a, 'first'), second.publish(b, 'second')]);
    await Promise.all([first.publish(b, 'first'), second.publish(a, 'second')]);
    await a.publish('during').expect(202);
    await a.patch({ maxAttempts: 3 });
    await second.commit();
    await first.commit();
    await a.publish('after').expect(202);
    expect(bodiesOf(await a.pull({ max: 10 }))).toEqual(['during', 'second', 'first', 'after']);
    expect(bodiesOf(await b.pull({ max: 10 }))).toEqual(['second', 'first']);
  });

  test('those that wait for each other on a row are delivered in that order', async () => {
    const queue = await bus.subscribe({ orderBy: 'sender' });
    await bus.sql('create table turn as select 0 as n');
    const expected = [];
    await Promise.all(
      times(12, async (caller) => {
        const transaction = await open();
        await transaction.publish(queue, String(caller));
        const { rows } = await transaction.sql('update turn set n = n + 1 returning n');
        expected[rows[0].n - 1] = String(caller);
        await transaction.commit();
      }),
    );
    expect(bodiesOf(await queue.drain())).toEqual(expected);
  });

  test.each([
    ['at its commit', 'select'],
    ['after it has checked its constraints', CHECK_CONSTRAINTS],
    ['after it has checked them twice in one statement', `do $$ begin ${CHECK_CONSTRAINTS.repeat(2)} end $$`],
  ])('one that waits for another only %s is delivered after it', async (_title, afterPublish) => {
    const queue = await bus.subscribe();
    const table = pg.escapeIdentifier(queue.type);
    await bus.sql(`create table ${table} (n integer unique initially deferred)`);
    await bus.sql(`insert into ${table} values (1)`);
    const [first, second] = [await open(), await open()];
    await first.publish(queue, 'deleted');
    await first.sql(`delete from ${table}`);
    await second.publish(queue, 'made again');
    await second.publish(queue, 'changed');
    await second.sql(afterPublish);
    await second.sql(`insert into ${table} values (1)`);
    const committing = second.commit();
    const waits = 'select from pg_locks where pid = $1 and not granted';
    await eventually(async () => (await bus.sql(waits, [second.pgClient.processID])).length > 0);
    await first.commit();
    await committing;
    expect(bodiesOf(await queue.drain())).toEqual(['deleted', 'made again', 'changed']);
  });

  test.each([
    ['queue', bounded(5)],
    ['group', { groups: { by: 'tag.tenant', maxQueueLength: 5 } }],
  ])("a %s's bound is exact, and a killed connection frees its room", async (_title, settings) => {
    const queue = await bus.subscribe(settings);
    const transactions = await Promise.all(times(8, () => open('isolation level repeatable read')));
    const answers = await Promise.all(
      transactions.map((each) => each.publish(queue, 'x', { tags }).catch((e) => e)),
    );
    expect(answers.filter((answer) => answer instanceof QueueOverflowException)).toHaveLength(3);
    await queue.publish('x', { 'tag.tenant': 'acme' }).expect(429);

    const [killed] = transactions.splice(
      answers.findIndex(({ id }) => id),
      1,
    );
    await bus.sql('select pg_terminate_backend($1, 10000)', [killed.pgClient.processID]);
    await queue.fill(1, { tags });
    await Promise.all(transactions.map((each) => each.commit()));
    await queue.publish('x', { 'tag.tenant': 'acme' }).expect(429);
    expect(await queue.drain()).toHaveLength(5);
    await queue.fill(5, { tags });
  });

  test('a rollback to a savepoint frees the room for others, and a replay leaves reserved room alone', async () => {
    const queue = await bus.subscribe(bounded(1, { retainMs: 60_000 }));
    const ids = await queue.fill(1);
    await queue.drain();
    const replay = async () => (await bus.admin.post(`${queue.path}/replay`).send({ ids })).body.replayed;
    const transaction = await open();
    await transaction.sql('savepoint s');
    await transaction.publish(queue, 'x');
    expect(await replay()).toBe(0);
    await transaction.sql('rollback to s');
    expect(await replay()).toBe(1);
    await transaction.commit();
    expect(bodiesOf(await queue.drain())).toEqual(['0']);
  });

  test('a key that another open transaction holds is a 503', async () => {
    const queue = await bus.subscribe();
    const options = { idempotencyKey: uniqueName('key') };
    const [holder, other] = [await open(), await open()];
    const first = await holder.publish(queue, 'x', options);
    await expect(other.publish(queue, 'x', options)).rejects.toMatchObject({ code: 'unavailable' });
    await holder.commit();
    expect(await other.publish(queue, 'x', options)).toEqual(first);
    await other.commit();
    expect(await queue.drain()).toHaveLength(1);
  });

  test('subscriptions may come, change and go meanwhile', async () => {
    const leaving = await bus.subscribe();
    const { type } = leaving;
    const regrouped = await bus.subscribe({ groups: { by: 'sender' } }, { type });
    const transaction = await open('isolation level repeatable read');
    await transaction.batch(leaving, [{ body: 'old', tags }, { body: 'new', tags }, { body: 'untagged' }]);
    await bus.admin.delete(leaving.path).expect(409);
    await bus.admin.delete(leaving.path).query({ force: true }).expect(204);
    const filter = { 'tag.tenant': ['acme'] };
    const late = await bus.subscribe({ filter, orderBy: 'tag.tenant', keepLatest: true }, { type });
    await regrouped.patch({ groups: { by: 'tag.tenant', maxQueueLength: 2 } });
    await regrouped.publish('x', { 'tag.tenant': 'acme' }).expect(429);
    await transaction.commit();
    expect(bodiesOf(await late.drain())).toEqual(['new']);
    expect(await regrouped.drain()).toHaveLength(3);
    await regrouped.fill(2, { tags });
  });

  test('a huge one is admitted in steps, in order, and before any later publish', async () => {
    const queue = await bus.subscribe();
    const [transaction, undone, admitter] = [await open(), await open(), await open()];
    const batch = (start) => times(900, (n) => ({ body: String(start + n) }));
    await undone.batch(queue, batch(0));
    for (let start = 0; start < 18_000; start += 900) {
      const inSavepoint = start % 9000 !== 1800;
      if (inSavepoint) await transaction.sql('savepoint s');
      await transaction.batch(queue, batch(start));
      if (inSavepoint) await transaction.sql('release s');
    }
    await admitter.sql('set local enable_seqscan = off; set local enable_bitmapscan = off');
    await admitter.sql('select weir.lock_intake($1, 2000)', [queue.type]);
    await Promise.all([transaction.commit(), undone.rollBack()]);
    await admitter.sql('select weir.admit_ended($1, 0)', [queue.type]);
    const { rows } = await admitter.pgClient.query(
      "select n_tup_del::integer, idx_tup_fetch::integer from pg_stat_xact_user_tables where relname = 'outbox'",
    );
    await admitter.commit();
    expect(rows[0].n_tup_del).toBe(2000);
    expect(rows[0].idx_tup_fetch).toBeLessThan(10_000);

    await eventually(() => queue.publish('after').expect(202));
    expect(bodiesOf(await queue.drain())).toEqual([...times(18_000, String), 'after']);
    expect(await bus.sql('select from weir.ticket')).toEqual([]);
  });

  test("after a restore, the tickets decide, whatever the old server's transaction ids were", async () => {
    const queue = await bus.subscribe(bounded(2));
    const [committed, lost] = [await open(), await open()];
    await lost.publish(queue, 'lost');
    await committed.publish(queue, 'kept');
    await Promise.all([committed.commit(), lost.rollBack()]);
    await bus.sql(`update weir.outbox set xid = '9999999999' where message_type = $1`, [queue.type]);
    await bus.sql(
      `update weir.outbox_state set xids = '{9999999999}', top_xids = '{9999999999}' where message_type = $1`,
      [queue.type],
    );
    await queue.publish('next').expect(202);
    expect(bodiesOf(await queue.drain())).toEqual(['kept', 'next']);
  });

  test('with no connection for Weir it is a 503, and a retry in the same transaction is delivered once', async () => {
    const queue = await bus.subscribe();
    const options = { idempotencyKey: uniqueName('key') };
    const { pool } = bus.app.get(Database);
    const taken = await Promise.all(times(pool.options.max, () => pool.connect()));
    const transaction = await open();
    await expect(transaction.publish(queue, 'x', options)).rejects.toMatchObject({ code: 'unavailable' });
    for (const client of taken) client.release();
    const { id } = await transaction.publish(queue, 'x', options);
    await transaction.commit();
    expect(await queue.drain()).toMatchObject([{ id }]);
  });

  test('a publish that timed out frees its room and its key while its transaction is still open', async () => {
    const queue = await bus.subscribe(bounded(1));
    const options = { idempotencyKey: uniqueName('key') };
    const starved = await startBus({ databaseUrl: bus.databaseUrl });
    const { pool } = starved.app.get(Database);
    const taken = await Promise.all(times(pool.options.max, () => pool.connect()));
    const [failed, other] = [await openOn(starved, '', bus.databaseUrl), await open()];
    try {
      await expect(failed.publish(queue, 'x', options)).rejects.toMatchObject({ code: 'unavailable' });
      for (const client of taken) client.release();
      const reserved = 'select from weir.outbox_state where message_type = $1';
      await eventually(async () => (await bus.sql(reserved, [queue.type])).length > 0);
      await eventually(() => other.publish(queue, 'y', options));
    } finally {
      await Promise.all([failed.commit(), other.commit()]);
      await starved.stop();
    }
    expect(bodiesOf(await queue.drain())).toEqual(['y']);
  });

  test('a retry that shares a write with the call that failed is not taken for its repeat', async () => {
    const queue = await bus.subscribe();
    const options = { idempotencyKey: uniqueName('key') };
    const [ahead, transaction] = [await open(), await open()];
    const { buffer } = bus.app.get(IntakeWriter);
    const tryTake = buffer.tryTake.bind(buffer);
    let writes = 0;
    buffer.tryTake = (...given) => (writes++, tryTake(...given));
    const { pool } = bus.app.get(Database);
    const taken = await Promise.all(times(pool.options.max, () => pool.connect()));

    const blocking = ahead.publish(queue, 'ahead').catch(() => {});
    await eventually(() => writes === 1 && pool.waitingCount > 0);
    await expect(transaction.publish(queue, 'x', options)).rejects.toMatchObject({ code: 'unavailable' });
    const retry = transaction.publish(queue, 'x', options);
    await eventually(() => writes === 3);
    delete buffer.tryTake;
    for (const client of taken) client.release();
    const { id } = await retry;
    await blocking;
    await Promise.all([transaction.commit(), ahead.rollBack()]);
    expect(await queue.drain()).toMatchObject([{ id }]);
  });

  test('a call does not succeed as the repeat of one that fails while both are under way', async () => {
    const queue = await bus.subscribe();
    const options = { idempotencyKey: uniqueName('key') };
    const transaction = await open();
    const publish = () => transaction.publish(queue, 'x', options);
    const { pool } = bus.app.get(Database);
    const taken = await Promise.all(times(pool.options.max, () => pool.connect()));
    const second = sleep(2000).then(publish).catch(publish);
    await expect(publish()).rejects.toMatchObject({ code: 'unavailable' });
    for (const client of taken) client.release();
    const { id } = await second;
    await transaction.commit();
    expect(await queue.drain()).toMatchObject([{ id }]);
  });

  test('a quiet queue that a transaction has just filled does not ask for the longest wait', async () => {
    const queue = await bus.subscribe(bounded(1));
    await bus.sql('update weir.intake_state set last_entered_at = last_entered_at - 3600000');
    const transaction = await open();
    await transaction.publish(queue, 'x');
    const { headers } = await queue.publish('y').expect(429);
    await transaction.rollBack();
    expect(Number(headers['retry-after'])).toBeLessThan(60);
  });

  test('a connection to another database is an error, whether or not that has Weir too', async () => {
    const queue = await bus.subscribe();
    const other = await createDatabase();
    const expectRefusal = async () => {
      const transaction = await openOn(bus, '', other.url);
      await expect(transaction.publish(queue, 'x')).rejects.toThrow('another database');
      await transaction.rollBack();
    };
    await expectRefusal();
    await (await startBus({ databaseUrl: other.url })).stop();
    await expectRefusal();
    await other.drop();
  });

  test('a commit wakes a waiting receiver after the instance that published has gone', async () => {
    const queue = await bus.subscribe();
    const start = () => startBus({ databaseUrl: bus.databaseUrl });
    const [gone, left] = await Promise.all([start(), start()]);
    const transaction = await openOn(gone, '', bus.databaseUrl);
    await transaction.publish(queue, 'x');
    await gone.stop();
    const waiting = queue.via(left.admin).pull({ waitMs: 20_000 });
    await queue.via(left.admin).pull();
    await transaction.commit();
    await eventually(async () => (await bus.sql('select from weir.outbox')).length === 0);
    expect(bodiesOf(await waiting)).toEqual(['x']);
    await left.stop();
  });

  describeWithPgBouncer('through PgBouncer', () => {
    test('commits are delivered, and rollbacks are not', async () => {
      const pooler = await startPgBouncer(bus.databaseUrl);
      const pooled = await startBus({ databaseUrl: pooler.url });
      try {
        const queue = await pooled.subscribe();
        await Promise.all(
          times(6, async (n) => {
            const transaction = await openOn(pooled, '', pooler.url);
            await transaction.publish(queue, String(n));
            await (n % 2 ? transaction.commit() : transaction.rollBack());
          }),
        );
        expect(bodiesOf(await queue.drain()).sort()).toEqual(['1', '3', '5']);
      } finally {
        await pooled.stop();
        await pooler.stop();
      }
    });
  });
});
