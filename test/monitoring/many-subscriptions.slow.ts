import { MetricsService, StatisticsService } from '../../src/index.js';
import { Database } from '../../src/database/database.js';
import { queueOn } from '../support/api.ts';
import { useBuses } from '../support/bus.ts';
import { describeWithPostgres } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';

const COUNT = 10_000;

describeWithPostgres(`a client with ${COUNT} subscriptions`, () => {
  const [bus] = useBuses(1);
  let last;
  beforeAll(async () => {
    await bus.admin.put('/v1/clients/many').expect(200);
    await bus.sql(`do $$ begin
      insert into weir.subscription (client, "messageType") select 'many', 'T' || n from generate_series(1, ${COUNT - 1}) n;
      perform weir.create_queue(id) from weir.subscription;
      end $$`);
    last = await bus.subscribe({}, { client: 'many', type: 'Z' });
    await last.fill(3);
  });

  /** The most rows that one statement returned meanwhile. */
  async function largestRead(work) {
    const reads = jest.spyOn(bus.app.get(Database), 'query');
    await work();
    const results = await Promise.all(reads.mock.results.map(({ value }) => value));
    reads.mockRestore();
    return Math.max(...results.map((rows) => rows.length));
  }

  test('is scraped whole, a page at a time', async () => {
    let text;
    expect(
      await largestRead(async () => (text = await bus.app.get(MetricsService).render())),
    ).toBeLessThanOrEqual(500);
    expect(text.match(/^weir_queue_length\{/gm)).toHaveLength(COUNT);
    expect(text.match(/^# TYPE weir_queue_length /gm)).toHaveLength(1);
    expect(text).toContain('weir_queue_length{client="many",type="Z"} 3\n');
  });

  test('is ranked and sampled to the last, a page at a time', async () => {
    const statistics = bus.app.get(StatisticsService);
    let overview;
    expect(await largestRead(async () => (overview = await statistics.overview()))).toBeLessThanOrEqual(500);
    expect(overview.totals).toMatchObject({ subscriptions: COUNT, queueLength: 3 });
    expect(overview.subscriptions[0].messageType).toBe('Z');
    await eventually(
      async () => (await statistics.subscription(last.ref)).history.queueLength.includes(3),
      30_000,
    );
  });

  const left = async () => (await bus.sql('select from weir.subscription')).length;

  /** Deletes the client, while `queue` gets a message just after the queues were found empty. */
  async function deleteAsMessageComes(queue) {
    const database = bus.app.get(Database);
    const transaction = database.transaction.bind(database);
    const spy = jest.spyOn(database, 'transaction').mockImplementationOnce(async (work) => {
      await queue.publish().expect(202);
      return transaction(work);
    });
    const { body } = await bus.admin.delete(`/v1/clients/${queue.client}`).expect(409);
    spy.mockRestore();
    expect(await queue.drain()).toHaveLength(1);
    return body;
  }

  test('loses no subscription while a queue holds messages, or a queue that is in use gets one', async () => {
    await bus.admin.delete('/v1/clients/many').expect(409);
    await last.drain();
    expect(await deleteAsMessageComes(last)).not.toHaveProperty('deleted');
    expect(await left()).toBe(COUNT);
  });

  test('says how far its deletion got when a quiet queue gets a message, and keeps that message', async () => {
    const { detail, deleted } = await deleteAsMessageComes(queueOn(bus.admin, 'many', 'T500'));
    expect(deleted).toBe(COUNT - (await left()));
    expect(detail).toContain(`${deleted} of the client's subscriptions are already deleted`);
  });

  test('is deleted whole, with few locks at a time', async () => {
    await queueOn(bus.admin, 'many', 'T500').fill(3);
    // A default PostgreSQL has room for 6,400 locks. The tests' server has more, so the locks are counted.
    const database = bus.app.get(Database);
    const transaction = database.transaction.bind(database);
    let mostLocks = 0;
    jest.spyOn(database, 'transaction').mockImplementation((work) =>
      transaction(async (manager) => {
        const result = await work(manager);
        const locks = await manager.query(
          "select from pg_locks where pid = pg_backend_pid() and locktype = 'advisory'",
        );
        mostLocks = Math.max(mostLocks, locks.length);
        return result;
      }),
    );
    await bus.admin.delete('/v1/clients/many?force=true').expect(204);
    expect(mostLocks).toBeLessThanOrEqual(400);
    expect(await left()).toBe(0);
    await bus.admin.get('/v1/clients/many').expect(404);
  });

  test('one with 200 loses none, whichever of its queues gets a message', async () => {
    const queues = [];
    for (let n = 100; n < 300; n++) queues.push(await bus.subscribe({}, { client: 'some', type: `T${n}` }));
    await deleteAsMessageComes(queues.at(-1));
    expect(await left()).toBe(200);
  });
});
