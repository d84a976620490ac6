import { randomUUID } from 'node:crypto';
import { admit, withdraw } from '../../src/rate-limiting/core/admission.ts';
import {
  ConcurrencyLimiter,
  RateLimitStrategy,
  StoreUnavailableError,
} from '../../src/rate-limiting/index.ts';
import { eventually, sleep } from '../support/processes.ts';
import { startRedis } from '../support/redis-server.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { describeWithRedis, redisBackend } from './backends.ts';

describeWithRedis('when Redis fails', () => {
  let server;
  let backend;
  let options;
  beforeAll(async () => {
    server = await startRedis();
    backend = redisBackend(server);
  });
  beforeEach(() => {
    options = { store: backend.connect(), name: randomUUID(), limit: 1000, storeTimeoutMs: 400 };
  });
  afterAll(() => backend?.stop());

  test('SCRIPT FLUSH goes unnoticed', async () => {
    const strategy = new RateLimitStrategy({ ...options, intervalMs: 600_000, storeTimeoutMs: 30_000 });
    await strategy.tryAcquire();
    await server.command('script', 'flush');
    expect(await strategy.tryAcquire()).toMatchObject({ allowed: true, remaining: 998 });
  });

  test('calls fail with StoreUnavailableError or pass if told to, and work after a restart', async () => {
    const limiters = (more) =>
      [RateLimitStrategy, ConcurrencyLimiter].map((Limiter) => new Limiter({ ...options, ...more }));
    const strict = [...limiters(), ...limiters({ maxWaitMs: Infinity })];
    const run = (limiter) => limiter.execute(() => 'ran');
    await eventually(() => Promise.all(strict.map(run)));

    await server.crash();
    for (const failure of await Promise.all(strict.map((limiter) => run(limiter).catch((error) => error)))) {
      expect(failure).toBeInstanceOf(StoreUnavailableError);
    }
    expect(await Promise.all(limiters({ onStoreError: 'allow' }).map(run))).toEqual(['ran', 'ran']);
    await server.start();
    await eventually(() => Promise.all(strict.map(run)));
  });

  describe('a slot whose grant was written but not heard of', () => {
    let [link, distant] = [];
    beforeEach(async () => {
      link = await startProxy(server.port);
      distant = redisBackend({ ...server, port: link.port, stop: link.stop });
    });
    afterEach(() => distant.stop());

    async function limiters(more) {
      const [far, near] = [distant.connect(), options.store].map(
        (store) => new ConcurrencyLimiter({ ...options, limit: 4, store, ...more }),
      );
      await eventually(() => far.execute(() => true));
      return { far, isFree: () => near.execute(() => true, { cost: 4 }).catch(() => false) };
    }

    test('is freed once Redis answers again', async () => {
      const { far, isFree } = await limiters();
      const release = link.stall('answers');
      const calls = Promise.allSettled([1, 2, 3, 4].map(() => far.execute(() => {})));
      expect((await calls).map(({ status }) => status)).toEqual(Array(4).fill('rejected'));
      await sleep(3 * options.storeTimeoutMs);
      expect(await isFree()).toBe(false);
      release();
      await eventually(isFree, 10_000);
    });

    test('is not held against its own call when the client sends the command again', async () => {
      const { far, isFree } = await limiters({ storeTimeoutMs: 30_000 });
      const release = link.stall('answers');
      const call = far.execute(() => 'ran', { cost: 4 });
      await sleep(200);
      link.cut();
      release();
      expect([await call, await isFree()]).toEqual(['ran', true]);
    });
  });

  test.each([0, 1])(
    'a refund is made once although the client sends its command again, after %i other calls',
    async (others) => {
      const link = await startProxy(server.port);
      const distant = redisBackend({ ...server, port: link.port, stop: () => link.stop() });
      try {
        const store = distant.connect();
        const strategy = new RateLimitStrategy({
          ...options,
          store,
          intervalMs: 600_000,
          storeTimeoutMs: 30_000,
        });
        await strategy.tryAcquire({ cost: 3 });
        const admission = await admit([strategy.demand({})]);
        const release = link.stall('answers');
        const refunded = withdraw(admission);
        await sleep(1200);
        const elsewhere = new RateLimitStrategy({
          ...options,
          store: backend.connect(),
          intervalMs: 600_000,
        });
        if (others > 0) await elsewhere.tryAcquire();
        link.cut();
        release();
        await refunded;
        expect(await strategy.callsInInterval()).toBe(3 + others);
      } finally {
        await distant.stop();
      }
    },
  );

  test('a backlog behind a silent server fails together, and its late writes spend nothing', async () => {
    const strategy = new RateLimitStrategy({ ...options, intervalMs: 600_000 });
    await eventually(() => strategy.callsInInterval().then(() => true));
    server.signal('SIGSTOP');
    const start = performance.now();
    const outcomes = await Promise.allSettled(Array.from({ length: 20_000 }, () => strategy.tryAcquire()));
    server.signal('SIGCONT');
    // One timeout for each batch would be 16 seconds.
    expect(performance.now() - start).toBeLessThan(8000);
    expect(outcomes.every(({ reason }) => reason instanceof StoreUnavailableError)).toBe(true);
    expect(await eventually(async () => [await strategy.callsInInterval()])).toEqual([0]);
  });
});
