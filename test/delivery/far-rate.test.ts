import { Exchanges } from '../../src/delivery/exchanges.js';
import { DeliveryService } from '../../src/index.js';
import { receiptsOf } from '../support/api.ts';
import { startBus } from '../support/bus.ts';
import { createDatabase, describeWithPostgres } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';
import { startProxy } from '../support/tcp-proxy.ts';

describeWithPostgres('a uniform rate of 500 a second, with the database 20 ms away', () => {
  let database, proxy, bus, delivery;
  beforeAll(async () => {
    database = await createDatabase();
    proxy = await startProxy(Number(new URL(database.url).port));
    bus = await startBus({ databaseUrl: proxy.inFrontOf(database.url) });
    delivery = bus.app.get(DeliveryService);
    proxy.roundTripMs = 20;
  });
  afterEach(() => jest.restoreAllMocks());
  afterAll(async () => {
    proxy.roundTripMs = 0;
    await bus.stop();
    proxy.stop();
    await database.drop();
  });

  /** Records each claim that leased something, and the most that were under way at once. */
  function watchClaims() {
    const exchanges = bus.app.get(Exchanges);
    const send = exchanges.claim.bind(exchanges);
    const watch = { byLease: new Map(), underWay: 0, mostUnderWay: 0 };
    jest.spyOn(exchanges, 'claim').mockImplementation(async (ref, request, expected) => {
      watch.mostUnderWay = Math.max(watch.mostUnderWay, ++watch.underWay);
      const claimed = await send(ref, request, expected).finally(() => watch.underWay--);
      const { outcome, rows } = claimed;
      if (outcome.taken > 0) watch.byLease.set(rows[0].id, { ...outcome, answeredAt: performance.now() });
      return claimed;
    });
    return watch;
  }

  /** Pulls again at once, as a webhook or a consumer does, until `isDone`. */
  async function receive(queue, isDone) {
    const ref = { client: queue.client, messageType: queue.type };
    const [pulls, acks] = [[], []];
    while (!isDone(pulls.flatMap(({ messages }) => messages))) {
      const { messages } = await delivery.pull(ref, { max: 100, waitMs: 5000 });
      pulls.push({ messages, at: performance.now() });
      acks.push(delivery.ack(ref, receiptsOf(messages)));
    }
    await Promise.all(acks);
    return pulls;
  }

  async function backlogOf(count) {
    const queue = await bus.subscribe({ rateLimit: { algorithm: 'uniform', limit: 500 } });
    await queue.fill(count);
    return queue;
  }

  test('claims overlap, and no message is handed over before its permit or beyond the slack', async () => {
    const queue = await backlogOf(400);
    const watch = watchClaims();
    const pulls = await receive(queue, (messages) => messages.length === 400);
    expect(watch.mostUnderWay).toBeGreaterThan(1);

    const claims = [...watch.byLease.values()];
    expect(claims.filter(({ earlyByMs }) => earlyByMs > 2)).not.toEqual([]);
    for (const { messages, at } of pulls) {
      const { answeredAt, earlyByMs } = watch.byLease.get(messages[0].id);
      // Node's timers count whole milliseconds.
      expect(at - answeredAt).toBeGreaterThan(earlyByMs - 2);
    }
    const takes = claims.map(({ now, earlyByMs, taken }) => ({ at: now + earlyByMs, taken }));
    for (const from of takes) {
      for (const to of takes.filter(({ at }) => at >= from.at)) {
        const within = takes.filter(({ at }) => at >= from.at && at <= to.at);
        const taken = within.reduce((sum, take) => sum + take.taken, 0);
        if (taken > 1 + 0.5 * (to.at - from.at + 11)) throw new Error(`${taken} in ${to.at - from.at} ms`);
      }
    }
  });

  test('what was claimed for a receiver that does not come back is handed back, and spends no attempt', async () => {
    const queue = await backlogOf(1000);
    const watch = watchClaims();
    const pulls = await receive(queue, (messages) => messages.length > 100 && watch.underWay > 0);
    const received = pulls.flatMap(({ messages }) => messages).length;
    await eventually(async () => watch.underWay === 0 && (await queue.status()).inFlight === 0);
    expect([...watch.byLease.values()].reduce((sum, { taken }) => sum + taken, 0)).toBeGreaterThan(received);

    jest.restoreAllMocks();
    await queue.patch({ rateLimit: null });
    const rest = await queue.drain();
    expect(rest).toHaveLength(1000 - received);
    expect(rest.filter(({ attempt }) => attempt !== 1)).toEqual([]);
  });
});
