import { LIMITS } from '../../protocol/limits.js';
import type {
  ClientSettings,
  ClientView,
  KeyView,
  NewKey,
  RateLimitSetting,
  SenderRateLimitSetting,
  SubscriptionSettings,
  SubscriptionView,
  WebhookSetting,
} from '../../protocol/settings.js';
import { DEFAULT_SETTINGS } from '../../protocol/settings.js';
import { ALGORITHMS } from '../../rate-limiting/core/policy.js';
import {
  allOptional,
  choice,
  count,
  type Fields,
  flag,
  input,
  integer,
  list,
  named,
  noted,
  nullable,
  object,
  optional,
  text,
} from './schema.js';

export const name = text({ minLength: 1, maxLength: LIMITS.nameLength });
export const moment = text({ format: 'date-time' });
export const uuid = text({ format: 'uuid' });

const rateFields: Fields<RateLimitSetting> = {
  limit: integer(1, undefined, 'Messages in each interval.'),
  intervalMs: optional(integer(1, LIMITS.delayMs, 'Default 1000.')),
  algorithm: optional(choice(ALGORITHMS, 'Default `fixed-window`.')),
  burst: optional(integer(1, undefined, "The token bucket's capacity. Default: `limit`.")),
};

const senderRate = input<SenderRateLimitSetting>({
  ...rateFields,
  maxWaitMs: optional(integer(0, LIMITS.waitMs, 'How long a publish may wait for its turn. Default 0.')),
});

const clientFields: Fields<ClientSettings> = {
  canSend: list(name, 'The message types that it may publish, or `["*"]` for all.'),
  rateLimit: nullable(named('SenderRateLimit', senderRate), 'Counts messages, not requests.'),
};

export const clientSettings = named(
  'ClientSettings',
  noted(input(allOptional(clientFields)), { examples: [{ canSend: ['OrderCreated'] }] }),
);
export const client = named('Client', object<ClientView>({ name, ...clientFields, createdAt: moment }));
export const key = named('Key', object<KeyView>({ id: uuid, createdAt: moment }));
export const newKey = named('NewKey', object<NewKey>({ id: uuid, key: text('Shown this once.') }));

const webhook = input<WebhookSetting>({
  url: text('Each message is sent there in a POST, signed as Standard Webhooks describes.'),
  secret: optional(text('`whsec_` and then base64. One is made if none is given, and shown only then.')),
  timeoutMs: optional(integer(1, undefined, 'Default 30,000.')),
});

const subscriptionFields: Fields<SubscriptionSettings> = {
  restrictQueueLength: flag('Turns the queue bound on.'),
  maxQueueLength: integer(1, undefined, 'Counts waiting, delayed, in-flight and dead messages.'),
  onOverflow: choice(
    ['reject', 'drop'],
    '`reject` fails the publish for all; with `drop` only this queue misses it.',
  ),
  maxConcurrency: nullable(integer(1), 'Most messages in flight at once. With a webhook, null becomes 10.'),
  rateLimit: nullable(named('RateLimit', input(rateFields)), 'Deliveries, retries included.'),
  leaseMs: integer(1, LIMITS.leaseMs, 'How long a receiver has before the message is delivered again.'),
  maxAttempts: nullable(integer(1), 'Past it a message is a dead letter. Null: no end.'),
  retryDelayMs: integer(0, undefined, 'After the first failed attempt; it doubles, with jitter.'),
  maxRetryDelayMs: integer(0),
  webhook: nullable(named('Webhook', webhook)),
  paused: flag('Stops delivery, not intake.'),
};

// In words, not as `default`: generated clients would send those, and a PATCH would reset what it should keep.
export const subscriptionSettings = named(
  'SubscriptionSettings',
  noted(input(allOptional(subscriptionFields)), {
    description: `The defaults: \`${JSON.stringify(DEFAULT_SETTINGS, null, 1)}\``,
    examples: [{ restrictQueueLength: true, maxQueueLength: 1000 }],
  }),
);

export const subscriptionViewFields: Fields<SubscriptionView> = {
  client: name,
  messageType: name,
  ...subscriptionFields,
  queueLength: count('All that is stored: waiting, delayed, in flight and dead.'),
  inFlight: count(),
  deadLetters: count(),
  oldestAgeMs: nullable(count('Of the oldest message that is not a dead letter.')),
  blockedBy: nullable(choice(['paused', 'rate', 'concurrency', 'backoff']), 'What holds delivery back.'),
  lastError: nullable(text('Why the latest failed attempt failed.')),
  accepted: count('This and the counts below are of messages since the subscription was made.'),
  rejected: count(),
  dropped: count(),
  delivered: count('Deliveries begun, retries included.'),
  acknowledged: count(),
  failed: count('Attempts that failed or whose lease expired.'),
};
export const subscription = named('Subscription', object(subscriptionViewFields));
