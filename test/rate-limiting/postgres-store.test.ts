import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { PostgresStore, RateLimitStrategy } from '../../src/rate-limiting/index.ts';
import { CLEAN_UP } from '../../src/rate-limiting/stores/postgres-schema.ts';
import { describeWithPgBouncer, startPgBouncer } from '../support/pgbouncer.ts';
import { createDatabase, describeWithPostgres, query } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';
import { postgresBackend } from './backends.ts';
import { ManualClock } from './manual-clock.ts';

const HOUR = 3_600_000;

describeWithPostgres('PostgresStore', () => {
  let database;
  let backend;
  const strategyOn = (store, limit = 1e6) =>
    new RateLimitStrategy({ store, name: 'n', limit, intervalMs: 600_000, storeTimeoutMs: 30_000 });
  beforeEach(async () => void (database = await createDatabase()));
  afterEach(() => backend.stop());

  test.each([
    ['as it comes', {}],
    ['on pools of one connection', { max: 1 }],
    ['under serializable isolation', { options: '-c default_transaction_isolation=serializable' }],
  ])(
    'counts every call while instances install it together and cross their keys, %s',
    async (_title, poolOptions) => {
      backend = postgresBackend(database, poolOptions);
      const strategies = Array.from({ length: 4 }, () => strategyOn(backend.connect()));
      const keys = Array.from({ length: 40 }, (_, key) => key);
      await Promise.all(
        strategies.map(async (strategy, index) => {
          const order = index % 2 ? keys : keys.toReversed();
          for (let round = 0; round < 5; round++)
            await Promise.all(order.map((key) => strategy.tryAcquire({ key })));
        }),
      );
      expect(await Promise.all(keys.map((key) => strategies[0].callsInInterval(key)))).toEqual(
        keys.map(() => 20),
      );
    },
  );

  test('a role that may create nothing is told why, and works once the owner has installed it', async () => {
    const role = `weir_${randomUUID().slice(0, 8)}`;
    await query(database.url, `create role ${role}`);
    const owner = postgresBackend({
      url: database.url,
      drop: () => query(database.url, `drop owned by ${role}; drop role ${role}`),
    });
    backend = postgresBackend(
      { url: database.url, drop: () => owner.stop().then(database.drop) },
      { options: `-c role=${role}` },
    );
    const strategy = strategyOn(backend.connect());
    await expect(strategy.tryAcquire()).rejects.toThrow(/unavailable: permission denied/);

    await owner.connect().install();
    await query(
      database.url,
      `grant usage on schema weir to ${role}; grant select, insert, update, delete on weir.rate_limits to ${role}`,
    );
    expect((await strategy.tryAcquire()).allowed).toBe(true);

    // Weir 0.1.0 installed only the swap.
    await query(database.url, 'drop function weir.draw_rate_limits_v1, weir.write_rate_limits_v1');
    const upgraded = [strategyOn(backend.connect()), strategyOn(backend.connect())];
    for (let round = 0; round < 5; round++) await Promise.all(upgraded.map((each) => each.tryAcquire()));
    expect(await upgraded[0].callsInInterval()).toBe(11);
  });

  describeWithPgBouncer('behind PgBouncer in transaction mode', () => {
    test('two instances start together and share a limit', async () => {
      const pooler = await startPgBouncer(database.url);
      backend = postgresBackend({ url: pooler.url, drop: () => pooler.stop().then(database.drop) });
      const strategies = [strategyOn(backend.connect(), 15), strategyOn(backend.connect(), 15)];
      const decisions = [];
      for (let round = 0; round < 10; round++)
        decisions.push(...(await Promise.all(strategies.map((each) => each.tryAcquire()))));
      expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(15);
    });

    test('lone callers do without prepared statements', async () => {
      const pooler = await startPgBouncer(database.url);
      backend = postgresBackend({ url: pooler.url, drop: () => pooler.stop().then(database.drop) });
      const left = [];
      for (let key = 0; key < 8; key++) {
        const strategy = strategyOn(backend.connect(), 5);
        await strategy.tryAcquire({ key });
        left.push((await strategy.tryAcquire({ key })).remaining);
      }
      expect(left).toEqual(Array(8).fill(3));
    });
  });

  test('makes its table again if it is dropped', async () => {
    backend = postgresBackend(database);
    const strategy = strategyOn(backend.connect());
    await strategy.tryAcquire();
    await query(database.url, 'drop schema weir cascade');
    expect((await eventually(() => strategy.tryAcquire())).remaining).toBe(1e6 - 1);
  });

  test('writes do not hurry the clean-up of a table that is slow to read', async () => {
    const clock = new ManualClock();
    const pool = new pg.Pool({ connectionString: database.url });
    let cleanUps = 0;
    const slowToClean = {
      query(statement, values) {
        if (statement === CLEAN_UP) [cleanUps, clock.time] = [cleanUps + 1, clock.time + 1000];
        return pool.query(statement, values);
      },
    };
    const store = new PostgresStore(slowToClean, { clock });
    backend = { stop: () => store.close().then(() => pool.end().then(database.drop)) };
    const strategy = new RateLimitStrategy({ store, name: 'n', intervalMs: 1, storeTimeoutMs: HOUR });
    const writeAndWait = async (ms) => {
      // The store corrects its idea of the server's time with a read, and pauses if it must try again.
      let isWritten = false;
      void strategy.tryAcquire().then(() => (isWritten = true));
      await eventually(() => clock.advance(2).then(() => isWritten));
      await clock.advance(ms);
    };

    await writeAndWait(6000);
    await store.close();
    await writeAndWait(90_000);
    expect(cleanUps).toBe(1);
    await clock.advance(11_000);
    expect(cleanUps).toBe(2);
  });

  test('a refusal writes nothing', async () => {
    backend = postgresBackend(database);
    const strategy = strategyOn(backend.connect(), 1);
    const version = () => query(database.url, 'select xmin::text, xmax::text, ctid from weir.rate_limits');
    await strategy.tryAcquire();
    const before = await version();
    expect((await strategy.tryAcquire()).allowed).toBe(false);
    // Another instance knows nothing of the key, and offers to make it.
    const other = strategyOn(backend.connect(), 1);
    await other.callsInInterval('another key');
    expect((await other.tryAcquire()).allowed).toBe(false);
    expect(await version()).toEqual(before);
  });
});
