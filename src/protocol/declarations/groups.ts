import { Field, input } from '../../input/declaration.js';
import { asRead } from '../../input/preconditions.js';
import { choice, count, flag, nullable, optional, refined, text, whole } from '../../input/kinds.js';
import { deliveryRate, type RateLimitSetting } from './rate-limits.js';
import { checkValue, selector, type Selector } from './selectors.js';

const BLOCKERS = ['paused', 'rate', 'concurrency', 'backoff', 'order', 'groups'] as const;
export type BlockedBy = (typeof BLOCKERS)[number];
export const blockedBy = nullable(choice(BLOCKERS));

class LimitsOfEachGroup {
  @Field(optional(nullable(whole(1))), "Most of a group's messages in flight at once.")
  maxConcurrency?: number | null;

  @Field(optional(deliveryRate), "A group's deliveries, retries included.")
  rateLimit?: RateLimitSetting | null;

  @Field(optional(nullable(whole(1))), 'A group at this length overflows alone, as `onOverflow` says.')
  maxQueueLength?: number | null;
}

export class GroupSettings extends LimitsOfEachGroup {
  @Field(selector, 'What names a message\'s group. A message without the tag is in the group `""`.')
  by!: Selector;
}

/** One group's own limits. An omitted one is inherited from the subscription's `groups`; null is no limit. */
export class GroupLimits extends LimitsOfEachGroup {
  @Field(optional(flag), "Stops this group's delivery, not its intake.")
  paused?: boolean;
}

export class GroupChange extends GroupLimits {
  @Field(asRead<{ limits?: GroupLimits | null }>(['limits']))
  ifUnchanged?: { limits?: GroupLimits | null };
}

export class GroupOptions {
  @Field(refined(text, checkValue), {
    description: "The group's name, which may be empty.",
    examples: ['acme'],
  })
  name!: string;
}

export class GroupView {
  @Field(text) name!: string;
  @Field(count) queueLength!: number;
  @Field(count) inFlight!: number;
  @Field(blockedBy, "What holds this group's delivery back.") blockedBy!: BlockedBy | null;
  @Field(nullable(input(GroupLimits)), 'Its own limits, if it has any.') limits!: GroupLimits | null;
}
