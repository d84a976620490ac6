import { binaryArray, uuidArray } from '../../database/binary-array.js';
import type { Ticket, TicketFault } from './tickets.js';

/** A checked message, in the form in which it is written. */
export interface NewMessage {
  id: string;
  lane: number;
  delayMs: number;
  /** It is accepted even if no subscription wants it. */
  optional: boolean;
  envelope: Buffer;
  body: Uint8Array;
  /** Digests of the sender with its idempotency key, and of all that makes this the same message. */
  key: string | null;
  fingerprint: string | null;
  /** For a key that the sender made up: the first key of its run, and its own number there. */
  run: string | null;
  numberInRun: number;
}

/** A queue or a group with a bound, as a write saw it under the intake lock. */
export interface BoundedQueue {
  client: string;
  /** Present if the bound and the length are one group's. */
  group?: string;
  /** How many of the messages it would get, if a filter or its group makes that fewer than all. */
  incoming?: number;
  queueLength: number;
  maxQueueLength: number;
  /** `onOverflow` is `drop`. */
  drops: boolean;
  /** Receivers finished `drained` messages in the last `drainedInMs`. */
  drained: number;
  drainedInMs: number;
  /** Since the queue last took a message. */
  filledMsAgo: number;
}

/** The requests of one type that go out together. Each is accepted or refused whole. */
export interface TypeWrite {
  messageType: string;
  requests: NewMessage[][];
  lockWaitMs: number;
  notification: string | null;
  /** The most rows that it may store: one for each message and queue. */
  maxCopies: number | null;
  /** One for each request, if callers' transactions publish them. */
  tickets: Ticket[] | null;
}

export interface Repeat {
  index: number;
  id: string;
  dropped: string[] | null;
}

/** `full` lists the queues and groups without room. It is empty if a message has no subscriber. */
export interface Refusal {
  /** How many requests in a row this verdict is for. */
  alike: number;
  full: BoundedQueue[];
}

/** A request that is stored for every subscriber, and repeats nothing, has no verdict. */
export type Verdict = { request: number } & (
  | { conflictAt: number }
  | { heldAt: number }
  | { fault: TicketFault }
  | Refusal
  | { repeats: Repeat[] | null; dropped: string[] | null }
);

export interface WriteOutcome {
  /** It passed its `maxCopies`, and nothing was decided. No other field is present. */
  tooHeavy?: true;
  stored: boolean;
  copies: number;
  /** A receiver may well be waiting. */
  awaited: boolean;
  notified: boolean;
  /** As in `OutboxStanding`. A write with tickets has only this, `replaces` and `verdicts`. */
  admissions?: number;
  /** A subscription with keepLatest got a message, so the sweeper may have older ones to remove. */
  replaces: boolean;
  /** For a type with filters: the only clients worth waking. No notification was sent then. */
  receivers: string[] | null;
  verdicts: Verdict[];
}

/** Null where a lock was taken. */
export interface PublishRow {
  outcomes: (WriteOutcome | null)[];
}

/** None of these values needs quoting, which is what makes pg's own array encoding slow. */
function plainArray(values: (number | boolean)[]): string {
  return `{${values.join()}}`;
}

/** The runs that the keys belong to. They have `sizes` if every key is in one, and each comes once and from its start. */
function runsOf(messages: NewMessage[]): { runs: (string | null)[]; sizes?: number[] } {
  const runs: (string | null)[] = [];
  const sizes: number[] = [];
  let areWhole = true;
  for (const { key, run, numberInRun } of messages) {
    if (run !== runs.at(-1)) {
      runs.push(run);
      sizes.push(0);
    }
    const number = (sizes[sizes.length - 1] as number)++;
    areWhole &&= key === null || (run !== null && numberInRun === number);
  }
  const named = runs.filter((run) => run !== null);
  const distinct = [...new Set(named)];
  return areWhole && distinct.length === named.length ? { runs, sizes } : { runs: distinct };
}

function argumentsOf(write: TypeWrite): unknown[] {
  const { messageType, requests, lockWaitMs, notification, maxCopies, tickets } = write;
  // `flat` takes ten times as long.
  const messages = ([] as NewMessage[]).concat(...requests);
  const column = (field: 'optional' | 'lane' | 'delayMs'): string =>
    plainArray(messages.map((message) => message[field]));
  const uuids = (field: 'id' | 'key' | 'fingerprint'): Buffer =>
    uuidArray(messages.map((message) => message[field]));
  const keyed = messages.some(({ key }) => key !== null);
  const { runs = [], sizes } = keyed ? runsOf(messages) : {};
  return [
    messageType,
    lockWaitMs,
    notification,
    plainArray(requests.map((request) => request.length)),
    messages.some(({ optional }) => optional) ? column('optional') : null,
    uuids('id'),
    column('lane'),
    binaryArray(
      'text',
      messages.map(({ envelope }) => envelope),
    ),
    binaryArray(
      'bytea',
      messages.map(({ body }) => body),
    ),
    messages.some(({ delayMs }) => delayMs > 0) ? column('delayMs') : null,
    keyed && !sizes ? uuids('key') : null,
    keyed ? uuids('fingerprint') : null,
    runs.length > 0 ? uuidArray(runs) : null,
    sizes ? plainArray(sizes) : null,
    maxCopies,
    tickets && JSON.stringify(tickets),
  ];
}

/** One statement, and so one commit, for many types. It returns a `PublishRow`. */
export function publishStatement(writes: TypeWrite[], lazily = false): [text: string, values: unknown[]] {
  const values: unknown[] = [];
  const calls = writes.map(
    (write) =>
      `weir.publish(${argumentsOf(write)
        .map((value) => `$${values.push(value)}`)
        .join()})`,
  );
  return [
    `select json_build_array(${calls.join()}) as outcomes${lazily ? ', weir.commit_lazily()' : ''}`,
    values,
  ];
}
