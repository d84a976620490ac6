import { fieldsOf, input, output } from '../../input/declaration.js';
import { choice, count, type Kind, noted, optional, text, uuid } from '../../input/kinds.js';
import { PurgeRequest, ReplayResult } from '../../protocol/declarations/backlog.js';
import {
  ClientPatch,
  ClientPut,
  ClientView,
  Identity,
  KeyOptions,
  KeyView,
  NewKey,
} from '../../protocol/declarations/clients.js';
import { GroupChange, GroupOptions, GroupView } from '../../protocol/declarations/groups.js';
import { BatchResult, PublishOptions, PublishResult } from '../../protocol/declarations/publishing.js';
import { PullOptions, SettleResult } from '../../protocol/declarations/receiving.js';
import * as statistics from '../../protocol/declarations/statistics.js';
import {
  SubscriptionPatch,
  SubscriptionPut,
  SubscriptionView,
} from '../../protocol/declarations/subscriptions.js';
import { RotateOptions, RotateResult } from '../../protocol/declarations/webhooks.js';
import { LIMITS } from '../../protocol/limits.js';
import type { ProblemCode } from '../../protocol/problems.js';
import { DEFAULT_SETTINGS } from '../../protocol/settings.js';
import * as bodies from './bodies.js';
import { answer, page } from './bodies.js';
import type { Parameters } from './parameters.js';

/** What a controller does not say of a route. Its method, path, status, access and options are read from there. */
export interface Operation {
  summary: string;
  description?: string;
  /** JSON, or any bytes. */
  body?: Kind | 'bytes';
  optionalBody?: boolean;
  /** The body that /docs offers. It must work as it stands. Default `{}`. */
  example?: object;
  answer?: Kind;
  /** What it answers with 200, where its usual status is another. */
  otherAnswer?: { when: string; kind: Kind };
  /** Default `application/json`. */
  answerType?: string;
  /** Beyond those that follow from the route's access and from its having a body. */
  problems?: ProblemCode[];
  headers?: Parameters;
  parameters?: Parameters;
}

const { idempotencyKey, traceparent } = fieldsOf(PublishOptions);
const headersOfBoth = {
  traceparent,
  'Weir-Forget-Keys': optional(noted(text, "As a batch's `forgetKeys`, with commas between.")),
};
const refusals: ProblemCode[] = ['no_subscribers', 'idempotency_conflict', 'queue_overflow'];
const onExisting: Pick<Operation, 'problems'> = { problems: ['not_found'] };
const deletion: Pick<Operation, 'problems'> = { problems: ['not_found', 'conflict'] };
const receipts = ['1.1000000000000001'];
const settlement = {
  body: bodies.receiptsRequest,
  example: { receipts },
  answer: output(SettleResult),
  ...onExisting,
};
const health = answer('Health', { status: choice(['ok']) });
const group = output(GroupView, 'Group');
const client = output(ClientView, 'Client');
const subscription = output(SubscriptionView, 'Subscription');
// Generated clients would send a schema's `default`, and a PATCH would then reset what it should keep.
const subscriptionSettings = noted(
  input(SubscriptionPut, { name: 'SubscriptionSettings', partial: true }),
  `The defaults: \`${JSON.stringify(DEFAULT_SETTINGS, null, 1)}\``,
);

/** By tag, then by the handler's name, which is the operation's id: renaming one breaks generated clients. */
export const OPERATIONS: Record<string, Record<string, Operation>> = {
  Publishing: {
    publish: {
      summary: 'Publish a message',
      description: `The body is the message: up to ${LIMITS.messageBytes} bytes of any Content-Type, delivered as they are. The answer comes once it is committed for every subscription of its type.`,
      headers: { 'Idempotency-Key': idempotencyKey, ...headersOfBoth },
      body: 'bytes',
      example: { order: 1 },
      answer: output(PublishResult),
      problems: refusals,
    },
    publishBatch: {
      summary: 'Publish several messages: all or none, or each by itself',
      description: `Their bodies may have ${LIMITS.batchBytes} bytes together.`,
      headers: headersOfBoth,
      body: bodies.batch,
      example: { messages: [{ body: 'hello', contentType: 'text/plain' }] },
      answer: output(BatchResult),
      otherAnswer: { when: 'With `each`: an id or a problem for every message.', kind: bodies.eachResult },
      problems: [...refusals, 'never_fits'],
    },
  },
  Receiving: {
    pull: {
      summary: 'Lease messages',
      body: input(PullOptions, { name: 'PullRequest' }),
      example: { max: 10, leaseMs: 300_000 },
      answer: bodies.pullResult,
      ...onExisting,
    },
    ack: { summary: 'Acknowledge messages, which deletes them', ...settlement },
    nack: {
      summary: 'Report a failed attempt',
      ...settlement,
      body: bodies.nackRequest,
      example: { receipts, reason: 'No such customer' },
    },
    release: {
      summary: 'Hand messages back unstarted, spending no attempt',
      ...settlement,
      body: bodies.releaseRequest,
    },
    extend: {
      summary: 'Make leases end later',
      ...settlement,
      body: bodies.extendRequest,
      example: { receipts, leaseMs: 300_000 },
    },
  },
  Backlog: {
    listMessages: {
      summary: 'Read messages without leasing them',
      answer: page('MessagePage', 'messages', bodies.message),
      ...onExisting,
    },
    getMessage: {
      summary: 'Find a stored, dead or retained message by its id',
      parameters: { id: noted(uuid, "The message's id.") },
      answer: bodies.message,
      ...onExisting,
    },
    listDeadLetters: {
      summary: 'Read dead letters',
      answer: page('DeadLetterPage', 'messages', bodies.deadLetter),
      ...onExisting,
    },
    redrive: {
      summary: 'Deliver dead letters again, from attempt 1',
      body: bodies.redriveRequest,
      example: { all: true },
      answer: answer('RedriveResult', { moved: count }),
      ...onExisting,
    },
    purge: {
      summary: 'Delete messages or dead letters, sparing those in flight',
      body: input(PurgeRequest),
      example: { what: 'dead-letters' },
      answer: answer('PurgeResult', { purged: count }),
      ...onExisting,
    },
    replay: {
      summary: 'Deliver retained messages again',
      description: 'They join the tail in their first order. A full queue or group stops the replay.',
      body: bodies.replayRequest,
      example: { from: '2027-01-01T00:00:00Z', to: '2027-01-01T01:00:00Z' },
      answer: output(ReplayResult),
      problems: ['not_found', 'conflict'],
    },
  },
  Groups: {
    listGroups: {
      summary: 'List the groups that hold messages or have limits of their own, longest first',
      answer: page('GroupPage', 'groups', group),
      ...onExisting,
    },
    putGroup: {
      summary: "Replace one group's own limits",
      parameters: fieldsOf(GroupOptions),
      body: input(GroupChange),
      example: { maxConcurrency: 5 },
      answer: group,
      problems: ['not_found', 'conflict', 'precondition_failed'],
    },
    deleteGroup: {
      summary: "Remove one group's own limits",
      parameters: fieldsOf(GroupOptions),
      problems: ['not_found', 'conflict'],
    },
  },
  Subscriptions: {
    listSubscriptions: {
      summary: 'List subscriptions',
      description: "A client's key sees only its own.",
      answer: page('SubscriptionPage', 'subscriptions', subscription),
    },
    putSubscription: {
      summary: 'Create or replace a subscription',
      description:
        "Omitted settings are reset, except `paused` and the webhook's secret and headers. A new client is made too.",
      body: subscriptionSettings,
      example: { restrictQueueLength: true, maxQueueLength: 1000 },
      answer: subscription,
      problems: ['conflict', 'precondition_failed'],
    },
    patchSubscription: {
      summary: "Change some of a subscription's settings",
      body: input(SubscriptionPatch, { partial: true }),
      example: { restrictQueueLength: true, maxQueueLength: 1000 },
      answer: subscription,
      problems: ['not_found', 'conflict', 'precondition_failed'],
    },
    getSubscription: {
      summary: "Read a subscription's settings and state",
      answer: subscription,
      ...onExisting,
    },
    rotateWebhookSecret: {
      summary: 'Give the webhook a new secret',
      description: 'Both secrets sign until the grace ends.',
      body: input(RotateOptions),
      example: { graceMs: 86_400_000 },
      answer: output(RotateResult),
      problems: ['not_found', 'conflict'],
    },
    deleteSubscription: { summary: 'Delete a subscription', ...deletion },
  },
  Clients: {
    getIdentity: { summary: 'Say whom the key belongs to', answer: output(Identity) },
    listClients: { summary: 'List clients', answer: page('ClientPage', 'clients', client) },
    putClient: {
      summary: 'Create or replace a client',
      body: input(ClientPut, { name: 'ClientSettings', partial: true }),
      example: { canSend: ['OrderCreated'] },
      answer: client,
      problems: ['precondition_failed'],
    },
    patchClient: {
      summary: "Change some of a client's settings",
      body: input(ClientPatch, { partial: true }),
      example: { canSend: ['OrderCreated'] },
      answer: client,
      problems: ['not_found', 'precondition_failed'],
    },
    getClient: { summary: 'Read a client', answer: client, ...onExisting },
    deleteClient: { summary: 'Delete a client, its keys and its subscriptions', ...deletion },
    createKey: {
      summary: 'Make a key',
      body: input(KeyOptions),
      optionalBody: true,
      example: { label: 'production' },
      answer: output(NewKey),
      ...onExisting,
    },
    listKeys: {
      summary: "List a client's keys, oldest first",
      answer: page('KeyPage', 'keys', output(KeyView, 'Key')),
      ...onExisting,
    },
    revokeKey: { summary: 'Revoke a key', ...onExisting },
  },
  Monitoring: {
    getOverview: {
      summary: 'List subscriptions with their rates, worst first',
      answer: output(statistics.Overview),
    },
    getQueueStatistics: {
      summary: "Read a subscription's recent history",
      description: 'By default, of the last five minutes.',
      answer: output(statistics.QueueStatistics),
      ...onExisting,
    },
    getSenderStatistics: {
      summary: 'List senders by volume or by refusals',
      description: 'By default, over the last minute.',
      answer: output(statistics.SenderStatistics),
    },
    getMetrics: { summary: 'Read Prometheus metrics', answer: text, answerType: 'text/plain' },
    live: { summary: 'The process is running', answer: health },
    ready: { summary: 'The database answers', answer: health, problems: ['unavailable'] },
  },
};
