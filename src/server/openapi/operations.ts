import { LIMITS } from '../../protocol/limits.js';
import type { ProblemCode } from '../../protocol/problems.js';
import * as messages from './message-schemas.js';
import type { Parameters } from './parameters.js';
import { type AnySchema, choice, count, named, object, page, text } from './schema.js';
import * as settings from './setting-schemas.js';
import * as statistics from './statistics-schemas.js';

/** What a controller does not say of a route. Its method, path, status, access and options are read from there. */
export interface Operation {
  summary: string;
  description?: string;
  /** JSON, or any bytes. */
  body?: AnySchema | 'bytes';
  answer?: AnySchema;
  /** Default `application/json`. */
  answerType?: string;
  /** Beyond those that follow from the route's access and from its having a body. */
  problems?: ProblemCode[];
  headers?: Parameters;
  parameters?: Parameters;
}

const refusals: ProblemCode[] = ['no_subscribers', 'idempotency_conflict', 'queue_overflow'];
const onExisting: Pick<Operation, 'problems'> = { problems: ['not_found'] };
const deletion: Pick<Operation, 'problems'> = { problems: ['not_found', 'conflict'] };
const settlement = { body: messages.receiptsRequest, answer: messages.settleResult, ...onExisting };
const health = named('Health', object({ status: choice(['ok']) }));

/** Handlers that serve pages and their files, which are no part of the API. */
export const PAGE_HANDLERS: string[] = ['page', 'script', 'styles', 'icon'];

/** By tag, then by the handler's name, which is the operation's id: renaming one breaks generated clients. */
export const OPERATIONS: Record<string, Record<string, Operation>> = {
  Publishing: {
    publish: {
      summary: 'Publish a message',
      description: `The body is the message: up to ${LIMITS.messageBytes} bytes of any Content-Type, delivered as they are. The answer comes once it is committed for every subscription of its type.`,
      headers: { 'Idempotency-Key': messages.idempotencyKey },
      body: 'bytes',
      answer: messages.publishResult,
      problems: refusals,
    },
    publishBatch: {
      summary: 'Publish several messages, all or none',
      description: `Their bodies may have ${LIMITS.batchBytes} bytes together.`,
      body: messages.batch,
      answer: messages.batchResult,
      problems: [...refusals, 'never_fits'],
    },
  },
  Receiving: {
    pull: {
      summary: 'Lease messages',
      body: messages.pullRequest,
      answer: messages.pullResult,
      ...onExisting,
    },
    ack: { summary: 'Acknowledge messages, which deletes them', ...settlement },
    nack: { summary: 'Report a failed attempt', ...settlement, body: messages.nackRequest },
    release: { summary: 'Hand messages back unstarted, spending no attempt', ...settlement },
    extend: { summary: 'Make leases end later', ...settlement, body: messages.extendRequest },
  },
  Backlog: {
    listMessages: {
      summary: 'Read messages without leasing them',
      answer: page('MessagePage', 'messages', messages.message),
      ...onExisting,
    },
    listDeadLetters: {
      summary: 'Read dead letters',
      answer: page('DeadLetterPage', 'messages', messages.deadLetter),
      ...onExisting,
    },
    redrive: {
      summary: 'Deliver dead letters again, from attempt 1',
      body: messages.redriveRequest,
      answer: named('RedriveResult', object({ moved: count() })),
      ...onExisting,
    },
    purge: {
      summary: 'Delete messages or dead letters, sparing those in flight',
      body: messages.purgeRequest,
      answer: named('PurgeResult', object({ purged: count() })),
      ...onExisting,
    },
  },
  Subscriptions: {
    listSubscriptions: {
      summary: 'List subscriptions',
      description: "A client's key sees only its own.",
      answer: page('SubscriptionPage', 'subscriptions', settings.subscription),
    },
    putSubscription: {
      summary: 'Create or replace a subscription',
      description:
        "Omitted settings are reset, except `paused` and the webhook's secret. A new client is made too.",
      body: settings.subscriptionSettings,
      answer: settings.subscription,
    },
    patchSubscription: {
      summary: "Change some of a subscription's settings",
      body: settings.subscriptionSettings,
      answer: settings.subscription,
      ...onExisting,
    },
    getSubscription: {
      summary: "Read a subscription's settings and state",
      answer: settings.subscription,
      ...onExisting,
    },
    deleteSubscription: { summary: 'Delete a subscription', ...deletion },
  },
  Clients: {
    listClients: { summary: 'List clients', answer: page('ClientPage', 'clients', settings.client) },
    putClient: {
      summary: 'Create or replace a client',
      body: settings.clientSettings,
      answer: settings.client,
    },
    patchClient: {
      summary: "Change some of a client's settings",
      body: settings.clientSettings,
      answer: settings.client,
      ...onExisting,
    },
    getClient: { summary: 'Read a client', answer: settings.client, ...onExisting },
    deleteClient: { summary: 'Delete a client, its keys and its subscriptions', ...deletion },
    createKey: { summary: 'Make a key', answer: settings.newKey, ...onExisting },
    listKeys: {
      summary: "List a client's keys",
      answer: page('KeyPage', 'keys', settings.key),
      ...onExisting,
    },
    revokeKey: { summary: 'Revoke a key', ...onExisting },
  },
  Monitoring: {
    getOverview: {
      summary: 'List subscriptions with their rates, worst first',
      parameters: statistics.parameters,
      answer: statistics.overview,
    },
    getQueueStatistics: {
      summary: "Read a subscription's recent history",
      description: 'By default, of the last five minutes.',
      parameters: statistics.parameters,
      answer: statistics.queue,
      ...onExisting,
    },
    getSenderStatistics: {
      summary: 'List senders by volume or by refusals',
      description: 'By default, over the last minute.',
      parameters: statistics.parameters,
      answer: statistics.senders,
    },
    getMetrics: { summary: 'Read Prometheus metrics', answer: text(), answerType: 'text/plain' },
    live: { summary: 'The process is running', answer: health },
    ready: { summary: 'The database answers', answer: health, problems: ['unavailable'] },
  },
};
