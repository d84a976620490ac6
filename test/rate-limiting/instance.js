// Another instance of an application: it runs one task on the built package, and reports to its parent.
import { once } from 'node:events';
import { Cluster, Redis } from 'ioredis';
import pg from 'pg';
import {
  ConcurrencyLimiter,
  PostgresStore,
  RateLimitStrategy,
  RedisStore,
} from '../../dist/src/rate-limiting/index.js';

const { address, task, options, aheadMs = 0 } = JSON.parse(process.argv[2]);
const realNow = Date.now;
Date.now = () => realNow() + aheadMs;

const store = address.postgres
  ? new PostgresStore(new pg.Pool({ connectionString: address.postgres }))
  : new RedisStore(address.cluster ? new Cluster(address.cluster) : new Redis(address.redis));

const tasks = {
  async race() {
    const strategy = new RateLimitStrategy({ store, ...options });
    const decisions = await Promise.all(Array.from({ length: 500 }, () => strategy.tryAcquire()));
    process.send(decisions.filter(({ allowed }) => allowed).length);
  },
  hold: () =>
    new ConcurrencyLimiter({ store, ...options }).execute(() => new Promise(() => process.send('holding'))),
};

process.on('disconnect', () => process.exit());
process.send('ready');
await once(process, 'message');
await tasks[task]();
