import { Redis } from 'ioredis';
import pg from 'pg';
import { MemoryStore, PostgresStore, RedisStore } from 'weir-bus/rate-limit';

export const stores = {
  memory: () => new MemoryStore(),
  redis: () => new RedisStore(new Redis(process.env.REDIS_URL ?? 'redis://127.0.0.1:6379')),
  postgres: () => {
    const connectionString = process.env.DATABASE_URL;
    if (!connectionString) throw new Error('This profile needs DATABASE_URL');
    return new PostgresStore(new pg.Pool({ connectionString }).on('error', console.error));
  },
};
