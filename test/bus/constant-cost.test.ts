import pg from 'pg';
import { Sweeper } from '../../src/delivery/sweeper.js';
import { SCAN_BUDGET } from '../../src/queue/turns/scan.js';
import { useBuses } from '../support/bus.ts';
import { describeWithPostgres } from '../support/postgres.ts';

/** WEIR_TEST_BACKLOG=1000000 shows the same at full size. */
const BACKLOG = Number(process.env.WEIR_TEST_BACKLOG ?? 30_000);
const HOUR_MS = 3_600_000;
const TIMEOUT_MS = 60_000 + BACKLOG;

// Cost is counted in pages touched, which does not depend on how busy the machine is.
describeWithPostgres('the cost of a message', () => {
  let session;
  afterAll(() => session.end());
  const [bus] = useBuses(1);

  // One session throughout, so its plans were made while the tables were empty.
  beforeAll(async () => {
    await bus.app.get(Sweeper).onApplicationShutdown();
    session = new pg.Client(bus.databaseUrl);
    await session.connect();
    const { rows } = await session.query("select tablename from pg_tables where schemaname = 'weir'");
    for (const { tablename } of rows)
      await session.query(`alter table weir.${tablename} set (autovacuum_enabled = false)`);
    await session.query('vacuum analyze');
  });

  /** `tag` is SQL for the value of the tag `key` of message number `n`. */
  const publishing = ({ type }, count, { delayMs, tag = "'quiet'", keys } = {}) => `
    select weir.publish('${type}', 1000, null, '{${count}}', null, array(select gen_random_uuid() from generate_series(1, ${count})),
      array_fill(${delayMs ? 20 : 10}, '{${count}}'),
      array(select '{"sender":"s","tags":{"key":"' || ${tag} || '"}}' from generate_series(1, ${count}) n),
      array_fill(repeat('x', 100)::bytea, '{${count}}'),
      ${delayMs ? `array_fill(${delayMs}::bigint, '{${count}}')` : 'null'},
      ${keys ? `${keys}, array_fill(gen_random_uuid(), '{${count}}')` : 'null, null'}, null, null, null, null)`;
  let lease = 0;
  const exchanging = ({ ref }, exchange) =>
    `select * from weir.exchange('${JSON.stringify([{ ...ref, ...exchange }])}', 1000)`;
  const claiming = (queue, max = 1) =>
    exchanging(queue, { max, lease: ++lease, forWebhook: false, waitedMs: 0 });
  const settling = (queue, action) => exchanging(queue, { orders: [{ lease, positions: '{(,)}', action }] });
  const about = ({ client }, call) => `select ${call} from weir.subscription sub where client = '${client}'`;

  const dueRowsOf = async (queue) =>
    (await bus.sql(about(queue, '(select count(*)::integer from weir.due where subscription = id)')))[0]
      .count;

  async function pagesFor(statement) {
    const { rows } = await session.query(`explain (analyze, buffers, format json) ${statement}`);
    const { Plan } = rows[0]['QUERY PLAN'][0];
    return Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
  }

  async function cycle(queue) {
    return {
      publish: await pagesFor(publishing(queue, 1)),
      claim: await pagesFor(claiming(queue)),
      release: await pagesFor(settling(queue, 'release')),
      status: await pagesFor(about(queue, 'weir.status(id)')),
      reclaim: await pagesFor(claiming(queue)),
      lookup: await pagesFor(about(queue, 'weir.find_message(sub, gen_random_uuid())')),
      listing: await pagesFor(about(queue, 'weir.peek_messages(sub, 0, 1, null, null, null, null)')),
      ack: await pagesFor(settling(queue, 'ack')),
    };
  }

  /** The least of a few cycles, since now and then one of them splits a page. */
  async function costOf(queue) {
    const cycles = [await cycle(queue), await cycle(queue), await cycle(queue)];
    return Object.keys(cycles[0]).map((step) => [step, Math.min(...cycles.map((each) => each[step]))]);
  }

  /** Deeper indexes may add half to the pages of a step. Walking the backlog, or its dead rows, costs hundreds more. */
  async function expectSameCostAfter(load, settings = {}) {
    const queue = await bus.subscribe({
      restrictQueueLength: true,
      maxQueueLength: 10 * BACKLOG,
      ...settings,
    });
    // The group that is measured must not be throttled itself.
    if (settings.groups) await bus.admin.put(`${queue.path}/groups?name=quiet`).send({ rateLimit: null });
    const before = await costOf(queue);
    await load(queue);
    const after = await costOf(queue);
    if (process.env.WEIR_TEST_BACKLOG) console.log(queue.client, JSON.stringify({ settings, before, after }));
    expect(after.filter(([, pages], step) => pages > 1.5 * before[step][1] + 15)).toEqual([]);
    expect((await queue.status()).acknowledged).toBeGreaterThanOrEqual(6);
  }

  async function withOldSnapshot(work) {
    const backup = new pg.Client(bus.databaseUrl);
    await backup.connect();
    await backup.query('begin isolation level repeatable read; select from weir.message limit 1');
    await work().finally(() => backup.end());
  }

  async function fill(queue, options, count = BACKLOG) {
    for (let filled = 0; filled < count; filled += 1000)
      await session.query(publishing(queue, 1000, options));
    const sweeping = `select weir.sweep_queue('${queue.client}', '${queue.type}', false) as swept`;
    while ((await session.query(sweeping)).rows[0].swept.more);
  }

  async function drain(queue, action = 'ack', count = Infinity) {
    for (let taken = 0; taken < count;) {
      const { outcome } = (await session.query(claiming(queue, 1000))).rows[0];
      if (outcome.taken === 0 && !outcome.backlog) return;
      await session.query(settling(queue, action));
      taken += outcome.taken;
    }
  }

  test('does not depend on whether a session first changed settings', async () => {
    const { client } = await bus.subscribe();
    await session.query('vacuum analyze');
    const fresh = new pg.Client(bus.databaseUrl);
    await fresh.connect();
    for (let n = 0; n < 8; n++) {
      await fresh.query(`
        insert into weir.client values ('${client}-${n}', '{}');
        select weir.open_settings('${client}-${n}', 'Shared');
        insert into weir.subscription (client, "messageType", "orderBy") values ('${client}-${n}', 'Shared', '${n % 2 ? 'sender' : 'tag.key'}');
        select weir.create_queue(lastval()::integer)`);
    }
    const shared = { ref: { client: `${client}-0`, messageType: 'Shared' }, type: 'Shared' };
    const scans = "select sum(seq_scan) from pg_stat_xact_user_tables where schemaname = 'weir'";
    const work = [publishing(shared, 1), claiming(shared), settling(shared, 'ack')].join(';');
    const results = await fresh.query(`${scans}; ${work}; ${scans}`).finally(() => fresh.end());
    expect(results.at(-1).rows).toEqual(results[0].rows);
  });

  const ORDERED = { orderBy: 'tag.key' };
  const THROTTLED = { groups: { by: 'tag.key', rateLimit: { limit: 1, intervalMs: HOUR_MS } } };
  const GROUPS = Math.min(10_000, BACKLOG / 15);

  const loads = [
    ['the backlog', {}, (queue) => fill(queue)],
    ['delayed messages', {}, (queue) => fill(queue, { delayMs: HOUR_MS })],
    [
      'the messages blocked in one key',
      ORDERED,
      async (queue) => {
        await fill(queue, { tag: "'flood'" }, Math.max(BACKLOG, 6 * SCAN_BUDGET));
        await session.query(claiming(queue));
      },
    ],
    ['the number of keys', ORDERED, (queue) => fill(queue, { tag: 'gen_random_uuid()' })],
    [
      'the number of throttled groups',
      THROTTLED,
      async (queue) => {
        for (let first = 0; first < 2 * GROUPS; first += 1000)
          await fill(queue, { tag: `(${first} + n) % ${GROUPS}` }, 1000);
        await drain(queue);
        expect((await queue.status()).heldGroups).toBe(GROUPS);
      },
    ],
  ];

  describe.each([
    ['', (work) => work()],
    [', under an old snapshot,', withOldSnapshot],
  ])('does not grow%s with', (_, around) => {
    test.each(loads)(
      '%s',
      (_name, settings, load) => around(() => expectSameCostAfter(load, settings)),
      TIMEOUT_MS,
    );
  });

  describe('does not grow with the dead rows that an old snapshot keeps', () => {
    test.each([
      ['plain', {}],
      ['ordered, grouped and aged', { ...ORDERED, groups: { by: 'sender' }, maxAgeMs: HOUR_MS }],
    ])(
      'in a %s queue',
      (_, settings) =>
        withOldSnapshot(() =>
          expectSameCostAfter(async (queue) => {
            await fill(queue, { tag: 'n' });
            await drain(queue, 'release', BACKLOG);
            await drain(queue);
            await session.query(`do $$ begin for round in 1..1000 loop
              ${[
                publishing(queue, 1),
                claiming(queue),
                settling(queue, 'release'),
                claiming(queue),
                settling(queue, 'ack'),
              ]
                .map((statement) => statement.trim().replace('select', 'perform'))
                .join(';')}; commit; end loop; end $$`);
          }, settings),
        ),
      TIMEOUT_MS,
    );

    test('when a deleted queue is cleared away', async () => {
      const queue = await bus.subscribe();
      const [{ id }] = await bus.sql(about(queue, 'id'));
      await fill(queue);
      await withOldSnapshot(async () => {
        await bus.admin.delete(`${queue.path}?force=true`).expect(204);
        const pages = [];
        while ((await bus.sql('select from weir.deleted_subscription')).length > 0)
          pages.push(await pagesFor(`select weir.discard(${id})`));
        expect(await bus.sql('select from weir.message where subscription = $1 limit 1', [id])).toEqual([]);
        expect(pages.at(-3)).toBeLessThan(1.2 * pages[2]);
      });
    });

    test('when a batch that has a key in conflict is retried', async () => {
      const queue = await bus.subscribe();
      const keys = (count) => `array(select md5(n::text)::uuid from generate_series(${count}, 1, -1) n)`;
      const conflicting = publishing(queue, 20, { keys: keys(20) });
      await session.query(publishing(queue, 1, { keys: keys(1) }));
      await session.query(conflicting);
      const before = await pagesFor(conflicting);
      await withOldSnapshot(async () => {
        for (let n = 0; n < 100; n++) await session.query(conflicting);
        expect(await pagesFor(conflicting)).toBeLessThanOrEqual(before + 30);
      });
    });
  });

  test('after a sweep, one claim finds a quiet key behind a flood in many keys', async () => {
    const queue = await bus.subscribe(ORDERED);
    for (let filled = 0; filled < 3 * SCAN_BUDGET; filled += 1000)
      await session.query(publishing(queue, 1000, { tag: 'n % 100' }));
    await session.query(publishing(queue, 1));
    await fill(queue, {}, 0);
    expect((await session.query(claiming(queue, 1000))).rows[0].outcome.taken).toBe(101);
  });

  describe('a change of groups leaves its work to the sweeper', () => {
    const removeGroups = (queue) => `
      with old as (${about(queue, 'id, to_jsonb(sub) as settings')}),
        changed as (update weir.subscription s set groups = null from old where s.id = old.id returning old.*)
      select weir.settings_changed(id, settings, false) from changed`;

    test.each([
      ['delayed messages', { tag: "''", delayMs: HOUR_MS }, () => {}, 12_000],
      ['groups that have just emptied', { tag: 'gen_random_uuid()' }, drain, 0],
    ])(
      'with many %s',
      async (_, options, prepare, left) => {
        const queue = await bus.subscribe({ groups: { by: 'tag.key' } });
        for (let n = 0; n < 12; n++) await session.query(publishing(queue, 1000, options));
        await prepare(queue);
        await session.query('begin');
        const pages = await pagesFor(removeGroups(queue)).finally(() => session.query('rollback'));
        expect(pages).toBeLessThan(12_000);

        const sweeping = setInterval(() => bus.app.get(Sweeper).sweep(false), 50);
        await queue.patch({ groups: null }).finally(() => clearInterval(sweeping));
        expect(await queue.status()).toMatchObject({ groups: null, queueLength: left });
        expect(await dueRowsOf(queue)).toBe(left);
      },
      TIMEOUT_MS,
    );
  });

  test('a sweep leaves the backlogs of many groups unscanned', async () => {
    const queue = await bus.subscribe({ groups: { by: 'tag.key' } });
    for (let n = 0; n < 20; n++) await session.query(publishing(queue, 1000, { tag: 'n % 200' }));
    await fill(queue, {}, 0);
    expect(await dueRowsOf(queue)).toBeLessThan(5000);
  });

  test('a publish does not read the subscriptions whose filter it does not pass', async () => {
    const pagesAmong = async (count) => {
      const { client, type } = await bus.subscribe({ filter: { 'tag.key': ['quiet'], sender: ['s'] } });
      await session.query(`
        insert into weir.client select '${client}-' || n, '{}' from generate_series(2, ${count}) n;
        insert into weir.subscription (client, "messageType", filter)
        select '${client}-' || n, '${type}', jsonb_build_object('tag.key', array[n::text], 'sender', array['s'])
        from generate_series(2, ${count}) n;
        select weir.create_queue(id) from weir.subscription where client like '${client}-%'`);
      await session.query(publishing({ type }, 1));
      return pagesFor(publishing({ type }, 1));
    };
    const few = await pagesAmong(10);
    expect(await pagesAmong(2000)).toBeLessThanOrEqual(2 * few);
  });
});
