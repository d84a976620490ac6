import { createHmac, createSecretKey, type KeyObject } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { StoredWebhook } from '../../subscriptions/stored-webhook.js';
import type { LeasedMessage } from '../claimer.js';

const SECRET_PREFIX = 'whsec_';
/** Servers refuse long headers. A longer group or order key can still be read from the tags. */
const LONGEST_KEY_HEADER = 1024;

/** A subscription's webhook, with all that its requests share worked out once. */
export class WebhookTarget {
  readonly url: string;
  readonly origin: string;
  readonly path: string;
  readonly timeoutMs: number;

  private readonly key: KeyObject;
  private readonly previousKey: KeyObject | undefined;
  private readonly sharedHeaders: string[];

  constructor(
    private readonly webhook: StoredWebhook,
    messageType: string,
  ) {
    const { origin, pathname, search } = new URL(webhook.url);
    this.url = webhook.url;
    this.origin = origin;
    this.path = pathname + search;
    this.timeoutMs = webhook.timeoutMs;
    this.key = keyOf(webhook.secret);
    this.previousKey = webhook.previousSecret ? keyOf(webhook.previousSecret) : undefined;
    this.sharedHeaders = Object.entries({
      ...webhook.headers,
      'user-agent': 'weir',
      'weir-message-type': encodeURIComponent(messageType),
    }).flat();
  }

  isFor(webhook: StoredWebhook): boolean {
    return isDeepStrictEqual(webhook, this.webhook);
  }

  /** Names and values in turn. Users' text is percent-encoded, so any script fits. `queueNow` ends a secret's grace. */
  headersFor(message: LeasedMessage, queueNow: number): string[] {
    const timestamp = String(Math.floor(Date.now() / 1000));
    let signatures = sign(this.key, message, timestamp);
    if (this.previousKey && queueNow < (this.webhook.previousSecretUntil ?? 0))
      signatures += ` ${sign(this.previousKey, message, timestamp)}`;

    const headers = [...this.sharedHeaders];
    headers.push('content-type', message.contentType);
    headers.push('webhook-id', message.id);
    headers.push('webhook-timestamp', timestamp);
    headers.push('webhook-signature', signatures);
    headers.push('weir-sender', encodeURIComponent(message.sender));
    headers.push('weir-attempt', String(message.attempt));
    headers.push('weir-priority', String(message.priority));
    headers.push('weir-published-at', message.publishedAt);
    if (Object.keys(message.tags).length > 0)
      headers.push('weir-tags', new URLSearchParams(message.tags).toString());
    if (message.traceparent) headers.push('traceparent', message.traceparent);
    addKeyHeader(headers, 'weir-group', message.group);
    addKeyHeader(headers, 'weir-order-key', message.orderKey);
    return headers;
  }
}

function keyOf(secret: string): KeyObject {
  return createSecretKey(secret.slice(SECRET_PREFIX.length), 'base64');
}

/** As Standard Webhooks describes. */
function sign(key: KeyObject, { id, body }: LeasedMessage, timestamp: string): string {
  return `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest('base64')}`;
}

function addKeyHeader(headers: string[], name: string, key: string | undefined): void {
  if (key === undefined) return;
  const encoded = encodeURIComponent(key);
  if (encoded.length <= LONGEST_KEY_HEADER) headers.push(name, encoded);
}
