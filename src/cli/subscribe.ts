import { type Command, Option } from 'commander';
import { LIMITS } from '../protocol/limits.js';
import type { Filter, SubscriptionSettings } from '../protocol/settings.js';
import { ifStill, readThenWrite } from '../sdk/read-then-write.js';
import { type CommonFlags, connect, unlessNotFound } from './connection.js';
import { InputError } from './failure.js';
import { addLimitFlags, changedLimits, type Limit, type LimitFlags, orNull } from './limit-flags.js';
import { addFilterValue, addHeader, limitOrNone, wholeNumber, wholeNumberOrNone } from './option-values.js';
import { note, print } from './output.js';
import { printSubscription } from './status.js';

type Unchanged = 'onOverflow' | 'leaseMs' | 'retryDelayMs' | 'maxRetryDelayMs' | 'keepLatest';
type GroupLimitFlags = { [Name in keyof LimitFlags as `group${Capitalize<Name>}`]: LimitFlags[Name] };

export interface SubscribeFlags
  extends CommonFlags, LimitFlags, GroupLimitFlags, Partial<Pick<SubscriptionSettings, Unchanged>> {
  maxAttempts?: Limit;
  maxAgeMs?: Limit;
  retainMs?: Limit;
  orderBy?: string;
  groupBy?: string;
  filter?: Filter | 'none';
  webhook?: string;
  webhookTimeoutMs?: number;
  webhookSecret?: string;
  webhookHeader?: Record<string, string>;
  pause?: boolean;
  resume?: boolean;
}

export function addSubscribeFlags(command: Command): Command {
  addLimitFlags(command)
    .addOption(
      new Option('--on-overflow <what>', 'fail the publish, or miss the message').choices(['reject', 'drop']),
    )
    .addOption(new Option('--pause', 'stop delivery, but not intake').conflicts('resume'))
    .option('--resume', 'deliver again')
    .optionsGroup('Attempts and age:')
    .option('--lease-ms <ms>', 'how long a receiver has for a message', wholeNumber(1, LIMITS.leaseMs))
    .option('--max-attempts <n|none>', 'past it, a message is a dead letter', limitOrNone)
    .option('--retry-delay-ms <ms>', 'after the first failed attempt; it doubles', wholeNumber(0))
    .option('--max-retry-delay-ms <ms>', 'where the doubling stops', wholeNumber(0))
    .option(
      '--max-age-ms <ms|none>',
      'remove an untried message at this age',
      wholeNumberOrNone(1, LIMITS.delayMs),
    )
    .option(
      '--retain-ms <ms|none>',
      'keep acknowledged messages this long',
      wholeNumberOrNone(0, LIMITS.delayMs),
    )
    .optionsGroup('Order and filter (a selector is sender or tag.NAME):')
    .option('--order-by <selector|none>', 'deliver messages with the same value one at a time')
    .option('--keep-latest', 'a new message replaces the waiting ones of its value')
    .option('--no-keep-latest', 'keep them all')
    .option('--filter <selector=value|none>', 'take only such messages; may be repeated', addFilterValue)
    .optionsGroup('Groups (the limits apply to each group):')
    .option('--group-by <selector|none>', 'let the values of this selector take turns');
  return addLimitFlags(command, '--group-')
    .optionsGroup('Webhook:')
    .option('--webhook <url|none>', 'deliver by POST to this URL')
    .option('--webhook-timeout-ms <ms>', 'how long the webhook has to answer', wholeNumber(1))
    .option('--webhook-secret <secret>', 'sign with this; default: a new one')
    .option('--webhook-header <name:value|none>', 'send it with each request; may be repeated', addHeader);
}

/** Changes only what a flag names. */
export async function subscribe(client: string, messageType: string, flags: SubscribeFlags): Promise<void> {
  const bus = connect(flags);
  const ref = { client, messageType };
  const subscription = await readThenWrite(
    () => unlessNotFound(bus.getSubscription(ref)),
    (current) =>
      current
        ? bus.patchSubscription(ref, ifStill(current, changesIn(flags, current)))
        : bus.putSubscription(ref, { ...changesIn(flags), ifAbsent: true }),
  );
  printSubscription(flags, subscription);
  if (subscription.webhook?.secret) note("Keep the webhook's secret: it is not shown again.");
}

function changesIn(flags: SubscribeFlags, current?: SubscriptionSettings): Partial<SubscriptionSettings> {
  const { maxQueueLength: bound, ...limits } = changedLimits(flags, current?.rateLimit);
  return {
    ...limits,
    restrictQueueLength: bound === undefined ? undefined : bound !== null,
    maxQueueLength: bound ?? undefined,
    onOverflow: flags.onOverflow,
    leaseMs: flags.leaseMs,
    maxAttempts: orNull(flags.maxAttempts),
    retryDelayMs: flags.retryDelayMs,
    maxRetryDelayMs: flags.maxRetryDelayMs,
    maxAgeMs: orNull(flags.maxAgeMs),
    retainMs: flags.retainMs === 'none' ? 0 : flags.retainMs,
    orderBy: orNull(flags.orderBy),
    keepLatest: flags.keepLatest ?? (flags.orderBy === 'none' ? false : undefined),
    groups: changedGroups(flags, current?.groups),
    filter: orNull(flags.filter),
    webhook: changedWebhook(flags, current?.webhook),
    paused: flags.resume ? false : flags.pause,
  };
}

export async function rotateSecret(
  client: string,
  messageType: string,
  flags: CommonFlags & { graceMs?: number },
): Promise<void> {
  const result = await connect(flags).rotateWebhookSecret(
    { client, messageType },
    { graceMs: flags.graceMs },
  );
  print(flags, result, result.secret);
  if (!flags.json) note('Give this secret to the endpoint: it is not shown again.');
}

function changedGroups(
  flags: SubscribeFlags,
  current: SubscriptionSettings['groups'] | undefined,
): SubscriptionSettings['groups'] | undefined {
  if (flags.groupBy === 'none') return null;
  const limitFlags = {
    maxQueueLength: flags.groupMaxQueueLength,
    maxConcurrency: flags.groupMaxConcurrency,
    rateLimit: flags.groupRateLimit,
    intervalMs: flags.groupIntervalMs,
    algorithm: flags.groupAlgorithm,
    burst: flags.groupBurst,
  };
  const limits = changedLimits(limitFlags, current?.rateLimit, '--group-');
  if (flags.groupBy === undefined && Object.keys(limits).length === 0) return undefined;
  const by = flags.groupBy ?? current?.by;
  if (by === undefined) throw new InputError('The limits of groups need a --group-by');
  return { ...current, ...limits, by };
}

function changedWebhook(
  { webhook, webhookTimeoutMs, webhookSecret, webhookHeader }: SubscribeFlags,
  current: SubscriptionSettings['webhook'] | undefined,
): SubscriptionSettings['webhook'] | undefined {
  if (webhook === 'none') return null;
  if ((webhook ?? webhookTimeoutMs ?? webhookSecret ?? webhookHeader) === undefined) return undefined;
  const url = webhook ?? current?.url;
  if (url === undefined)
    throw new InputError('--webhook-timeout-ms, --webhook-secret and --webhook-header need a --webhook');
  return {
    url,
    timeoutMs: webhookTimeoutMs ?? current?.timeoutMs,
    secret: webhookSecret,
    headers: webhookHeader,
  };
}
