import { bounded } from '../support/api.ts';

export const LEASE_MS = 2000;

const bucket = (limit, burst) => ({ algorithm: 'token-bucket', limit, intervalMs: 1000, burst });
const queue = (client, type, max, settings) => ({
  client,
  type,
  max,
  settings: { leaseMs: LEASE_MS, retryDelayMs: 20, maxRetryDelayMs: 200, ...settings },
});

/** `max` is the size of a pull; the queue without one has a webhook. Senders keep the small queues at their limits. */
export const QUEUES = [
  queue('ledger', 'Bulk', 1000, bounded(50_000)),
  queue('audit', 'Bulk', 1000, {}),
  queue('narrow', 'Tight', 4, bounded(40, { maxConcurrency: 6, maxAttempts: 2 })),
  queue(
    'sampler',
    'Tight',
    4,
    bounded(10, { onOverflow: 'drop', rateLimit: { algorithm: 'uniform', limit: 20, intervalMs: 1000 } }),
  ),
  queue('paced', 'Paced', 20, bounded(60, { rateLimit: bucket(50, 10) })),
  queue('windowed', 'Paced', 20, { rateLimit: { algorithm: 'fixed-window', limit: 10, intervalMs: 200 } }),
  queue('hook', 'Pushed', undefined, bounded(40, { maxConcurrency: 3, rateLimit: bucket(30, 10) })),
  queue('meter', 'Metered', 100, {}),
];

const FLOOD = { loops: 16, maxBatch: 1000 };

/** Each has `loops` requests under way at once. */
export const SENDERS = [
  { name: 'bulk', type: 'Bulk', ...(process.env.WEIR_FAULT_MESSAGES ? FLOOD : { loops: 3, maxBatch: 100 }) },
  { name: 'tight', type: 'Tight', loops: 3, maxBatch: 8 },
  { name: 'steady', type: 'Paced', loops: 2, maxBatch: 20 },
  { name: 'pusher', type: 'Pushed', loops: 2, maxBatch: 12 },
  { name: 'hasty', type: 'Metered', loops: 3, maxBatch: 30, rateLimit: bucket(60, 30) },
];
