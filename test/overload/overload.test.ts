import { ADMIN_KEY, times } from '../support/api.ts';
import { post } from '../support/http-call.js';
import { createDatabase, describeWithPostgres } from '../support/postgres.ts';
import { sleep } from '../support/processes.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { distinct, outcomeOf, overloadSuite, REFUSED } from './overload-suite.ts';
import { spawnWatchedBus } from './watched-bus.ts';

jest.setTimeout(120_000);

describeWithPostgres('an overloaded server on PostgreSQL', () => {
  const bus = {};
  let database, link;
  beforeAll(async () => {
    database = await createDatabase();
    link = await startProxy(Number(new URL(database.url).port));
    Object.assign(bus, await spawnWatchedBus({ DATABASE_URL: link.inFrontOf(database.url) }));
  });
  afterAll(async () => {
    await bus.stop('SIGKILL');
    link.stop();
    await database.drop();
  });

  it('refuses what the database cannot take, at ten times its speed, and stores exactly the rest', async () => {
    const queue = await bus.subscribe();
    const body = 'x'.repeat(10_000);
    link.bytesPerSecond = 100 * body.length;
    const pending = [];
    for (let tick = 0; tick < 20; tick++, await sleep(100))
      pending.push(
        ...times(100, () => post(bus.url, queue.publishPath, { key: ADMIN_KEY, body, timeoutMs: 100_000 })),
      );
    const outcomes = (await Promise.all(pending)).map(outcomeOf);
    link.bytesPerSecond = undefined;

    expect(distinct(outcomes)).toEqual(['202', REFUSED]);
    expect((await queue.status()).queueLength).toBe(outcomes.filter((outcome) => outcome === '202').length);
  });

  overloadSuite(bus, 768);
});
