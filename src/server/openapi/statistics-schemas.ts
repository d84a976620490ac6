import { LIMITS } from '../../protocol/limits.js';
import {
  CONDITIONS,
  COUNTERS,
  type History,
  HISTORY_MS,
  type Overview,
  type QueueStatistics,
  type QueueSummary,
  type SenderFigures,
  type SenderStatistics,
  UNNAMED,
} from '../../protocol/statistics.js';
import type { Parameters } from './parameters.js';
import {
  choice,
  count,
  decimal,
  dictionary,
  flag,
  integer,
  list,
  named,
  noted,
  nullable,
  object,
  record,
  text,
} from './schema.js';
import { name, subscriptionViewFields } from './setting-schemas.js';

export const parameters: Parameters = {
  search: text('Part of `client/messageType`, in either case.'),
  limit: integer(1, LIMITS.pageSize, 'Most items. Default 50.'),
  offset: count('How many to skip.'),
  windowMs: integer(60_000, HISTORY_MS, 'How far back to look.'),
  messageType: noted(name, 'Only senders of this type.'),
  sort: choice(['volume', 'refusals'], '`volume`, the default, is accepted and refused together.'),
};

const rates = named('Rates', noted(record(COUNTERS, decimal()), 'Messages a second.'));
const nameOrOthers = text(`\`${UNNAMED}\` stands for those that are not counted by name.`);

const senderFigures = named(
  'SenderFigures',
  object<SenderFigures>({
    sender: nameOrOthers,
    messageType: nameOrOthers,
    accepted: count(),
    refused: count(),
    refusedBy: { json: dictionary(count(), "By the problem's code.").json },
  }),
);

const queueSummary = named(
  'QueueSummary',
  object<QueueSummary>({
    ...subscriptionViewFields,
    condition: choice(CONDITIONS, 'The first that applies.'),
    ready: flag('A message could be delivered now, limits aside.'),
    rates,
    trend: list(count(), "The queue's length at even steps over the last five minutes."),
    topSender: nullable(senderFigures, 'Who offered the most messages of this type in the last minute.'),
  }),
);

const history = object<History>({
  stepMs: count(),
  at: list(count(), 'Milliseconds since 1970, oldest first. The other arrays have the same length.'),
  queueLength: list(count()),
  inFlight: list(count()),
  deadLetters: list(count()),
  oldestAgeMs: list(nullable(count())),
  rates: record(COUNTERS, list(decimal())),
});

const totals = object<Overview['totals']>({
  subscriptions: count(),
  conditions: record(CONDITIONS, count()),
  queueLength: count(),
  inFlight: count(),
  deadLetters: count(),
  rates,
});

export const overview = named(
  'Overview',
  object<Overview>({
    totals: noted(totals, 'Of all subscriptions, whatever the search.'),
    matching: count('How many subscriptions the search matches.'),
    subscriptions: list(queueSummary),
  }),
);
export const queue = named(
  'QueueStatistics',
  object<QueueStatistics>({ subscription: queueSummary, history: named('History', history) }),
);
export const senders = named('SenderStatistics', object<SenderStatistics>({ senders: list(senderFigures) }));
