import type { Tags } from '../protocol/messages.js';
import type { SourceMessage } from './source.js';

export class ReceivedMessage implements SourceMessage {
  /** The same on every attempt. */
  readonly id: string;
  readonly receipt: string;
  /** 1 on the first delivery. */
  readonly attempt: number;
  readonly messageType: string;
  readonly sender: string;
  readonly contentType: string;
  readonly tags: Tags;
  readonly priority: number;
  /** ISO 8601. */
  readonly publishedAt: string;
  /** Set by an SQS FIFO queue. */
  readonly groupId: string | undefined;
  readonly body: Buffer;

  constructor(message: SourceMessage) {
    this.id = message.id;
    this.receipt = message.receipt;
    this.attempt = message.attempt;
    this.messageType = message.messageType;
    this.sender = message.sender;
    this.contentType = message.contentType;
    this.tags = message.tags;
    this.priority = message.priority;
    this.publishedAt = message.publishedAt;
    this.groupId = message.groupId;
    this.body = message.body;
  }

  text(): string {
    return this.body.toString();
  }

  json<Body = unknown>(): Body {
    return JSON.parse(this.text()) as Body;
  }
}
