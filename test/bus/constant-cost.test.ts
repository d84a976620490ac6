import pg from 'pg';
import { useBuses } from '../support/bus.ts';
import { describeWithPostgres } from '../support/postgres.ts';

const BACKLOG = 30_000;
/** A deeper index costs a page a lookup. A scan of the backlog costs hundreds. */
const SLACK_PAGES = 60;

// Cost is counted in pages touched, which does not depend on how busy the machine is.
describeWithPostgres('the cost of a message', () => {
  let session;
  afterAll(() => session.end());
  const [bus] = useBuses(1);

  // One session throughout, so its plans were made while the tables were empty.
  beforeAll(async () => {
    session = new pg.Client(bus.databaseUrl);
    await session.connect();
    for (const table of ['message', 'due', 'lease', 'intake_state', 'delivery_state']) {
      await session.query(`alter table weir.${table} set (autovacuum_enabled = false)`);
    }
    await session.query('vacuum analyze');
  });

  const fingerprints = (count) => `array_fill(gen_random_uuid(), '{${count}}')`;
  const publishing = (type, count, delayMs, keys = 'null') => `
    select weir.publish('${type}', 1000, null, '{${count}}', array(select gen_random_uuid() from generate_series(1, ${count})),
      array_fill(${delayMs ? 20 : 10}, '{${count}}'), array_fill('{}'::text, '{${count}}'), array_fill('x'::bytea, '{${count}}'),
      ${delayMs ? `array_fill(${delayMs}::bigint, '{${count}}')` : 'null'}, ${keys}, ${keys === 'null' ? keys : fingerprints(count)})`;
  let lease = 0;
  const claiming = ({ client, type }) =>
    `select * from weir.claim('${client}', '${type}', 1, ${++lease}, null, false, null)`;
  const settling = ({ client, type }, action) =>
    `select weir.settle('${client}', '${type}', '[{"lease": ${lease}, "positions": "{(,)}", "action": "${action}"}]')`;

  async function pagesFor(statement) {
    const { rows } = await session.query(`explain (analyze, buffers, format json) ${statement}`);
    const { Plan } = rows[0]['QUERY PLAN'][0];
    return Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
  }

  async function cycle(queue) {
    return {
      publish: await pagesFor(publishing(queue.type, 1)),
      claim: await pagesFor(claiming(queue)),
      release: await pagesFor(settling(queue, 'release')),
      reclaim: await pagesFor(claiming(queue)),
      status: await pagesFor(
        `select weir.status(id) from weir.subscription where client = '${queue.client}'`,
      ),
      ack: await pagesFor(settling(queue, 'ack')),
    };
  }

  async function expectSameCostAfter(load) {
    const queue = await bus.subscribe({ restrictQueueLength: true, maxQueueLength: 10 * BACKLOG });
    await cycle(queue);
    const before = await cycle(queue);
    await load(queue);
    await cycle(queue);
    const after = await cycle(queue);
    const grown = Object.keys(before).filter((step) => after[step] > before[step] + SLACK_PAGES);
    expect(grown.map((step) => `${step}: ${before[step]} to ${after[step]} pages`)).toEqual([]);
    expect((await queue.status()).acknowledged).toBeGreaterThanOrEqual(4);
  }

  async function withOldSnapshot(work) {
    const backup = new pg.Client(bus.databaseUrl);
    await backup.connect();
    await backup.query('begin isolation level repeatable read; select from weir.message limit 1');
    await work().finally(() => backup.end());
  }

  const fill = async (queue, delayMs) => {
    for (let filled = 0; filled < BACKLOG; filled += 1000)
      await session.query(publishing(queue.type, 1000, delayMs));
  };

  test('does not depend on whether a session first changed settings', async () => {
    const { client } = await bus.subscribe();
    await session.query('vacuum analyze');
    const fresh = new pg.Client(bus.databaseUrl);
    await fresh.connect();
    for (let n = 0; n < 8; n++) {
      await fresh.query(`
        insert into weir.client values ('${client}-${n}', '{}');
        select weir.open_settings('${client}-${n}', 'Shared');
        insert into weir.subscription (client, "messageType") values ('${client}-${n}', 'Shared');
        select weir.create_queue(lastval()::integer)`);
    }
    const scans = "select sum(seq_scan) from pg_stat_xact_user_tables where schemaname = 'weir'";
    const work = `${publishing('Shared', 1)}; ${claiming({ client: `${client}-0`, type: 'Shared' })}`;
    const results = await fresh.query(`${scans}; ${work}; ${scans}`).finally(() => fresh.end());
    expect(results.at(-1).rows).toEqual(results[0].rows);
  });

  test('does not grow with the backlog', () => expectSameCostAfter((queue) => fill(queue)));

  test('does not grow with delayed messages', () => expectSameCostAfter((queue) => fill(queue, 3_600_000)));

  test('does not grow with the retries of a batch that has a key in conflict', async () => {
    const { type } = await bus.subscribe();
    const keys = (count) => `array(select md5(n::text)::uuid from generate_series(${count}, 1, -1) n)`;
    const conflicting = publishing(type, 20, 0, keys(20));
    await session.query(publishing(type, 1, 0, keys(1)));
    await session.query(conflicting);
    const before = await pagesFor(conflicting);
    await withOldSnapshot(async () => {
      for (let n = 0; n < 100; n++) await session.query(conflicting);
      expect(await pagesFor(conflicting)).toBeLessThanOrEqual(before + SLACK_PAGES);
    });
  });

  test('does not grow with the dead rows that an old snapshot keeps', () =>
    withOldSnapshot(() =>
      expectSameCostAfter(async (queue) => {
        const churn = () =>
          [
            publishing(queue.type, 1),
            claiming(queue),
            settling(queue, 'release'),
            claiming(queue),
            settling(queue, 'ack'),
          ].join(';');
        for (let n = 0; n < 1500; n++) await session.query(churn());
      }),
    ));
});
