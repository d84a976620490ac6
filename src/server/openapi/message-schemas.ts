import { LIMITS } from '../../protocol/limits.js';
import type {
  BatchResult,
  DeadLetterInfo,
  JsonBody,
  MessageInfo,
  NackOptions,
  PublishOptions,
  PublishResult,
  PullOptions,
  PullResult,
  PurgeRequest,
  SettleResult,
} from '../../protocol/messages.js';
import {
  choice,
  count,
  dictionary,
  type Fields,
  input,
  integer,
  list,
  named,
  noted,
  object,
  optional,
  text,
} from './schema.js';
import { moment, name, uuid } from './setting-schemas.js';

const upToABatch = { maxItems: LIMITS.batchMessages };
const tags = dictionary(text(), `At most ${LIMITS.tags}, of ${LIMITS.tagBytes} bytes together.`);
const leaseMs = optional(integer(1, LIMITS.leaseMs, "Default: the subscription's."));
const dropped = optional(list(name, 'Clients that missed it because their queue is full and set to drop.'));
const ids = list(uuid, upToABatch);
const receipts = list(text(), upToABatch);

export const priority = integer(0, LIMITS.priority, 'Higher first. Default 0.');
export const delayMs = integer(0, LIMITS.delayMs, 'It is not delivered earlier.');
export const idempotencyKey = text({
  description: "For 24 hours, the same sender's repeat gets the first `id` and stores nothing.",
  minLength: 1,
  maxLength: LIMITS.idempotencyKeyLength,
});

const bodyFields: Fields<JsonBody> = {
  body: optional(text('The message, if its bytes are UTF-8.')),
  bodyBase64: optional(text('The message in base64, in place of `body`.')),
};

const batchMessage = input<JsonBody & PublishOptions>({
  ...bodyFields,
  contentType: optional(text({ minLength: 1, maxLength: LIMITS.contentTypeLength })),
  priority: optional(priority),
  delayMs: optional(delayMs),
  tags: optional(tags),
  idempotencyKey: optional(idempotencyKey),
});

export const batch = named(
  'Batch',
  noted(input({ messages: list(named('BatchMessage', batchMessage), { minItems: 1, ...upToABatch }) }), {
    examples: [{ messages: [{ body: 'hello' }] }],
  }),
);
export const publishResult = named('PublishResult', object<PublishResult>({ id: uuid, dropped }));
export const batchResult = named('BatchResult', object<BatchResult>({ ids, dropped }));

const messageFields: Fields<MessageInfo & JsonBody> = {
  id: uuid,
  messageType: name,
  sender: name,
  contentType: text(),
  ...bodyFields,
  tags,
  priority,
  publishedAt: moment,
};

export const message = named('Message', object(messageFields));
export const deadLetter = named(
  'DeadLetter',
  object<MessageInfo & JsonBody & DeadLetterInfo>({
    ...messageFields,
    reason: text(),
    attempts: count(),
    diedAt: moment,
  }),
);

const leasedMessage = object<PullResult['messages'][number]>({
  ...messageFields,
  receipt: text('Names this lease in an ack, nack, release or extend.'),
  attempt: integer(1, undefined, '1 on the first delivery.'),
});

export const pullRequest = named(
  'PullRequest',
  input<PullOptions>({
    max: optional(integer(1, LIMITS.batchMessages, 'Default 1.')),
    waitMs: optional(integer(0, LIMITS.waitMs, 'How long to wait for a first message. Default 0.')),
    leaseMs,
  }),
);
export const pullResult = named(
  'PullResult',
  object<PullResult>({
    messages: list(named('LeasedMessage', leasedMessage)),
    leaseMs: optional(count('How long the leases last. Present when there are messages.')),
  }),
);

export const receiptsRequest = named('Receipts', input({ receipts }));
export const extendRequest = named('ExtendRequest', input({ receipts, leaseMs }));
export const nackRequest = named(
  'NackRequest',
  input<NackOptions & { receipts: string[] }>({
    receipts,
    delayMs: optional(noted(delayMs, "Default: the subscription's backoff.")),
    reason: optional(text(`Cut to ${LIMITS.reasonLength} characters.`)),
  }),
);
export const settleResult = named(
  'SettleResult',
  object<SettleResult>({
    settled: count(),
    stale: list(text(), 'Receipts that no longer hold their message.'),
  }),
);

export const redriveRequest = named('RedriveRequest', {
  json: { oneOf: [input({ all: { json: { type: 'boolean', const: true } } }).json, input({ ids }).json] },
});
export const purgeRequest = named(
  'PurgeRequest',
  input<PurgeRequest>({
    what: choice(['messages', 'dead-letters']),
    ids: optional(noted(ids, 'Default: all of them.')),
  }),
);
