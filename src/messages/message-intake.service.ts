import { Injectable } from '@nestjs/common';
import { invalid, unavailable, WeirException } from '../common/weir.exception.js';
import { BusEvents } from '../common/bus-events.js';
import { checkList, checkName, checkObject } from '../input/fields.js';
import { LIMITS } from '../protocol/limits.js';
import type { BatchResult, EachResult, PublishOptions, PublishResult } from '../protocol/messages.js';
import type { NewMessage, Refusal, Verdict } from '../queue/inflow/publish-call.js';
import { IntakeWriter, type Verdicts } from './intake-writer.js';
import { checkMessage, type MessageInput, PUBLISH_OPTIONS, sharedOptionsOf } from './new-message.js';
import { type PublishContext, queryOf } from './publish-context.js';
import { QueueLengthGuard } from './queue-length.guard.js';
import { orRefusal } from './refusals.js';
import { TransactionWriter } from './transaction-writer.js';

export interface Origin {
  messageType: string;
  /** Shown to receivers, and the scope of idempotency keys. In process it need not be a client. */
  sender: string;
}

export interface BatchInput extends Origin, Pick<PublishOptions, 'ifNoSubscribers' | 'traceparent'> {
  messages: MessageInput[];
}

/** A refusal stands for a message that has been refused already. */
export type EachMessage = MessageInput | WeirException;

export interface EachInput extends Omit<BatchInput, 'messages'> {
  messages: EachMessage[];
}

const MESSAGE_FIELDS = ['body', ...PUBLISH_OPTIONS];
const BATCH_FIELDS = ['messageType', 'sender', 'messages', 'ifNoSubscribers', 'traceparent'];
const PUBLISH_FIELDS = ['messageType', 'sender', ...MESSAGE_FIELDS];

@Injectable()
export class MessageIntakeService {
  /** The requests of a flood share a verdict, and so can share its error. */
  private readonly refusals = new WeakMap<Refusal, unknown>();

  constructor(
    private readonly writer: IntakeWriter,
    private readonly guard: QueueLengthGuard,
    private readonly events: BusEvents,
    private readonly transactions: TransactionWriter,
  ) {}

  /** Resolves once the message is committed for every subscription of its type. */
  async publish(input: Origin & MessageInput, context?: PublishContext): Promise<PublishResult> {
    try {
      checkObject('', input, PUBLISH_FIELDS);
      const { messageType, sender } = checkOrigin(input);
      const messages = [checkMessage(messageType, sender, input, sharedOptionsOf({}))];
      const verdicts = await this.write(messageType, [messages], context);
      const result = this.resultOf(messageType, messages, verdicts?.[0]);
      this.events.emit('published', sender, messageType, 'accepted', 1);
      return result;
    } catch (error) {
      throw this.refused(input, error, 1);
    }
  }

  /** All are accepted, or none. */
  async publishBatch(input: BatchInput, context?: PublishContext): Promise<BatchResult> {
    try {
      const { messageType, sender, check } = openBatch(input);
      if (input.messages.length === 0) throw invalid('messages must not be empty');
      const checked = checkSize(input.messages.map(check));
      const originals = mayShareKeys(checked) ? firstWithSameKey(checked) : checked;
      const messages = originals === checked ? checked : [...new Set(originals)];
      const verdicts = await this.write(messageType, [messages], context);
      const dropped = this.follow(messageType, messages, verdicts?.[0], originals);
      this.events.emit('published', sender, messageType, 'accepted', originals.length);
      return { ids: originals.map(({ id }) => id), ...(dropped && { dropped }) };
    } catch (error) {
      throw this.refused(input, error, lengthOf(input) || 1);
    }
  }

  /** Decides each message as `publish` would, and answers with its id or its problem. Errors number them from `first`. */
  async publishEach(input: EachInput, context?: PublishContext, first = 0): Promise<EachResult> {
    try {
      const { messageType, sender, check } = openBatch(input);
      const checked = input.messages.map((message, index) =>
        message instanceof WeirException ? message : orRefusal(check, message, first + index),
      );
      const valid = checked.filter((message): message is NewMessage => !(message instanceof WeirException));
      const requests = checkSize(valid).map((message) => [message]);
      const verdicts = requests.length > 0 ? await this.write(messageType, requests, context) : undefined;

      let [request, accepted] = [0, 0];
      const answer = (messages: NewMessage[], at: number) =>
        this.resultOf(messageType, messages, verdicts?.[at]);
      const results = checked.map((message) => {
        const result =
          message instanceof WeirException
            ? message
            : orRefusal(answer, requests[request] as NewMessage[], request++);
        if (result instanceof WeirException) return this.refused(input, result, 1).problem;
        accepted++;
        return result;
      });
      if (accepted > 0) this.events.emit('published', sender, messageType, 'accepted', accepted);
      return { results };
    } catch (error) {
      throw this.refused(input, error, lengthOf(input) || 1);
    }
  }

  private refused<Thrown>(origin: Origin, error: Thrown, count: number): Thrown {
    this.events.refused(origin?.sender, origin?.messageType, error, count);
    return error;
  }

  private write(messageType: string, requests: NewMessage[][], context?: PublishContext): Promise<Verdicts> {
    const query = queryOf(context);
    return query
      ? this.transactions.write(query, messageType, requests)
      : this.writer.write(messageType, requests);
  }

  private resultOf(messageType: string, messages: NewMessage[], verdict: Verdict | undefined): PublishResult {
    const dropped = this.follow(messageType, messages, verdict);
    const { id } = messages[0] as NewMessage;
    return dropped ? { id, dropped } : { id };
  }

  /** Throws a refusal, or returns the clients that missed the messages. A repeat takes the first one's id. */
  private follow(
    messageType: string,
    messages: NewMessage[],
    verdict: Verdict | undefined,
    batch?: NewMessage[],
  ): string[] | undefined {
    if (!verdict) return undefined;
    if ('conflictAt' in verdict)
      throw keyConflict(batch?.indexOf(messages[verdict.conflictAt] as NewMessage));
    if ('heldAt' in verdict)
      throw unavailable('The idempotency key is held by a transaction that has not ended');
    if ('fault' in verdict) throw new Error('A ticket was refused for only some of its requests');
    if ('full' in verdict) throw this.refusalFor(messageType, messages.length, verdict);

    const dropped = new Set(verdict.dropped);
    for (const repeat of verdict.repeats ?? []) {
      (messages[repeat.index] as NewMessage).id = repeat.id;
      for (const client of repeat.dropped ?? []) dropped.add(client);
    }
    return dropped.size > 0 ? [...dropped] : undefined;
  }

  private refusalFor(messageType: string, count: number, refusal: Refusal): unknown {
    if (this.refusals.has(refusal)) return this.refusals.get(refusal);
    try {
      this.guard.check(messageType, count, refusal.full);
      return new Error('The database refused a message that the queue bound allows');
    } catch (error) {
      this.refusals.set(refusal, error);
      return error;
    }
  }
}

function checkOrigin({ messageType, sender }: Origin): Origin {
  return { messageType: checkName('messageType', messageType), sender: checkName('sender', sender) };
}

function lengthOf(input: EachInput): number {
  return Array.isArray(input?.messages) ? input.messages.length : 0;
}

/** Checks all but the batch's messages, and returns the check for those. */
function openBatch(
  input: EachInput,
): Origin & { check: (message: MessageInput, index: number) => NewMessage } {
  checkObject('', input, BATCH_FIELDS);
  const { messageType, sender } = checkOrigin(input);
  checkList('messages', input.messages);
  const shared = sharedOptionsOf(input);
  const check = (message: MessageInput, index: number): NewMessage => {
    checkObject(`messages[${index}]`, message, MESSAGE_FIELDS);
    return checkMessage(messageType, sender, message, shared, `messages[${index}].`);
  };
  return { messageType, sender, check };
}

function checkSize(messages: NewMessage[]): NewMessage[] {
  if (messages.reduce((bytes, { body }) => bytes + body.length, 0) <= LIMITS.batchBytes) return messages;
  throw new WeirException(
    'too_large',
    `The bodies of a batch must together be at most ${LIMITS.batchBytes} bytes`,
  );
}

/** Keys that are numbered in order are all different. */
function mayShareKeys(messages: NewMessage[]): boolean {
  return messages.some(({ key, numberInRun }, index) => key !== null && numberInRun !== index);
}

/** Puts the first message with a key in the place of each later one. */
function firstWithSameKey(messages: NewMessage[]): NewMessage[] {
  const firsts = new Map<string, NewMessage>();
  return messages.map((message, index) => {
    if (message.key === null) return message;
    const first = firsts.get(message.key) ?? message;
    if (first.fingerprint !== message.fingerprint) throw keyConflict(index);
    firsts.set(message.key, first);
    return first;
  });
}

function keyConflict(index?: number): WeirException {
  const key = index === undefined ? 'The idempotency key' : `messages[${index}].idempotencyKey`;
  return new WeirException('idempotency_conflict', `${key} was already used for a different message`);
}
