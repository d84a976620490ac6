import { Redis } from 'ioredis';
import { MessageAdmission } from '../../src/consumers/nest/message-admission.ts';
import { ConcurrencyLimit, RateLimit, RateLimitModule } from '../../src/nest.ts';
import {
  ConcurrencyLimiter,
  MemoryStore,
  RateLimitStrategy,
  RedisStore,
} from '../../src/rate-limiting/index.ts';
import { times } from '../support/api.ts';
import { describeIf, eventually, sleep } from '../support/processes.ts';
import { redisProgram, startRedis } from '../support/redis-server.ts';
import { consume, counted, latch } from './consuming-app.ts';
import { ScriptedSource } from './scripted-source.ts';

const HOUR = 3_600_000;

function limited(source, handler, decorators, { store = new MemoryStore(), limits, ...options } = {}) {
  const imports = [RateLimitModule.forRoot({ store, limits })];
  return consume(source, handler, { concurrencyPerInstance: 20, imports, decorators, ...options });
}

test('a limited message waits with its lease renewed, whatever maxWaitMs says', async () => {
  const source = new ScriptedSource({ leaseMs: 1200 }).fill(2);
  const { errors } = await limited(source, () => {}, [
    RateLimit({ limit: 1, intervalMs: 1500, maxWaitMs: 0 }),
  ]);
  await eventually(() => source.acked.length === 2);
  expect(source.receipts).toBe(2);
  expect(source.callsOf('extend').length).toBeGreaterThan(0);
  expect(errors).toEqual([]);
});

test('a throttled consumer leaves the queue to others, though it has free slots', async () => {
  const source = new ScriptedSource().fill(100);
  await limited(source, () => {}, [RateLimit({ algorithm: 'uniform', limit: 5 })]);
  await eventually(() => source.acked.length >= 4);
  expect(source.mostLeased).toBeLessThanOrEqual(2);
});

test('while a message waits for the limits, no poll is open', async () => {
  const source = new ScriptedSource().fill(3);
  const finish = latch();
  await limited(source, () => finish.opened, [ConcurrencyLimit({ limit: 2 })]);
  await eventually(() => source.leased.size === 3);
  await sleep(200);
  expect(source.callsOf('receive')).toHaveLength(2);
  finish.open();
  await eventually(() => source.acked.length === 3);
});

test('the slot is taken before the permit, and an idle poll holds neither', async () => {
  const store = new MemoryStore();
  const rate = { name: 'rate', limit: 10, intervalMs: HOUR };
  const slots = { name: 'slots', limit: 1 };
  const source = new ScriptedSource();
  await limited(source, () => {}, [RateLimit(rate), ConcurrencyLimit(slots)], { store });
  const permitsSpent = () => new RateLimitStrategy({ ...rate, store }).callsInInterval();
  await new ConcurrencyLimiter({ ...slots, store }).execute(async () => {
    source.add('x');
    await eventually(() => source.leased.size);
    await sleep(100);
    expect(await permitsSpent()).toBe(0);
  });
  await eventually(() => source.acked.length);
  expect(await permitsSpent()).toBe(1);
});

describe('a limit with a key', () => {
  /** Each message's id is its key and a number. */
  const key = (context) => context.switchToRpc().getData().id.split(' ')[0];
  function sourceOf(counts, traits) {
    const source = new ScriptedSource(traits);
    for (const [name, count] of Object.entries(counts)) times(count, (n) => source.add(`${name} ${n}`));
    return source;
  }

  test.each([
    ['rate', [RateLimit({ limit: 1, intervalMs: HOUR, key })]],
    ['concurrency', [ConcurrencyLimit({ limit: 1, key })]],
    [
      'rate beside common limits',
      [ConcurrencyLimit({ limit: 5 }), RateLimit([{ limit: 9 }, { limit: 1, intervalMs: HOUR, key }])],
    ],
  ])('%s: 500 waiting messages of one key hold none of the 20 slots', async (_name, decorators) => {
    const source = sourceOf({ busy: 500, quiet: 1 });
    const finish = latch();
    const seen = [];
    const handler = ({ id }) => seen.push(id) === 1 && finish.opened;
    const { close, errors } = await limited(source, handler, decorators);
    await eventually(() => source.acked.length);
    expect(seen).toEqual(['busy 0', 'quiet 0']);
    const closed = close();
    finish.open();
    await closed;
    expect(source.released).toHaveLength(499);
    expect(errors).toEqual([]);
  });

  test('a wait that is longer than a timer can hold does not become a busy loop', async () => {
    const source = sourceOf({ a: 2 });
    const tries = jest.spyOn(MessageAdmission.prototype, 'admit');
    await limited(source, () => {}, [RateLimit({ limit: 1, intervalMs: 30 * 24 * HOUR, key })]);
    await eventually(() => source.acked.length);
    await sleep(100);
    expect(tries).toHaveBeenCalledTimes(2);
    tries.mockRestore();
  });

  test('no more than 2,000 messages wait', async () => {
    const source = sourceOf({ busy: 2500 });
    source.putBack = () => {};
    await limited(source, () => {}, [RateLimit({ limit: 1, intervalMs: HOUR, key })]);
    await eventually(() => source.leased.size === 2000);
    await sleep(100);
    expect(source.waiting).toHaveLength(499);
  });

  test.each([undefined, { max: 4, waitMs: 5 }])(
    'each key keeps its order and its limits, with batch %j',
    async (batch) => {
      const source = sourceOf({ a: 30, b: 30, c: 5 });
      const seen = { a: [], b: [], c: [] };
      const running = { a: 0, b: 0, c: 0 };
      let most = 0;
      const handler = async (input) => {
        const parts = [input].flat().map(({ id }) => id.split(' '));
        for (const [name, n] of parts) {
          seen[name].push(Number(n));
          most = Math.max(most, ++running[name]);
        }
        await sleep(2);
        for (const [name] of parts) running[name]--;
      };
      const startedAt = performance.now();
      const limits = [ConcurrencyLimit({ limit: 1, key }), RateLimit({ limit: 10, intervalMs: 250, key })];
      const { errors } = await limited(source, handler, limits, { concurrencyPerInstance: 3, batch });
      await eventually(() => source.acked.length === 65);
      expect(performance.now() - startedAt).toBeGreaterThan(490);
      expect(seen).toEqual({ a: times(30, Number), b: times(30, Number), c: times(5, Number) });
      expect(most).toBe(1);
      expect(errors).toEqual([]);
    },
  );

  test('a permit is taken when the handler starts, so a wait for a slot does not bunch the starts', async () => {
    const source = sourceOf({ a: 3, slow: 1 });
    const starts = [];
    const handler = ({ id }) => (id === 'slow 0' ? sleep(700) : starts.push(performance.now()));
    const limit = RateLimit({ algorithm: 'uniform', limit: 1, intervalMs: 300, key });
    await limited(source, handler, [limit], { concurrencyPerInstance: 1 });
    await eventually(() => starts.length === 3);
    expect(starts[2] - starts[1]).toBeGreaterThan(150);
  });

  test('a key with several slots drains beside slow neighbours', async () => {
    const source = new ScriptedSource();
    times(240, (n) => source.add(`${n % 8 ? 'a' : n} ${n}`));
    const limits = [
      ConcurrencyLimit({ limit: 3, key, cost: (context) => 1 + (context.getArgByIndex(0).id.length % 2) }),
    ];
    await limited(source, ({ id }) => sleep(id[0] === 'a' ? 1 : 8), limits, { concurrencyPerInstance: 4 });
    await eventually(() => source.acked.length === 240);
  });

  test('two instances take turns at the slots of a key', async () => {
    const store = new MemoryStore();
    const sources = [sourceOf({ a: 200 }), sourceOf({ a: 3 })];
    const handler = counted(() => sleep(5));
    for (const source of sources)
      await limited(source, handler, [ConcurrencyLimit({ limit: 1, key })], { store });
    await eventually(() => sources[1].acked.length === 3);
    expect(sources[0].acked.length).toBeLessThan(200);
    expect(handler.most).toBe(1);
  });
});

test('a message whose key or cost is bad fails alone', async () => {
  const source = new ScriptedSource();
  for (const body of ['["a",1]', '["a",1]', '["a",1]', '{oops', '["c",2]', '["b",1]']) source.add(body);
  const field = (index) => (context) => context.switchToRpc().getData().json()[index];
  await limited(source, () => {}, [RateLimit({ limit: 1, intervalMs: HOUR, key: field(0), cost: field(1) })]);
  await eventually(() => source.acked.length === 2 && source.failed.length === 2);
  expect(source.acked).toEqual(['["a",1]', '["b",1]']);
  expect(source.failed.map(({ reason }) => reason.split(':')[0]).sort()).toEqual([
    'NeverFitsError',
    'SyntaxError',
  ]);
});

test("the module's default limits are for routes, and do not throttle a consumer", async () => {
  const source = new ScriptedSource().fill(3);
  await limited(source, () => {}, [], { limits: { limit: 1, intervalMs: HOUR } });
  await eventually(() => source.acked.length === 3);
});

test('shutdown hands back the messages that wait, and gives up the slot of a handler that hangs', async () => {
  const store = new MemoryStore();
  const slots = { name: 'slots', limit: 1 };
  const source = new ScriptedSource().fill(2);
  const handler = jest.fn(() => latch().opened);
  const { close } = await limited(source, handler, [ConcurrencyLimit(slots)], {
    store,
    shutdownTimeoutMs: 50,
  });
  await eventually(() => source.leased.size === 2);
  await close();
  expect(source).toMatchObject({ failed: [{ id: '0' }], released: ['1'] });
  expect(handler).toHaveBeenCalledTimes(1);
  expect(await new ConcurrencyLimiter({ ...slots, store }).execute(() => 'entered')).toBe('entered');
});

test('limits without RateLimitModule stop the start', async () => {
  await expect(consume(new ScriptedSource(), () => {}, { decorators: [RateLimit()] })).rejects.toThrow(
    'RateLimitModule',
  );
});

describeIf(redisProgram, 'redis-server')('on Redis', () => {
  test('two instances share the limits of each key, and a busy key holds up no other', async () => {
    const server = await startRedis();
    const redis = new Redis(server.port, server.host);
    const key = (context) => context.switchToRpc().getData().tags.tenant;
    const handlers = { busy: counted(() => {}), serial: counted(() => sleep(2)) };
    const done = [];
    const apps = [];
    try {
      for (const instance of ['x', 'y']) {
        const source = new ScriptedSource();
        times(100, (n) => source.add(`busy ${n}`, undefined, { tags: { tenant: 'busy' } }));
        times(20, (n) => source.add(`${instance}${n}`, undefined, { tags: { tenant: 'serial' } }));
        const limit = (context) => (key(context) === 'busy' ? 3 : 1000);
        const limits = [ConcurrencyLimit({ limit: 1, key }), RateLimit({ limit, intervalMs: HOUR, key })];
        const handler = ({ id, tags }) => done.push(id) && handlers[tags.tenant]();
        apps.push(await limited(source, handler, limits, { store: new RedisStore(redis) }));
      }
      await eventually(() => done.length >= 43);
      for (const instance of ['x', 'y'])
        expect(done.filter((id) => id[0] === instance)).toEqual(times(20, (n) => instance + n));
      expect(handlers.serial.most).toBe(1);
      expect(done).toHaveLength(43);
    } finally {
      await Promise.all(apps.map(({ close }) => close()));
      redis.disconnect();
      await server.stop();
    }
  });

  test('while the store is down nothing starts and nothing fails; it is reported, and work resumes with the store', async () => {
    const server = await startRedis();
    const redis = new Redis(server.port, server.host).on('error', () => {});
    const source = new ScriptedSource();
    const handler = counted(() => sleep(10));
    const limits = [ConcurrencyLimit({ limit: 2, leaseMs: 3000 }), RateLimit({ limit: 100 })];
    const { errors, close } = await limited(source, handler, limits, { store: new RedisStore(redis) });
    try {
      await server.crash();
      source.fill(5);
      await eventually(() => errors.length);
      expect(errors[0]).toMatchObject({ stage: 'limit', error: { name: 'StoreUnavailableError' } });
      expect(handler.most).toBe(0);
      await server.start();
      await eventually(() => source.acked.length === 5);
      expect(source.receipts).toBe(5);
    } finally {
      await close();
      redis.disconnect();
      await server.stop();
    }
  });
});
