import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { openEmbeddedDatabase } from '../../src/database/embedded/embedded-database.ts';
import { eventually, sleep } from '../support/processes.ts';

const dataDir = mkdtempSync(join(tmpdir(), 'weir-embedded-'));
const onFatal = jest.fn();
let database;
let pool;

const valueOf = async (text, values, client = pool) =>
  (await client.query({ text, values, rowMode: 'array' })).rows[0][0];
const vacuumsOf = (table, client) =>
  valueOf('select pg_stat_get_vacuum_count($1::regclass)::int', [table], client);

beforeAll(async () => {
  database = await openEmbeddedDatabase(dataDir, { onFatal });
}, 120_000);

beforeEach(async () => {
  pool = new pg.Pool(database.poolOptions);
  await pool.query('drop table if exists notes; create table notes (id int primary key, body bytea)');
});

afterEach(() => pool.ending || pool.end());

afterAll(async () => {
  await database.close();
  rmSync(dataDir, { recursive: true });
});

describe('SQL', () => {
  test('has what the bus uses', async () => {
    await pool.query(`
      create function probe(key text) returns text language plpgsql set enable_seqscan = off as $$
      begin
        perform pg_advisory_xact_lock(hashtextextended(key, 0));
        perform pg_notify('wake', key);
        return current_setting('enable_seqscan') || ('{[1,9)}'::int8multirange - '{[3,4)}')::text
          || (select count(*) from pg_locks where locktype = 'advisory');
      end $$`);
    const client = await pool.connect();
    await client.query('listen wake');
    const notified = once(client, 'notification');
    expect(await valueOf('select probe($1)', ['é'], client)).toBe('off{[1,3),[4,9)}1');
    expect((await notified)[0].payload).toBe('é');
    client.release();
    expect(await valueOf(`select count(*)::int from pg_locks where locktype = 'advisory'`)).toBe(0);
  });

  test('clock_timestamp follows the wall clock, also within a statement', async () => {
    const before = Date.now();
    const time = await valueOf('select clock_timestamp() from pg_sleep(0.05)');
    expect(time.getTime()).toBeGreaterThanOrEqual(before + 45);
    expect(time.getTime()).toBeLessThanOrEqual(Date.now());
  });

  test('16 MiB of binary goes in and comes out', async () => {
    const body = randomBytes(16 * 1024 * 1024);
    await pool.query('insert into notes values (1, $1)', [body]);
    expect((await valueOf('select body from notes')).equals(body)).toBe(true);
  });

  test('thousands of errors, raised or caught, leave the session as it was', async () => {
    await pool.query(`
      create function divide(divisor int, caught int) returns int language plpgsql as $$
      begin
        for attempt in 1..caught loop
          begin perform 1 / divisor; exception when division_by_zero then null; end;
        end loop;
        return 1 / divisor;
      end $$`);
    const client = await pool.connect();
    const memory = () => valueOf('select sum(total_bytes)::int from pg_backend_memory_contexts', [], client);
    const memoryBefore = await memory();
    const codes = new Set();
    for (let round = 0; round < 5000; round++) {
      codes.add((await client.query('select divide($1, 2)', [0]).catch((error) => error)).code);
    }
    expect([...codes]).toEqual(['22012']);
    expect(await valueOf('select divide($1, 2)', [1], client)).toBe(1);
    expect(await memory()).toBeLessThan(memoryBefore + 1_000_000);
    client.release();
  });

  test('endless recursion, and text that looks like a panic, are ordinary errors', async () => {
    await pool.query('create function dive() returns int language plpgsql as $$ begin return dive(); end $$');
    await expect(pool.query('select dive()')).rejects.toThrow('stack depth limit exceeded');
    await expect(pool.query('select $1::int', ['\nXX000 PANIC:  no'])).rejects.toThrow('invalid input');
    expect(await valueOf('select 1')).toBe(1);
  });

  test('TypeORM keeps concurrent transactions apart', async () => {
    await pool.end();
    const source = await new DataSource({ type: 'postgres', extra: database.poolOptions }).initialize();
    const insert = (id) =>
      source.transaction(async (manager) => {
        await manager.query('insert into notes values ($1)', [id]);
        if (id % 2) throw new Error('roll back');
      });
    await Promise.allSettled([1, 2, 3, 4].map(insert));
    expect(await source.query('select id from notes order by id')).toEqual([{ id: 2 }, { id: 4 }]);
    await source.destroy();
  });
});

describe('a dropped connection', () => {
  /** Leaves an extended query open: its rows are written, and no Sync follows. */
  function executeWithoutSync(client, text) {
    return new Promise((resolve) => {
      client.query({
        submit(connection) {
          connection.parse({ text });
          connection.bind();
          connection.execute();
          connection.flush();
        },
        handleCommandComplete: resolve,
        handleError: resolve,
      });
    });
  }

  test.each([
    ['in a transaction', (client) => client.query('begin; insert into notes values (1)')],
    [
      'in a query that timed out',
      (client) =>
        expect(
          client.query({
            text: 'begin; insert into notes values (1); select pg_sleep(0.5)',
            query_timeout: 20,
          }),
        ).rejects.toThrow('timeout'),
    ],
    [
      'in an extended query, however long that stayed open',
      async (client) => {
        await executeWithoutSync(client, 'insert into notes select generate_series(1, 5000)');
        await sleep(1500); // Maintenance is due, and would commit it.
      },
    ],
    [
      'in an extended query that failed',
      async (client) => {
        await client.query('begin; insert into notes values (1)');
        await executeWithoutSync(client, 'select 1 / 0');
      },
    ],
  ])('%s is rolled back and leaves nothing to the next', async (_name, work) => {
    const client = await pool.connect();
    await client.query(`set application_name = 'dropped'`);
    await work(client);
    client.release(true);
    const { rows } = await pool.query(`select count(*)::int, current_setting('application_name') from notes`);
    expect(rows).toEqual([{ count: 0, current_setting: '' }]);
  });

  test('is the only way for a second one to get the session', async () => {
    await expect(new pg.Client(database.poolOptions).connect()).rejects.toThrow('one connection at a time');
    expect(await valueOf('select 1')).toBe(1);
  });
});

describe('maintenance', () => {
  test('waits for an open transaction, then vacuums and analyses', async () => {
    const client = await pool.connect();
    await client.query('insert into notes select generate_series(1, 5000); delete from notes; commit; begin');
    await sleep(1500);
    expect(await vacuumsOf('notes', client)).toBe(0);
    await client.query('insert into notes values (1); rollback');
    client.release();
    await eventually(() => vacuumsOf('notes'));
    expect(await valueOf(`select pg_stat_get_analyze_count('notes'::regclass)::int`)).toBe(1);
  });

  test('leaves a large backlog alone when little of it changes', async () => {
    await pool.query('create table backlog as select generate_series(1, 100000) as id; analyze backlog');
    await pool.query(`
      delete from backlog where id <= 2000;
      insert into notes select generate_series(1, 2000);
      delete from notes`);
    await eventually(() => vacuumsOf('notes'));
    expect(await vacuumsOf('backlog')).toBe(0);
  });

  test('keeps the folder from growing under churn', async () => {
    const body = randomBytes(100_000);
    const toast = await valueOf(`select reltoastrelid::regclass::text from pg_class where relname = 'notes'`);
    for (let round = 1; round <= 6; round++) {
      await pool.query('insert into notes select generate_series(1, 400), $1', [body]);
      await pool.query('delete from notes');
      await eventually(async () => (await vacuumsOf(toast)) >= round);
    }
    // Without maintenance these rounds leave 240 MB of rows and as much log.
    const sizes = readdirSync(dataDir, { recursive: true }).map(
      (path) => statSync(join(dataDir, path), { throwIfNoEntry: false })?.size ?? 0,
    );
    expect(sizes.reduce((total, size) => total + size)).toBeLessThan(220e6);
  });

  test('has no other database to hold back the reuse of transaction ids', async () => {
    expect(await valueOf('select array_agg(datname::text) from pg_database')).toEqual(['postgres']);
  });
});

test('the folder is locked against this process too, until close', async () => {
  await expect(openEmbeddedDatabase(dataDir, { onFatal })).rejects.toThrow('another Weir is using it');
  await pool.end();
  await database.close();
  await expect(new pg.Client(database.poolOptions).connect()).rejects.toThrow('is closed');
  database = await openEmbeddedDatabase(dataDir, { onFatal });
  expect(onFatal).not.toHaveBeenCalled();
});

test('a crash of the engine that PGlite would swallow is fatal', async () => {
  await expect(pool.query('select $1::json', ['['.repeat(8_000_000)])).rejects.toThrow('stopped');
  expect(onFatal).toHaveBeenCalledTimes(1);
});
