import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../test/support/processes.ts';
import { bullOnRedis, graphileWorker, pgBoss, weir } from '../contenders.js';
import { now, perSecond } from '../harness/clock.js';
import { options, sized } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { median } from '../harness/statistics.js';
import { numberedOrder } from '../load/bodies.js';
import { closedLoop, paced } from '../load/loops.js';
import { urlAtDistance } from '../servers/distance.js';
import { freshDatabase } from '../servers/postgres.js';
import { STANDBY_MS, withStandby } from '../servers/standby.js';
import { startWeir } from '../servers/weir.js';
import { deliveredRate } from './delivery-limits.js';
import { startReceiver } from './webhooks.js';

const unit = 'messages/s';
const RATE = { limit: 500, algorithm: 'uniform' };
const WEBHOOKS = 1000;

/** The library drains what it is given, then publishes from 64 callers in process. */
async function drainAndPublish(scope, contender, { store, url, where }) {
  const { call } = await contender.inProcess(scope, { url });
  const count = sized(contender === bullOnRedis ? 5000 : 30_000);
  await call('fill', count);
  await store.settle?.();
  await call('receive', count);
  const drained = await call('received');
  await call('publishSingly', { callers: 64, ms: options.warmUpMs / 3 });
  const published = await call('publishSingly', { callers: 64, ms: options.sampleMs / 2 });
  return [
    { work: `Drain, ${where}`, unit, value: drained.rate },
    { work: `Publish from 64 callers, ${where}`, unit, value: published.rate },
  ];
}

export const peers = (scope) =>
  interleave(scope, [weir, pgBoss, graphileWorker, bullOnRedis], async (turn, contender) => {
    const figures = [];
    for (const roundTripMs of [2, 10]) {
      await turn.within(async (part) => {
        const store = await contender.store(part);
        const url = await urlAtDistance(part, store.url, roundTripMs);
        figures.push(
          ...(await drainAndPublish(part, contender, { store, url, where: `${roundTripMs} ms away` })),
        );
      });
    }
    return figures;
  });

/** Redis is left out: it has no standby that a write waits for. */
export async function peersWithStandby(scope) {
  const replicated = await withStandby(scope);
  const startServer = () => replicated;
  const where = `with a standby ${STANDBY_MS} ms away`;
  return interleave(scope, [weir, pgBoss, graphileWorker], async (turn, contender) => {
    const store = await freshDatabase(turn, startServer);
    return drainAndPublish(turn, contender, { store, url: store.url, where });
  });
}

/** The rate that an endpoint sees, after its first quarter of the messages. */
async function postedRate(queue, receiver) {
  const count = sized(RATE.limit * 1.2);
  const times = [];
  receiver.tally = { mark: () => times.push(now()) };
  await queue.fill(count);
  await eventually(() => times.length >= count);
  return perSecond((3 * count) / 4, times[count / 4 - 1], times[count - 1]);
}

export async function rate(scope) {
  const receiver = await scope.start(startReceiver);
  const rows = [];
  for (const [instances, roundTripMs] of [
    [3, 10],
    [1, 5],
    [1, 10],
    [1, 20],
  ]) {
    await scope.within(async (turn) => {
      const bus = await startWeir(turn, { instances, roundTripMs });
      const work = `A uniform rate of ${RATE.limit} a second, ${instances} ${instances > 1 ? 'instances' : 'instance'} ${roundTripMs} ms away`;
      const pulled = await bus.subscribe({ rateLimit: RATE });
      const webhook = { url: receiver.url };
      const posted = await bus.subscribe(
        { rateLimit: RATE, webhook, maxConcurrency: 100 },
        { messageType: 'Posted' },
      );
      const contenders = [
        { name: 'Weir, a webhook', measure: () => postedRate(posted, receiver) },
        { name: 'Weir, four loops of pull and ack', measure: () => deliveredRate(pulled, RATE) },
      ];
      for (const { measure } of contenders) await measure();
      rows.push(
        ...(await interleave(turn, contenders, async (_, { measure }) => ({
          work,
          unit,
          value: await measure(),
        }))),
      );
    });
  }
  return rows;
}

/** One message a second goes to every webhook, while another sender publishes one message after another. */
export async function besideWebhooks(scope) {
  const bus = await startWeir(scope, { instances: 3, roundTripMs: 10 });
  const receiver = await scope.start(startReceiver);
  let delivered = 0;
  receiver.tally = { mark: () => delivered++ };
  const webhook = { url: receiver.url };
  const fanOut = await bus.subscribe({ webhook }, { messageType: 'Hooked' });
  // An instance beside the database makes the subscriptions, which would take minutes from afar.
  await scope.within(async (part) => {
    const { admin } = await startWeir(part, { database: bus.database });
    await closedLoop([1, 2, 3, 4], { steps: sized(WEBHOOKS) - 1 }, async (_, n) => {
      await admin.putSubscription({ ...fanOut.ref, client: `endpoint-${n}` }, { webhook });
      return 1;
    });
  });
  const unrelated = await bus.subscribe();

  async function measure(_, { hooked }) {
    const ms = 2 * options.sampleMs;
    const announce = (connection) =>
      paced({ ms, pauseMs: 1000 }, (n) => fanOut.send(connection, fanOut.publishRequest(numberedOrder(n))));
    const [value, checks] = await Promise.all([
      unrelated.publish({ connections: 3, ms }),
      paced({ ms, pauseMs: 50 }, () => fetch(`${bus.url}/health/ready`).then((answer) => answer.text())),
      hooked && fanOut.connected(announce),
    ]);
    while (delivered < fanOut.accepted * sized(WEBHOOKS)) await sleep(50);
    return [
      { work: 'Another sender, 3 instances 10 ms away', unit, value },
      { work: 'Its health check, median', unit: 'ms', value: median(checks) },
    ];
  }
  await measure(scope, { hooked: true });
  return interleave(
    scope,
    [{ name: 'Weir, beside a message a second to 1,000 webhooks', hooked: true }, { name: 'Weir, alone' }],
    measure,
  );
}
