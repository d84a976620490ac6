import { graphileWorker, groupMq, pgBoss, weir } from '../contenders.js';
import { options, sized } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { median, percentile } from '../harness/statistics.js';
import { numberedOrder, numberedOrders } from '../load/bodies.js';
import { closedLoop, paced } from '../load/loops.js';
import { startWeir } from '../servers/weir.js';
import { compareCases } from './backlog.js';
import { drainInProcess } from './draining.js';

const unit = 'messages/s';
const TENANTS = 100;
const ORDERED = { orderBy: 'tag.key' };
const GROUPED = { groups: { by: 'tag.tenant' } };

/** The receiver fails the run if a key's messages come out of order. */
const orderedDrain = (keys) => (scope) =>
  interleave(
    scope,
    [
      { ...weir, name: 'Weir, @Consumer', settings: { subscription: ORDERED } },
      {
        ...weir,
        name: `Weir, @Consumer, in ${TENANTS} groups`,
        settings: { subscription: { ...ORDERED, ...GROUPED }, tenants: TENANTS },
      },
      keys > 100
        ? { ...pgBoss, name: 'pg-boss, key_strict_fifo' }
        : { ...pgBoss, name: 'pg-boss, key_strict_fifo (20,000)', backlog: 20_000 },
      { ...groupMq, name: 'groupmq on Redis (20,000)', backlog: 20_000 },
      // It locks one named queue for each job, so the whole backlog would take minutes.
      {
        ...graphileWorker,
        name: 'graphile-worker, named queues (1,000)',
        backlog: 1000,
        settings: { batching: false },
      },
    ],
    async (turn, contender) => ({
      work: `Drain in order, ${keys.toLocaleString('en-US')} keys`,
      unit,
      value: await drainInProcess(turn, { ...contender, settings: { ...contender.settings, keys } }),
    }),
  );

export const manyKeys = orderedDrain(10_000);
export const fewKeys = orderedDrain(100);

export const retention = (scope) =>
  interleave(
    scope,
    [
      { ...weir, name: 'Weir, retainMs on', settings: { subscription: { retainMs: 3_600_000 } } },
      { ...weir, name: 'Weir, retainMs off' },
    ],
    async (turn, contender) => ({
      work: 'Drain, by retention',
      unit,
      value: await drainInProcess(turn, contender),
    }),
  );

const tagsOf = (n) => ({ key: `key-${n % 10_000}`, tenant: `tenant-${n % TENANTS}` });

export const keyedPublishing = (scope) =>
  compareCases(
    scope,
    [
      ['Weir, orderBy', ORDERED, tagsOf],
      ['Weir, orderBy and groups', { ...ORDERED, ...GROUPED }, tagsOf],
      ['Weir, plain', {}, () => undefined],
    ].map(([name, settings, tagsFor]) => ({
      name,
      async prepare(bus) {
        const queue = await bus.subscribe(settings);
        const query = (n) =>
          Object.entries(tagsFor(n) ?? {})
            .map(([tag, value]) => `tag.${tag}=${value}`)
            .join('&');
        const singles = Array.from({ length: 10_000 }, (_, n) =>
          queue.publishRequest(numberedOrder(n), { query: `?${query(n)}` }),
        );
        const batches = Array.from({ length: 100 }, (_, n) =>
          queue.batchRequest(numberedOrders(100 * n, 100), ({ seq }) => ({ tags: tagsFor(seq) })),
        );
        return { queue, singles, batches };
      },
    })),
    async ({ queue, singles, batches }, ms) => [
      {
        work: 'Publish with keys, 64 connections',
        unit,
        value: await queue.publish({ ms, request: (n) => singles[n % singles.length] }),
      },
      {
        work: 'Publish with keys, batches of 100',
        unit,
        value: await queue.publish({
          ms,
          connections: 8,
          batch: 100,
          request: (n) => batches[n % batches.length],
        }),
      },
    ],
  );

export const filters = (scope) =>
  compareCases(
    scope,
    [10, 2000].map((count) => ({
      name: `Weir, among ${count.toLocaleString('en-US')}`,
      async prepare(bus) {
        const filter = (tenant) => ({ filter: { 'tag.tenant': [tenant] } });
        const queue = await bus.subscribe(filter('wanted'));
        await closedLoop([1, 2], { steps: (count > 10 ? sized(count) : count) - 1 }, async (_, n) => {
          await bus.admin.putSubscription({ ...queue.ref, client: `tenant-${n}` }, filter(`tenant-${n}`));
          return 1;
        });
        return { queue, request: queue.publishRequest(numberedOrder(0), { query: '?tag.tenant=wanted' }) };
      },
    })),
    async ({ queue, request }, ms) => ({
      work: 'Publish one that one filter matches',
      unit: 'ms',
      value: median(
        await queue.connected((connection) => paced({ ms }, () => queue.send(connection, request))),
      ),
    }),
  );

const QUIET_PLAN = { warmUp: options.warmUpMs / 5, count: Math.ceil(options.sampleMs / 5), pauseMs: 4 };
const FLOODS = [
  {
    name: 'Weir, behind 1,000,000 at 100/s',
    backlog: 1_000_000,
    rateLimit: { limit: 100, algorithm: 'uniform' },
  },
  { name: 'Weir, behind 1,000,000 at full speed', backlog: 1_000_000 },
  { name: 'Weir, empty queue', backlog: 0 },
];

/** From just before a quiet tenant's publish in one process to the start of its handler in another. */
export async function quietTenant(scope) {
  const contenders = [];
  for (const { name, backlog, rateLimit } of FLOODS) {
    const database = await weir.store(scope);
    const settings = { subscription: GROUPED, tenants: 1 };
    const [sender, receiver] = [
      await weir.inProcess(scope, database, settings),
      await weir.inProcess(scope, database, settings),
    ];
    await scope.within(async (turn) => {
      const server = await startWeir(turn, { database });
      const queue = await server.subscribe(GROUPED);
      if (rateLimit) await server.admin.putGroup(queue.ref, 'flood', { rateLimit });
      if (backlog > 0) await queue.preload(sized(backlog), { tags: { tenant: 'flood' } });
    });
    await database.settle();
    contenders.push({ name, sender, receiver });
  }
  return interleave(scope, contenders, async (_, { sender, receiver }) => {
    await receiver.call('receive', QUIET_PLAN.warmUp + QUIET_PLAN.count);
    await sender.call('publishStamped', QUIET_PLAN);
    const latencies = (await receiver.call('arrived')).slice(QUIET_PLAN.warmUp);
    return [50, 99].map((rank) => ({
      work: `A quiet tenant, publish to handler, p${rank}`,
      unit: 'ms',
      value: percentile(latencies, rank / 100),
    }));
  });
}
