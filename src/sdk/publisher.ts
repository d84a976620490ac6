import { activeTraceparent } from '../common/tracing.js';
import { LIMITS } from '../protocol/limits.js';
import type { BatchResult, EachResult, PublishOptions, PublishResult } from '../protocol/messages.js';
import { encodeBody, toJsonBody } from './bodies.js';
import { copyOf, errorFromProblem, WeirError } from './errors.js';
import { keyInRun, newRun, SpentKeys } from './made-up-keys.js';
import { Merger } from './merger.js';
import { checkHeader, type Publication, type Sending, type SendOptions } from './publication.js';
import type { Attempt, Terms } from './retrier.js';
import type { BusRequest, Transport } from './transport.js';

/** A larger message gains nothing from company, and JSON would cost it more than its own request does. */
const LARGEST_MERGED_BYTES = 32 * 1024;
const KEYS_IN_A_HEADER = 50;
const FORGET_DEADLINE_MS = 1000;

export type BatchMessage<Body = unknown> = Omit<PublishOptions, 'ifNoSubscribers'> & { body: Body };
export type BatchSendOptions = SendOptions & Pick<PublishOptions, 'ifNoSubscribers' | 'traceparent'>;

type Outcome = PublishResult | WeirError;

/** Sends messages: alone, merged with those of concurrent calls, or as a batch. Each goes under an idempotency key. */
export class Publisher {
  private readonly mergers = new Map<string, Merger>();
  private readonly spentKeys: SpentKeys;
  private acceptedType = '';

  /** Unless it `merges`, a call is one request and there are no others. */
  constructor(
    private readonly transport: Transport,
    private readonly merges: boolean,
  ) {
    this.spentKeys = new SpentKeys(merges ? () => this.forgetSpentKeys() : undefined);
  }

  async publish(publication: Publication): Promise<PublishResult> {
    try {
      return await this.transport.retrier.run<PublishResult>(publication, (end) =>
        this.start(publication, end),
      );
    } catch (error) {
      throw withKeys(error, () => [publication.key ?? keyInRun(newRun(), 0)]);
    }
  }

  async publishBatch(
    messageType: string,
    batch: BatchMessage[],
    options: BatchSendOptions,
  ): Promise<BatchResult> {
    const { signal, deadlineMs, ifNoSubscribers } = options;
    const traceparent = checkHeader('traceparent', options.traceparent) ?? activeTraceparent();
    const run = newRun();
    let madeUp = 0;
    const messages = batch.map(({ body, idempotencyKey, contentType, ...rest }) => {
      const encoded = encodeBody(body);
      // Adding fields after a spread is many times slower.
      return Object.assign(rest, toJsonBody(encoded.content), {
        contentType: contentType ?? encoded.contentType,
        idempotencyKey: idempotencyKey ?? keyInRun(run, madeUp++),
      });
    });
    const attempt = this.withSpentKeys<BatchResult>({
      method: 'POST',
      path: ['messages', messageType, 'batch'],
      headers: traceparent ? { traceparent } : {},
      json: { messages, ifNoSubscribers },
    });
    const terms: Terms = { effect: 'repeatable', signal, deadlineMs };
    try {
      const result = await this.transport.retrier.run(terms, attempt);
      if (madeUp > 0 && !terms.outcomeUnknown) this.spend(messageType, [run]);
      return result;
    } catch (error) {
      throw withKeys(error, () => messages.map(({ idempotencyKey }) => idempotencyKey));
    }
  }

  /** Lets the bus forget made-up keys, or whole runs, that no request can repeat any more. */
  spend(messageType: string, keys: string[]): void {
    if (keys.length > 0) this.acceptedType = messageType;
    this.spentKeys.add(keys);
  }

  private start(publication: Publication, end: Sending['end']): () => void {
    const sending: Sending = { publication, end, onGivenUp: undefined };
    const { size } = publication;
    if (this.merges && size <= LARGEST_MERGED_BYTES)
      this.mergerOf(publication.messageType).add(sending, size);
    else this.send([sending]);
    return () => {
      sending.end = undefined;
      sending.onGivenUp?.();
    };
  }

  private mergerOf(messageType: string): Merger {
    let merger = this.mergers.get(messageType);
    if (!merger) {
      merger = new Merger(
        (group, onOver) => this.send(group, onOver),
        () => this.mergers.delete(messageType),
      );
      this.mergers.set(messageType, merger);
    }
    return merger;
  }

  /** One request for the group, which is cut off only when none of its callers waits any longer. */
  private send(group: Sending[], onOver?: () => void): void {
    const run = newRun();
    const inRun = group.map(({ publication }) => publication).filter(({ key }) => key === undefined);
    inRun.forEach((publication, index) => (publication.key = keyInRun(run, index)));

    let waiting = group.length;
    const onGivenUp = (): void => {
      if (--waiting > 0) return;
      cutOff();
      onOver?.();
    };
    for (const sending of group) sending.onGivenUp = onGivenUp;
    const cutOff = this.attemptAt(group)((outcomes) => {
      if (waiting === 0) return;
      this.spendKeys(group, outcomes, run, inRun.length);
      group.forEach((sending, index) => this.answer(sending, outcomes[index] as Outcome, group.length > 1));
      onOver?.();
    });
  }

  private answer(sending: Sending, outcome: Outcome, wasMerged: boolean): void {
    sending.onGivenUp = undefined;
    // The fault may be a neighbour's or the merged request's. If it is the message's own, it gets a lone publish's error.
    const isSuspect = outcome instanceof WeirError && (outcome.status === 400 || outcome.status === 413);
    if (wasMerged && isSuspect && sending.end) this.send([sending]);
    else sending.end?.(outcome);
  }

  /** The attempt ends with one outcome for each of the group. */
  private attemptAt(group: Sending[]): (end: (outcomes: Outcome[]) => void) => () => void {
    const { publication } = group[0] as Sending;
    try {
      if (group.length === 1) {
        const lone = this.withSpentKeys<PublishResult>(publication.asRequest());
        return (end) => lone((outcome) => end([outcome]));
      }
      const messages = group.map((sending) => sending.publication.asBatchItem());
      const forgetKeys = this.spentKeys.take(LIMITS.batchMessages);
      const request = eachRequest(publication.messageType, messages, forgetKeys);
      const merged = this.keepingOnFailure(forgetKeys, this.transport.attemptAt<EachResult>(request));
      return (end) => merged((answer) => end(outcomesIn(answer, group.length)));
    } catch (cause) {
      // An option that neither JSON nor a URL can hold, such as a BigInt or a symbol.
      const details = { status: 400, cause };
      return (end) => {
        end(group.map(() => new WeirError('invalid_request', (cause as Error).message, details)));
        return () => {};
      };
    }
  }

  /** A key is spent when its message is accepted, and no earlier request that carries it can still reach the bus. */
  private spendKeys(group: Sending[], outcomes: Outcome[], run: string, runLength: number): void {
    const spent = group
      .filter(({ publication, end }, index) => {
        const accepted = !(outcomes[index] instanceof WeirError);
        return accepted && end && !publication.hasOwnKey && !publication.outcomeUnknown;
      })
      .map(({ publication }) => publication.key as string);
    const others = spent.filter((key) => !key.startsWith(run));
    const byRun = runLength > 0 && spent.length - others.length === runLength;
    this.spend((group[0] as Sending).publication.messageType, byRun ? [run, ...others] : spent);
  }

  private withSpentKeys<Result>(request: BusRequest): Attempt<Result> {
    const keys = this.spentKeys.take(KEYS_IN_A_HEADER);
    if (keys.length > 0) request.headers = { ...request.headers, 'weir-forget-keys': keys.join() };
    return this.keepingOnFailure(keys, this.transport.attemptAt<Result>(request));
  }

  /** A request that fails may not have delivered the spent keys, so a later one carries them again. */
  private keepingOnFailure<Result>(keys: string[], attempt: Attempt<Result>): Attempt<Result> {
    return (end) =>
      attempt((outcome) => {
        if (outcome instanceof WeirError) this.spentKeys.add(keys.splice(0));
        end(outcome);
      });
  }

  /** If this fails, the keys last their 24 hours. */
  private forgetSpentKeys(): void {
    const request = eachRequest(this.acceptedType, [], this.spentKeys.take(LIMITS.batchMessages));
    this.transport.send({ ...request, deadlineMs: FORGET_DEADLINE_MS }).catch(() => {});
  }
}

function eachRequest(messageType: string, messages: object[], forgetKeys: string[]): BusRequest {
  return {
    method: 'POST',
    path: ['messages', messageType, 'batch'],
    json: { each: true, messages, forgetKeys: forgetKeys.length > 0 ? forgetKeys : undefined },
  };
}

function outcomesIn(answer: EachResult | WeirError, count: number): Outcome[] {
  if (answer instanceof WeirError) return Array.from({ length: count }, () => copyOf(answer));
  if (answer?.results?.length === count)
    return answer.results.map((result) => ('id' in result ? result : errorFromProblem(result)));
  return outcomesIn(new WeirError('unexpected_answer', 'The answer has no result for each message'), count);
}

function withKeys(error: unknown, keys: () => string[]): unknown {
  if (error instanceof WeirError) error.idempotencyKeys = keys();
  return error;
}
