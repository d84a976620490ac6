import type { RateLimitSetting, SubscriptionSettings } from '../protocol/settings.js';
import { type CommonFlags, connect, unlessNotFound } from './connection.js';
import { InputError } from './failure.js';
import { note } from './output.js';
import { printSubscription } from './status.js';

type Limit = number | 'none';

export interface SubscribeFlags
  extends
    CommonFlags,
    Omit<RateLimitSetting, 'limit'>,
    Partial<Pick<SubscriptionSettings, 'onOverflow' | 'leaseMs' | 'retryDelayMs' | 'maxRetryDelayMs'>> {
  maxQueueLength?: Limit;
  maxConcurrency?: Limit;
  maxAttempts?: Limit;
  rateLimit?: Limit;
  webhook?: string;
  webhookTimeoutMs?: number;
  pause?: boolean;
  resume?: boolean;
}

const orNull = (limit: Limit | undefined): number | null | undefined => (limit === 'none' ? null : limit);

/** Changes only what a flag names. */
export async function subscribe(client: string, messageType: string, flags: SubscribeFlags): Promise<void> {
  const bus = connect(flags);
  const ref = { client, messageType };
  const current = await unlessNotFound(bus.getSubscription(ref));
  const bound = orNull(flags.maxQueueLength);
  const changes: Partial<SubscriptionSettings> = {
    restrictQueueLength: bound === undefined ? undefined : bound !== null,
    maxQueueLength: bound ?? undefined,
    onOverflow: flags.onOverflow,
    maxConcurrency: orNull(flags.maxConcurrency),
    rateLimit: changedRate(flags, current?.rateLimit),
    leaseMs: flags.leaseMs,
    maxAttempts: orNull(flags.maxAttempts),
    retryDelayMs: flags.retryDelayMs,
    maxRetryDelayMs: flags.maxRetryDelayMs,
    webhook: changedWebhook(flags, current?.webhook),
    paused: flags.resume ? false : flags.pause,
  };
  const subscription = await (current
    ? bus.patchSubscription(ref, changes)
    : bus.putSubscription(ref, changes));
  printSubscription(flags, subscription);
  if (subscription.webhook?.secret) note("Keep the webhook's secret: it is not shown again.");
}

function changedRate(
  { rateLimit, intervalMs, algorithm, burst }: SubscribeFlags,
  current: RateLimitSetting | null | undefined,
): RateLimitSetting | null | undefined {
  if (rateLimit === 'none') return null;
  if ((rateLimit ?? intervalMs ?? algorithm ?? burst) === undefined) return undefined;
  const limit = rateLimit ?? current?.limit;
  if (limit === undefined) throw new InputError('--interval-ms, --algorithm and --burst need a --rate-limit');
  const chosen = algorithm ?? current?.algorithm;
  return {
    limit,
    intervalMs: intervalMs ?? current?.intervalMs,
    algorithm: chosen,
    burst: burst ?? (chosen === 'token-bucket' ? current?.burst : undefined),
  };
}

function changedWebhook(
  { webhook, webhookTimeoutMs }: SubscribeFlags,
  current: SubscriptionSettings['webhook'] | undefined,
): SubscriptionSettings['webhook'] | undefined {
  if (webhook === 'none') return null;
  if ((webhook ?? webhookTimeoutMs) === undefined) return undefined;
  const url = webhook ?? current?.url;
  if (url === undefined) throw new InputError('--webhook-timeout-ms needs a --webhook');
  return { url, timeoutMs: webhookTimeoutMs ?? current?.timeoutMs };
}
