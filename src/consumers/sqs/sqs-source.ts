import {
  type BatchResultErrorEntry,
  ChangeMessageVisibilityBatchCommand,
  DeleteMessageBatchCommand,
  GetQueueAttributesCommand,
  type Message,
  ReceiveMessageCommand,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import { onlyKnownOptions, wholeNumber } from '../../rate-limiting/core/option-checks.js';
import type { MessageSource, SourceBatch, SourceMessage, SourceOutcome, SourceTraits } from '../source.js';

const MAX_BATCH = 10;
const MAX_WAIT_MS = 20_000;
const MAX_VISIBILITY_MS = 12 * 3_600_000;
/** SQS starts counting the 12 hours before we see the message, and refuses an extension that would pass them. */
const MAX_HOLD_MS = MAX_VISIBILITY_MS - 60_000;
const SHORTEST_LEASE_MS = 1000;

export interface SqsSourceOptions {
  client: SQSClient;
  queueUrl: string;
  /** 1 to 10, the default. A consumer asks for fewer when it could not start that many soon. */
  maxMessagesPerPoll?: number;
  /** How long one poll waits on an empty queue. Default and most: 20,000. */
  waitMs?: number;
  /** The visibility timeout to ask for. Default: the queue's, read once. */
  leaseMs?: number;
  /** How soon a failed message comes back. Default: when its visibility timeout ends. */
  retryDelayMs?: number;
}

/** SQS counts in whole seconds. */
const seconds = (ms: number) => Math.ceil(ms / 1000);

/** A standard or FIFO queue of Amazon SQS, as a source for `ConsumerModule`. */
export class SqsSource implements MessageSource {
  readonly traits: SourceTraits;
  private readonly client: SQSClient;
  private readonly queueUrl: string;
  private readonly queueName: string;
  private readonly retryDelayMs: number | undefined;
  private leaseMs: number | undefined;

  constructor(options: SqsSourceOptions) {
    onlyKnownOptions(options, [
      'client',
      'queueUrl',
      'maxMessagesPerPoll',
      'waitMs',
      'leaseMs',
      'retryDelayMs',
    ]);
    const {
      client,
      queueUrl,
      maxMessagesPerPoll = MAX_BATCH,
      waitMs = MAX_WAIT_MS,
      leaseMs,
      retryDelayMs,
    } = options;
    if (typeof client?.send !== 'function') throw new TypeError('client must be an SQSClient');
    if (!URL.canParse(queueUrl)) throw new TypeError(`queueUrl must be a URL, not ${queueUrl}`);
    this.client = client;
    this.queueUrl = queueUrl;
    this.queueName = new URL(queueUrl).pathname.split('/').findLast(Boolean) ?? '';
    if (leaseMs !== undefined)
      this.leaseMs = wholeNumber('leaseMs', leaseMs, SHORTEST_LEASE_MS, MAX_VISIBILITY_MS);
    if (retryDelayMs !== undefined)
      this.retryDelayMs = wholeNumber('retryDelayMs', retryDelayMs, 0, MAX_HOLD_MS);
    this.traits = {
      maxReceive: wholeNumber('maxMessagesPerPoll', maxMessagesPerPoll, 1, MAX_BATCH),
      maxReceipts: MAX_BATCH,
      waitMs: seconds(wholeNumber('waitMs', waitMs, 0, MAX_WAIT_MS)) * 1000,
      maxHoldMs: MAX_HOLD_MS,
      billedPerCall: true,
      releaseSpendsAttempt: true,
    };
  }

  async receive(max: number, abortSignal: AbortSignal): Promise<SourceBatch> {
    const leaseMs = (this.leaseMs ??= await this.readVisibilityMs(abortSignal));
    const command = new ReceiveMessageCommand({
      QueueUrl: this.queueUrl,
      MaxNumberOfMessages: max,
      WaitTimeSeconds: seconds(this.traits.waitMs),
      // Always stated, so that a later change to the queue cannot shorten a lease behind our back.
      VisibilityTimeout: seconds(leaseMs),
      MessageSystemAttributeNames: ['ApproximateReceiveCount', 'MessageGroupId', 'SenderId', 'SentTimestamp'],
      MessageAttributeNames: ['All'],
    });
    const { Messages = [] } = await this.client.send(command, { abortSignal });
    return { messages: Messages.map((message) => this.toSourceMessage(message)), leaseMs };
  }

  async ack(receipts: string[], abortSignal: AbortSignal): Promise<SourceOutcome> {
    const command = new DeleteMessageBatchCommand({ QueueUrl: this.queueUrl, Entries: entries(receipts) });
    const { Failed } = await this.client.send(command, { abortSignal });
    return outcomeOf(receipts, Failed);
  }

  async fail(receipts: string[], _reason: string, signal: AbortSignal): Promise<SourceOutcome> {
    return this.retryDelayMs === undefined ? { stale: [] } : this.extend(receipts, this.retryDelayMs, signal);
  }

  release(receipts: string[], signal: AbortSignal): Promise<SourceOutcome> {
    return this.extend(receipts, 0, signal);
  }

  async extend(receipts: string[], leaseMs: number, abortSignal: AbortSignal): Promise<SourceOutcome> {
    const command = new ChangeMessageVisibilityBatchCommand({
      QueueUrl: this.queueUrl,
      Entries: entries(receipts).map((entry) => ({ ...entry, VisibilityTimeout: seconds(leaseMs) })),
    });
    const { Failed } = await this.client.send(command, { abortSignal });
    return outcomeOf(receipts, Failed);
  }

  private async readVisibilityMs(abortSignal: AbortSignal): Promise<number> {
    const command = new GetQueueAttributesCommand({
      QueueUrl: this.queueUrl,
      AttributeNames: ['VisibilityTimeout'],
    });
    const { Attributes } = await this.client.send(command, { abortSignal });
    return Math.max(Number(Attributes?.VisibilityTimeout) * 1000, SHORTEST_LEASE_MS);
  }

  private toSourceMessage(message: Message): SourceMessage {
    const {
      MessageId = '',
      ReceiptHandle = '',
      Body = '',
      Attributes = {},
      MessageAttributes = {},
    } = message;
    const tags = Object.entries(MessageAttributes).map(
      ([name, { StringValue, BinaryValue = [] }]) =>
        [name, StringValue ?? Buffer.from(BinaryValue).toString('base64')] as const,
    );
    return {
      id: MessageId,
      receipt: ReceiptHandle,
      attempt: Number(Attributes.ApproximateReceiveCount ?? 1),
      messageType: this.queueName,
      sender: Attributes.SenderId ?? '',
      contentType: 'text/plain; charset=utf-8',
      tags: Object.fromEntries(tags),
      priority: 0,
      publishedAt: new Date(Number(Attributes.SentTimestamp ?? 0)).toISOString(),
      // On a standard queue a group names a tenant for fair delivery, and implies no order.
      groupId: this.queueName.endsWith('.fifo') ? Attributes.MessageGroupId : undefined,
      body: Buffer.from(Body),
    };
  }
}

function entries(receipts: string[]) {
  return receipts.map((ReceiptHandle, index) => ({ Id: String(index), ReceiptHandle }));
}

/** A batch call answers 200 even if some of its entries failed. */
function outcomeOf(receipts: string[], failed: BatchResultErrorEntry[] = []): SourceOutcome {
  const receiptsOf = (ourFault: boolean) =>
    failed
      .filter(({ SenderFault = false }) => SenderFault === ourFault)
      .flatMap(({ Id }) => receipts[Number(Id)] ?? []);
  const codes = new Set(failed.map(({ Code }) => Code));
  return {
    stale: receiptsOf(true),
    retry: receiptsOf(false),
    detail: `SQS answered ${[...codes].join(', ')}`,
  };
}
