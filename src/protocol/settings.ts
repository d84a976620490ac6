export interface RateLimitSetting {
  limit: number;
  /** Default 1000. */
  intervalMs?: number;
  /** Default `fixed-window`. */
  algorithm?: 'fixed-window' | 'uniform' | 'token-bucket';
  burst?: number;
}

export interface SenderRateLimitSetting extends RateLimitSetting {
  maxWaitMs?: number;
}

export interface ClientSettings {
  /** Message types, or `["*"]`. */
  canSend: string[];
  rateLimit: SenderRateLimitSetting | null;
}

export interface ClientView extends ClientSettings {
  name: string;
  createdAt: string;
}

export interface KeyView {
  id: string;
  createdAt: string;
}

export interface NewKey {
  id: string;
  key: string;
}

export interface WebhookSetting {
  url: string;
  /** Shown only in the answer to the request that made it. */
  secret?: string;
  timeoutMs?: number;
}

export interface SubscriptionSettings {
  restrictQueueLength: boolean;
  maxQueueLength: number;
  onOverflow: 'reject' | 'drop';
  maxConcurrency: number | null;
  rateLimit: RateLimitSetting | null;
  leaseMs: number;
  maxAttempts: number | null;
  retryDelayMs: number;
  maxRetryDelayMs: number;
  webhook: WebhookSetting | null;
  paused: boolean;
}

export const DEFAULT_SETTINGS = {
  restrictQueueLength: false,
  maxQueueLength: 1000,
  onOverflow: 'reject',
  maxConcurrency: null,
  rateLimit: null,
  leaseMs: 30_000,
  maxAttempts: null,
  retryDelayMs: 1000,
  maxRetryDelayMs: 600_000,
  webhook: null,
  paused: false,
} satisfies SubscriptionSettings;

/** What a `maxConcurrency` of null means while there is a webhook. */
export const WEBHOOK_CONCURRENCY = 10;

export interface SubscriptionRef {
  client: string;
  messageType: string;
}

export type BlockedBy = 'paused' | 'rate' | 'concurrency' | 'backoff';

export interface SubscriptionView extends SubscriptionRef, SubscriptionSettings {
  /** All that is stored: waiting, delayed, in flight and dead. */
  queueLength: number;
  inFlight: number;
  deadLetters: number;
  /** Of the oldest message that is not a dead letter. */
  oldestAgeMs: number | null;
  blockedBy: BlockedBy | null;
  lastError: string | null;
  /** This and those below count messages since the subscription was made, over all instances. */
  accepted: number;
  rejected: number;
  dropped: number;
  /** Deliveries begun, retries included. */
  delivered: number;
  acknowledged: number;
  /** Attempts that failed or whose lease expired. */
  failed: number;
}
