import { randomUUID } from 'node:crypto';
import { RateLimitStrategy } from '../../src/rate-limiting/index.ts';
import { startRedis } from '../support/redis-server.ts';
import { describeWithRedis, redisBackend } from './backends.ts';

describeWithRedis('RedisStore', () => {
  let server;
  let backend;
  beforeAll(async () => void (backend = redisBackend((server = await startRedis()))));
  afterAll(() => backend?.stop());

  test.each([1, 3])('each write leaves a key with the expiry of its usage, %i at a time', async (count) => {
    const options = { store: backend.connect(), name: randomUUID(), storeTimeoutMs: 30_000 };
    const lifeMs = (key) => server.command('pttl', `{weir}:rate:36:${options.name}:${key}`);
    const keys = ['a', 'c', 'e'].slice(0, count);
    for (const intervalMs of [100_000, 100_000, 500_000, 500_000]) {
      const strategy = new RateLimitStrategy({ ...options, intervalMs });
      await Promise.all(keys.map((key) => strategy.tryAcquire({ key })));
      for (const key of keys) expect(Math.round((await lifeMs(key)) / 100_000) * 100_000).toBe(intervalMs);
    }
  });
});
