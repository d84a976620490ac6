import { Field, fieldsOf, input } from '../../input/declaration.js';
import { asRead, ifAbsent } from '../../input/preconditions.js';
import { choice, count, flag, name, nullable, optional, text, whole } from '../../input/kinds.js';
import { LIMITS } from '../limits.js';
import { PageOptions } from './backlog.js';
import { blockedBy, type BlockedBy, GroupSettings } from './groups.js';
import { deliveryRate, type RateLimitSetting } from './rate-limits.js';
import { filter, type Filter, selector, type Selector } from './selectors.js';
import { WebhookSetting } from './webhooks.js';

export class SubscriptionSettings {
  @Field(flag, 'Turns the queue bound on.')
  restrictQueueLength!: boolean;

  @Field(whole(1), 'Counts waiting, delayed, in-flight and dead messages.')
  maxQueueLength!: number;

  @Field(choice(['reject', 'drop']), '`reject` fails the publish; with `drop` only this queue misses it.')
  onOverflow!: 'reject' | 'drop';

  @Field(nullable(whole(1)), 'Most messages in flight at once. With a webhook, null becomes 10.')
  maxConcurrency!: number | null;

  @Field(deliveryRate, 'Deliveries, retries included.')
  rateLimit!: RateLimitSetting | null;

  @Field(whole(1, LIMITS.leaseMs), 'How long a receiver has before the message is delivered again.')
  leaseMs!: number;

  @Field(nullable(whole(1)), 'Past it a message is a dead letter. Null: no end.')
  maxAttempts!: number | null;

  @Field(whole(0), 'After the first failed attempt; it doubles, with jitter.')
  retryDelayMs!: number;

  @Field(whole(0), 'The longest wait before a retry.')
  maxRetryDelayMs!: number;

  @Field(nullable(input(WebhookSetting, { name: 'Webhook' })))
  webhook!: WebhookSetting | null;

  @Field(flag, 'Stops delivery, not intake.')
  paused!: boolean;

  @Field(nullable(selector), 'Messages with the same value are delivered one at a time, in order.')
  orderBy!: Selector | null;

  @Field(flag, 'Needs `orderBy`. A new message replaces those of its value that wait.')
  keepLatest!: boolean;

  @Field(nullable(input(GroupSettings)), 'Groups take turns, and the limits here apply to each of them.')
  groups!: GroupSettings | null;

  @Field(nullable(filter), 'It gets a message only if each selector has one of its values.')
  filter!: Filter | null;

  @Field(nullable(whole(1, LIMITS.delayMs)), 'A message this old that has spent no attempt is removed.')
  maxAgeMs!: number | null;

  @Field(whole(0, LIMITS.delayMs), 'How long acknowledged messages are kept for lookup and replay.')
  retainMs!: number;
}

export class SubscriptionPut extends SubscriptionSettings {
  @Field(ifAbsent) ifAbsent?: boolean;
}

export class SubscriptionPatch extends SubscriptionSettings {
  @Field(asRead<Partial<SubscriptionSettings>>(Object.keys(fieldsOf(SubscriptionSettings))))
  ifUnchanged?: Partial<SubscriptionSettings>;
}

export class SubscriptionView extends SubscriptionSettings {
  @Field(name) client!: string;
  @Field(name) messageType!: string;
  @Field(flag, "`maxConcurrency` shows a webhook's 10, and is itself null.")
  maxConcurrencyIsDefault!: boolean;
  @Field(count, 'All that is stored: waiting, delayed, in flight and dead.') queueLength!: number;
  @Field(count) inFlight!: number;
  @Field(count) deadLetters!: number;
  @Field(nullable(count), 'Of the oldest message that is not a dead letter.') oldestAgeMs!: number | null;
  @Field(blockedBy, 'What holds delivery back.') blockedBy!: BlockedBy | null;
  @Field(nullable(text), 'Why the latest failed attempt failed.') lastError!: string | null;
  @Field(count, 'Values of `orderBy` that a dead letter holds back.') heldKeys!: number;
  @Field(count, 'Groups whose messages wait for a limit, a hold or a pause of that group.')
  heldGroups!: number;
  @Field(count, 'This and the counts below are since the subscription was made.') accepted!: number;
  @Field(count) rejected!: number;
  @Field(count) dropped!: number;
  @Field(count, 'Deliveries begun, retries included.') delivered!: number;
  @Field(count) acknowledged!: number;
  @Field(count, 'Attempts that failed or whose lease expired.') failed!: number;
  @Field(count, 'Messages that `keepLatest` removed.') replaced!: number;
  @Field(count, 'Messages that `maxAgeMs` removed.') agedOut!: number;
}

export class SubscriptionListOptions extends PageOptions {
  @Field(optional(name), "Only this client's.") client?: string;
}

export class DeleteOptions {
  @Field(optional(flag), 'Deletes stored messages too. Without it, they are a conflict.') force?: boolean;
}
