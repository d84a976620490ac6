import { createHmac } from 'node:crypto';
import type { LeasedMessage } from '../pull-queue.js';

const SECRET_PREFIX = 'whsec_';

/** Signed as Standard Webhooks describes. Names and tags are percent-encoded, so any script fits in a header. */
export function webhookHeaders(
  message: LeasedMessage,
  secret: string,
  nowMs: number,
): Record<string, string> {
  const timestamp = String(Math.floor(nowMs / 1000));
  const signature = createHmac('sha256', Buffer.from(secret.slice(SECRET_PREFIX.length), 'base64'))
    .update(`${message.id}.${timestamp}.`)
    .update(message.body)
    .digest('base64');
  const tags = new URLSearchParams(message.tags).toString();
  return {
    'content-type': message.contentType,
    'user-agent': 'weir',
    'webhook-id': message.id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature}`,
    'weir-message-type': encodeURIComponent(message.messageType),
    'weir-sender': encodeURIComponent(message.sender),
    'weir-attempt': String(message.attempt),
    'weir-priority': String(message.priority),
    'weir-published-at': message.publishedAt,
    ...(tags && { 'weir-tags': tags }),
  };
}
