import { randomUUID } from 'node:crypto';
import {
  ConcurrencyLimiter,
  RateLimitStrategy,
  StoreUnavailableError,
} from '../../src/rate-limiting/index.ts';
import { eventually } from '../support/processes.ts';
import { startRedis } from '../support/redis-server.ts';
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
