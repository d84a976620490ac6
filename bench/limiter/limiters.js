import { Redis } from 'ioredis';
import pg from 'pg';
import flexible from 'rate-limiter-flexible';
import { PostgresStore, RateLimitStrategy, RedisStore } from '../../dist/src/rate-limiting/index.js';

/** A fixed window that no sample exhausts, so that every decision is a write. */
const LIMIT = 1_000_000_000;
const INTERVAL_S = 600;

const redisAt = (address) => new Redis({ ...address, enableAutoPipelining: address.pipelining });
const poolAt = ({ url }) => new pg.Pool({ connectionString: url });

function weir(store, method = 'tryAcquire') {
  const strategy = new RateLimitStrategy({
    limit: LIMIT,
    intervalMs: INTERVAL_S * 1000,
    store,
    name: 'bench',
  });
  const count = (key) => strategy.callsInInterval(key);
  if (method === 'tryAcquire') return { take: (key) => strategy.tryAcquire({ key }), count };
  return { take: (key) => strategy.tryAcquireSync({ key }), count, sync: true };
}

async function peer(Limiter, options) {
  const limiter = await new Promise((resolve, reject) => {
    const ready = (error) => (error ? reject(error) : resolve(made));
    const made = new Limiter({ points: LIMIT, duration: INTERVAL_S, ...options }, ready);
    if (Limiter !== flexible.RateLimiterPostgres) ready();
  });
  return {
    take: (key) => limiter.consume(key),
    count: async (key) => (await limiter.get(key))?.consumedPoints ?? 0,
  };
}

/** Each gives `take(key)`, one decision, and `count(key)`, how many it has recorded. */
export const limiters = {
  weirSync: () => weir(undefined, 'tryAcquireSync'),
  weirMemory: () => weir(),
  weirRedis: (address) => weir(new RedisStore(redisAt(address))),
  weirPostgres: (address) => weir(new PostgresStore(poolAt(address))),
  peerMemory: () => peer(flexible.RateLimiterMemory),
  peerRedis: (address) => peer(flexible.RateLimiterRedis, { storeClient: redisAt(address) }),
  peerPipelined: (address) => limiters.peerRedis({ ...address, pipelining: true }),
  peerPostgres: (address) => peer(flexible.RateLimiterPostgres, { storeClient: poolAt(address) }),
};
