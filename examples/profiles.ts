import { applyDecorators } from '@nestjs/common';
import { ConcurrencyLimit, Consumer, RateLimit } from 'weir-bus/nest';

const tokenBucket = applyDecorators(
  Consumer({ source: 'orders', concurrencyPerInstance: 10 }),
  RateLimit({ algorithm: 'token-bucket', limit: 2, intervalMs: 1000, burst: 10 }),
);

/** What each profile puts on the handler, and where it keeps its limit. */
const profiles = {
  'local-control': {
    store: 'memory',
    decorators: Consumer({ source: 'orders', concurrencyPerInstance: 3 }),
  },
  'distributed-semaphore': {
    store: 'redis',
    decorators: applyDecorators(
      Consumer({ source: 'orders', concurrencyPerInstance: 20 }),
      ConcurrencyLimit({ limit: 10 }),
    ),
  },
  'token-bucket-redis': { store: 'redis', decorators: tokenBucket },
  'token-bucket-postgres': { store: 'postgres', decorators: tokenBucket },
} as const;

const name = process.env.PROFILE ?? 'local-control';
if (!Object.hasOwn(profiles, name))
  throw new Error(`PROFILE must be one of ${Object.keys(profiles).join(', ')}`);

export const profile = { name, ...profiles[name as keyof typeof profiles] };
