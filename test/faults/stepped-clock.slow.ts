import { query, startPostgres } from '../support/postgres-server.ts';
import { describeWithServerPair } from './server-pair.ts';
import { steppedClock } from './stepped-clock.ts';

describeWithServerPair('a PostgreSQL on the stepped clock', () => {
  let clock;
  let server;
  beforeAll(async () => {
    clock = await steppedClock();
    // Each millisecond of a query, a signal handler then reads the clock.
    server = await startPostgres({ env: clock.env, settings: { client_connection_check_interval: 1 } });
  });
  afterAll(async () => {
    await server.stop();
    await clock.remove();
  });

  it('survives timers that interrupt its allocations', async () => {
    // PostgreSQL takes each value of over 8 KiB straight from malloc.
    const allocating = `select count(text || '.' || '.' || '.' || '.')::int as rows
      from (select repeat('x', 9000) as text, generate_series(1, 3000000) offset 0) texts`;
    expect(await query(server.url, allocating)).toEqual([{ rows: 3_000_000 }]);
  });

  it('keeps a step through a restart', async () => {
    clock.step(-3600);
    await server.crash();
    await server.start();
    const [{ seconds }] = await query(server.url, `select date_part('epoch', clock_timestamp()) as seconds`);
    expect(Math.round((seconds - Date.now() / 1000) / 60)).toBe(-60);
  });
});
