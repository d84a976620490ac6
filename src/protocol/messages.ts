export type Tags = Record<string, string>;

export interface PublishOptions {
  /** Default `application/octet-stream`. */
  contentType?: string;
  /** 0 to 9, higher first. */
  priority?: number;
  delayMs?: number;
  tags?: Tags;
  idempotencyKey?: string;
}

/** Bytes in JSON: `body` if they are UTF-8, otherwise `bodyBase64`. */
export interface JsonBody {
  body?: string;
  bodyBase64?: string;
}

export interface PublishResult {
  id: string;
  /** Clients that missed the message because their queue is full and set to drop. Absent when there are none. */
  dropped?: string[];
}

export interface BatchResult {
  ids: string[];
  /** Clients that missed the whole batch. */
  dropped?: string[];
}

export interface MessageInfo {
  id: string;
  messageType: string;
  sender: string;
  contentType: string;
  tags: Tags;
  priority: number;
  /** ISO 8601. */
  publishedAt: string;
}

export interface LeaseInfo {
  receipt: string;
  /** 1 on the first delivery. */
  attempt: number;
}

export interface DeadLetterInfo {
  reason: string;
  attempts: number;
  /** ISO 8601. */
  diedAt: string;
}

export interface PullOptions {
  max?: number;
  waitMs?: number;
  leaseMs?: number;
}

export interface PullResult<Body = JsonBody> {
  messages: (MessageInfo & LeaseInfo & Body)[];
  /** How long the leases last. Present when there are messages. */
  leaseMs?: number;
}

export interface SettleResult {
  settled: number;
  /** Receipts that no longer hold their message. */
  stale: string[];
}

export interface NackOptions {
  /** Default: the subscription's backoff. */
  delayMs?: number;
  reason?: string;
}

/** The query of every listing. */
export interface PageOptions {
  /** Default 100. */
  limit?: number;
  /** The `next` of the page before. */
  after?: string;
}

export type Page<Name extends string, Item> = Record<Name, Item[]> & { next: string | null };

export type RedriveRequest = { ids: string[] } | { all: true };

export interface PurgeRequest {
  what: 'messages' | 'dead-letters';
  /** Default: all of them. */
  ids?: string[];
}
