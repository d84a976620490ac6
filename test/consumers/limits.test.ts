import { Redis } from 'ioredis';
import { ConcurrencyLimit, RateLimit, RateLimitModule } from '../../src/nest.ts';
import {
  ConcurrencyLimiter,
  MemoryStore,
  RateLimitStrategy,
  RedisStore,
} from '../../src/rate-limiting/index.ts';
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

test('an exhausted key holds up no other, and a message whose key or cost is bad fails alone', async () => {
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

describeIf(redisProgram, 'redis-server')('when the store is down', () => {
  test('nothing starts and nothing fails; it is reported, and work resumes with the store', async () => {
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
