import { Exchanges } from '../../src/delivery/exchanges.js';
import { DeliveryService } from '../../src/index.js';
import { receiptsOf, times } from '../support/api.ts';
import { startBus } from '../support/bus.ts';
import { createDatabase, describeWithPostgres, query } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { startEndpoint } from '../support/webhook-endpoint.ts';

const refOf = (queue) => ({ client: queue.client, messageType: queue.type });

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
  function watchClaims({ app } = bus) {
    const exchanges = app.get(Exchanges);
    const send = exchanges.claim.bind(exchanges);
    const watch = { byLease: new Map(), underWay: 0, mostUnderWay: 0 };
    jest.spyOn(exchanges, 'claim').mockImplementation(async (ref, request, expected) => {
      watch.mostUnderWay = Math.max(watch.mostUnderWay, ++watch.underWay);
      const claimed = await send(ref, request, expected).finally(() => watch.underWay--);
      const { outcome, rows } = claimed;
      if (outcome.taken > 0)
        watch.byLease.set(rows[0].id, { ...outcome, lease: request.lease, answeredAt: performance.now() });
      return claimed;
    });
    return watch;
  }

  /** Each loop pulls again at once, as a consumer does, until `isDone`. */
  async function receive(queue, isDone, options = {}, loops = 4) {
    const ref = refOf(queue);
    const [pulls, acks] = [[], []];
    const loop = async () => {
      while (!isDone(pulls.flatMap(({ messages }) => messages))) {
        const { messages } = await delivery.pull(ref, { max: 100, waitMs: 1000, ...options });
        if (messages.length === 0) continue;
        pulls.push({ messages, at: performance.now() });
        acks.push(delivery.ack(ref, receiptsOf(messages)));
      }
    };
    await Promise.all(times(loops, loop));
    await Promise.all(acks);
    return pulls;
  }

  async function backlogOf(count, limit = 500) {
    const queue = await bus.subscribe({ rateLimit: { algorithm: 'uniform', limit } });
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

  test('a lone receiver gets its messages in order, since its claims take turns', async () => {
    const queue = await backlogOf(200);
    const watch = watchClaims();
    const pulls = await receive(queue, (messages) => messages.length === 200, {}, 1);
    expect(pulls.flatMap(({ messages }) => messages.map(({ body }) => Number(body)))).toEqual(
      times(200, (n) => n),
    );
    expect(watch.mostUnderWay).toBe(1);
  });

  test('what was claimed ahead for a webhook is handed back at shutdown', async () => {
    const [endpoint, own] = [await startEndpoint(), await createDatabase()];
    try {
      const stopping = await startBus({ databaseUrl: proxy.inFrontOf(own.url) });
      const watch = watchClaims(stopping);
      const rateLimit = { algorithm: 'uniform', limit: 500 };
      const queue = await stopping.subscribe({
        rateLimit,
        maxConcurrency: 500,
        webhook: { url: endpoint.url },
      });
      await queue.fill(1000);
      await eventually(() => watch.mostUnderWay > 1).finally(stopping.stop);
      const claimed = [...watch.byLease.values()].reduce((sum, { taken }) => sum + taken, 0);
      expect(claimed).toBeGreaterThan(endpoint.requests.length);
      expect(await query(own.url, 'table weir.lease')).toEqual([]);
    } finally {
      endpoint.stop();
      await own.drop();
    }
  });

  test.each([0, 30])('pulls with a waitMs of %i end when the rate has no more for them', async (waitMs) => {
    const queue = await backlogOf(300);
    const pulls = await Promise.all(times(300, () => delivery.pull(refOf(queue), { waitMs })));
    expect(pulls.filter(({ messages }) => messages.length === 0).length).toBeGreaterThan(200);
  });

  test('the wait for a reserved permit is not taken out of the lease', async () => {
    const queue = await backlogOf(1000);
    const watch = watchClaims();
    const received = [];
    const loop = async () => {
      while (received.length < 200)
        received.push(...(await delivery.pull(refOf(queue), { max: 100, waitMs: 5000 })).messages);
    };
    await Promise.all(times(4, loop));
    const early = received.map(({ id }) => watch.byLease.get(id)).filter((claim) => claim?.earlyByMs > 0);
    expect(early).not.toEqual([]);
    for (const { lease, now, earlyByMs, leaseMs } of early) {
      const [row] = await bus.sql('select expires_at from weir.lease where id = $1', [lease]);
      expect(Number(row.expires_at)).toBe(now + earlyByMs + leaseMs);
    }
  });

  test('claims take turns if a lease could end before it is handed back', async () => {
    const queue = await backlogOf(1000);
    const watch = watchClaims();
    await receive(queue, (messages) => messages.length > 100, { leaseMs: 35 });
    expect(watch.mostUnderWay).toBe(1);
  });

  test('claims take turns where the rate holds nobody up', async () => {
    const queue = await backlogOf(100, 1_000_000);
    const watch = watchClaims();
    await receive(queue, (messages) => messages.length >= 30, { max: 1 });
    expect(watch.mostUnderWay).toBe(1);
  });
});
