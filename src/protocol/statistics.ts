import type { ProblemCode } from './problems.js';
import type { SubscriptionView } from './settings.js';

/** How far back statistics go. */
export const HISTORY_MS = 3_600_000;

/** Stands for senders and types that are not counted by name. No client or type can be called this. */
export const UNNAMED = '*';

export const COUNTERS = ['accepted', 'rejected', 'dropped', 'delivered', 'acknowledged', 'failed'] as const;
export type Counter = (typeof COUNTERS)[number];

/** Messages a second. */
export type Rates = Record<Counter, number>;

/** Worst first. A queue is in the first that applies. */
export const CONDITIONS = ['full', 'filling', 'stalled', 'failing', 'behind', 'dead-letters', 'ok'] as const;
export type Condition = (typeof CONDITIONS)[number];

export interface QueueSummary extends SubscriptionView {
  condition: Condition;
  /** A message could be delivered now, limits aside. */
  ready: boolean;
  /** Over the last 10 to 15 seconds. */
  rates: Rates;
  /** The queue's length at even steps over the last five minutes. */
  trend: number[];
  /** Who offered the most messages of this type in the last minute. */
  topSender: SenderFigures | null;
}

export interface OverviewOptions {
  /** Part of `client/messageType`, in either case. */
  search?: string;
  /** Default 50. */
  limit?: number;
  offset?: number;
}

export interface Overview {
  /** Of all subscriptions, whatever the search. */
  totals: {
    subscriptions: number;
    conditions: Record<Condition, number>;
    queueLength: number;
    inFlight: number;
    deadLetters: number;
    rates: Rates;
  };
  /** How many subscriptions the search matches. */
  matching: number;
  /** Worst first. */
  subscriptions: QueueSummary[];
}

export interface HistoryOptions {
  /** Default five minutes; at most an hour. */
  windowMs?: number;
}

/** Arrays of one length, oldest first. */
export interface History {
  stepMs: number;
  /** Milliseconds since 1970, by the database's clock. */
  at: number[];
  queueLength: number[];
  inFlight: number[];
  deadLetters: number[];
  oldestAgeMs: (number | null)[];
  /** Messages a second, in the step that ended at `at`. */
  rates: Record<Counter, number[]>;
}

export interface QueueStatistics {
  subscription: QueueSummary;
  history: History;
}

export interface SenderOptions {
  /** Default one minute; at most an hour. */
  windowMs?: number;
  messageType?: string;
  /** `volume`, the default, is accepted and refused together. */
  sort?: 'volume' | 'refusals';
  /** Default 50. */
  limit?: number;
}

/** Counts of messages. */
export interface SenderFigures {
  sender: string;
  messageType: string;
  accepted: number;
  refused: number;
  refusedBy: Partial<Record<ProblemCode, number>>;
}

export interface SenderStatistics {
  senders: SenderFigures[];
}
