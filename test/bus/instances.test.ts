import { WakeUps } from '../../src/database/wake-ups.js';
import { Database } from '../../src/database/database.js';
import { DeliveryService } from '../../src/index.js';
import { api, bodiesOf, bounded, receiptsOf, times } from '../support/api.ts';
import { useBuses } from '../support/bus.ts';
import { describeWithPostgres, query } from '../support/postgres.ts';
import { eventually, sleep } from '../support/processes.ts';

describeWithPostgres('two instances', () => {
  const buses = useBuses(2);
  const [one, two] = buses;
  const onEither = (queue, n) => queue.via(buses[n % 2].admin);

  test('600 parallel publishes fill a bound of 500 exactly', async () => {
    const queue = await one.subscribe(bounded(500));
    const responses = await Promise.all(times(600, (n) => onEither(queue, n).publish()));
    const accepted = responses.filter(({ status }) => status === 202).map(({ body }) => body.id);
    expect(accepted).toHaveLength(500);
    expect(responses.filter(({ status }) => status === 429)).toHaveLength(100);
    expect((await queue.drain()).map(({ id }) => id).toSorted()).toEqual(accepted.toSorted());
  });

  test("a sender's rate is exact over both", async () => {
    const queue = await one.subscribe();
    const { key } = await one.createClient({
      canSend: ['*'],
      rateLimit: { limit: 50, intervalMs: 3_600_000 },
    });
    const responses = await Promise.all(times(200, (n) => queue.via(api(buses[n % 2].url, key)).publish()));
    expect(responses.filter(({ status }) => status === 429)).toHaveLength(150);
    expect(await queue.status()).toMatchObject({ queueLength: 50 });
  });

  test('one idempotency key raced over instances and types stores one message', async () => {
    const queues = [await one.subscribe(), await one.subscribe()];
    for (let round = 0; round < 20; round++) {
      const send = (n) =>
        onEither(queues[n >> 1], n)
          .publish()
          .set('Idempotency-Key', `race ${round}`);
      const responses = await Promise.all(times(4, send));
      expect(responses.map(({ status }) => status).toSorted()).toEqual([202, 202, 422, 422]);
    }
    expect([...(await queues[0].drain()), ...(await queues[1].drain())]).toHaveLength(20);
  });

  test('a publish wakes a receiver on the other by notification', async () => {
    const queue = await one.subscribe();
    const topics = [];
    two.app.get(WakeUps).listen((topic) => topics.push(topic));
    const waiting = queue.via(two.admin).pull({ waitMs: 20_000 });
    await queue.publish('hi');
    expect(bodiesOf(await waiting)).toEqual(['hi']);
    await eventually(() => topics.includes(queue.type));
  });

  test('a receiver whose wake-up was lost is found by the poll', async () => {
    const queue = await one.subscribe();
    const waiting = queue.pull({ waitMs: 20_000 });
    await sleep(100);
    await one.sql(
      `select weir.publish($1, 1000, null, '{1}', null, array[gen_random_uuid()], '{10}', '{"{}"}', '{silent}', null, null, null, null, null, null, null)`,
      [queue.type],
    );
    expect(bodiesOf(await waiting)).toEqual(['silent']);
  });

  test('a revoked key and a changed permission reach the other within a second', async () => {
    const queue = await one.subscribe();
    const clients = [await one.createClient({ canSend: ['*'] }), await one.createClient({ canSend: ['*'] })];
    const statuses = () =>
      Promise.all(clients.map(async ({ key }) => (await queue.via(api(two.url, key)).publish()).status));
    expect(await statuses()).toEqual([202, 202]);
    await one.admin.delete(`${clients[0].path}/keys/${clients[0].keyId}`).expect(204);
    await one.admin.patch(clients[1].path).send({ canSend: [] }).expect(200);
    await sleep(1000);
    expect(await statuses()).toEqual([401, 403]);
  });

  test.each([
    ['fixed-window', 25],
    ['token-bucket', 25],
    ['uniform', 1],
  ])('a %s delivery rate is shared exactly', async (algorithm, permits) => {
    const queue = await one.subscribe({ rateLimit: { algorithm, limit: 25, intervalMs: 36_000_000 } });
    await queue.fill(100);
    const pulls = await Promise.all(
      times(40, (n) => onEither(queue, n).pull({ max: 2, leaseMs: 60_000 + n })),
    );
    expect(pulls.flat()).toHaveLength(permits);
  });
});

describeWithPostgres('many queues that wake together', () => {
  const [bus] = useBuses(1);
  afterEach(() => jest.restoreAllMocks());

  test('share statements for their claims and settlements', async () => {
    const { type } = await bus.subscribe();
    await query(
      bus.databaseUrl,
      `insert into weir.client select 'many' || n, '{}' from generate_series(1, 300) n;
       insert into weir.subscription (client, "messageType") select 'many' || n, '${type}' from generate_series(1, 300) n;
       select weir.create_queue(id) from weir.subscription where client like 'many%'`,
    );
    await bus.admin.post(`/v1/messages/${type}`).send('x').expect(202);
    const delivery = bus.app.get(DeliveryService);
    const queries = jest.spyOn(bus.app.get(Database), 'query');
    const settled = await Promise.all(
      times(300, async (n) => {
        const ref = { client: `many${n + 1}`, messageType: type };
        const { messages } = await delivery.pull(ref);
        return (await delivery.ack(ref, receiptsOf(messages))).settled;
      }),
    );
    expect(settled).toEqual(times(300, () => 1));
    expect(queries.mock.calls.filter(([text]) => text.includes('weir.exchange')).length).toBeLessThan(150);
  });

  test("an ack that frees a slot takes the waiting pull's claim along", async () => {
    const queue = await bus.subscribe({ maxConcurrency: 1 });
    await queue.fill(2);
    const first = await queue.pull();
    const waiting = bus.app.get(DeliveryService).pull(queue.ref, { waitMs: 20_000 });
    await queue.pull();
    const queries = jest.spyOn(bus.app.get(Database), 'query');
    await queue.ack(first);
    expect((await waiting).messages).toHaveLength(1);
    expect(queries.mock.calls.flat(2).filter((value) => /"orders".*"forWebhook"/.test(value))).toHaveLength(
      1,
    );
  });
});
