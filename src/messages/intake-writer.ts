import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { ByteBudget } from '../common/byte-budget.js';
import { Coalescer, KeyedCoalescer } from '../common/coalescer.js';
import { Database, LOCK_NOT_AVAILABLE, queueBusy, sqlStateOf } from '../database/database.js';
import { WakeUps } from '../database/wake-ups.js';
import { unavailable } from '../common/weir.exception.js';
import { BusEvents } from '../common/bus-events.js';
import {
  type NewMessage,
  type PublishRow,
  publishStatement,
  type TypeWrite,
  type Verdict,
  type WriteOutcome,
} from '../queue/inflow/publish-call.js';
import type { Ticket } from '../queue/inflow/tickets.js';
import { pathOf } from '../subscriptions/subscription-ref.js';
import { OutboxWatcher } from './outbox-watcher.js';
import type { Query } from './publish-context.js';

const BUFFER_BYTES = 128 * 1024 * 1024;
/** Larger writes gain nothing, and leave this process and the database taking turns. */
const TYPE_WRITE_BYTES = 384 * 1024;
const STATEMENT_BYTES = 2 * 1024 * 1024;
const MESSAGE_OVERHEAD_BYTES = 512;
const TYPES_IN_A_STATEMENT = 64;
const STATEMENTS_AT_ONCE = 2;
/** A write is heavy if its copies for all of its queues come to more bytes than this allows for its own. */
const lightBytes = (bytes: number): number => Math.min(Math.max(8 * bytes, 512 * 1024), 16 * 1024 * 1024);
/** A write this large is worth its commit. Starting it at once lets the database work while more requests are read. */
const ENOUGH_MESSAGES = 16;
const ENOUGH_BYTES = 64 * 1024;

const tooFast = (): Error => unavailable('Messages are arriving faster than the database stores them');
/** How long a sender waits for its write to start. */
const PATIENCE = { ms: 5000, error: tooFast };
/** How long a sender waits for a transaction that holds its type. */
const LOCK_DEADLINE_MS = 3000;
const QUEUED_LOCK_WAIT_MS = 100;
const QUEUED_LOCK_WAITS_AT_ONCE = 4;
const LOCK_POLL_MS = 20;
/** Another type's write took the same idempotency key first; the next try will see it. */
const KEY_RACE_STATES = ['23505', '40P01', LOCK_NOT_AVAILABLE];

/** The requests of one call. Each is accepted or refused whole. */
interface Job {
  messageType: string;
  requests: NewMessage[][];
  bytes: number;
  deadline: number;
  ticket: Ticket | undefined;
}

interface Weighed {
  write: TypeWrite;
  bytes: number;
}

/** By request. Undefined stands for "stored for every subscriber", and so for all of them in place of the list. */
export type Verdicts = (Verdict | undefined)[] | undefined;

function verdictsOf({ verdicts }: WriteOutcome, requests: number): Verdicts {
  if (verdicts.length === 0) return undefined;
  const byRequest = Array.from<Verdict | undefined>({ length: requests });
  for (const verdict of verdicts)
    byRequest.fill(verdict, verdict.request, verdict.request + ('alike' in verdict ? verdict.alike : 1));
  return byRequest;
}

/**
 * Coalesces twice. Each type has one write under way, which keeps its order; and the writes of many types share a
 * statement, which never waits for a lock. A type whose lock is taken steps out and waits alone. Heavy writes, and
 * those for callers' transactions, have statements of their own.
 */
@Injectable()
export class IntakeWriter {
  private readonly buffer = new ByteBudget(BUFFER_BYTES);
  private readonly byType = new KeyedCoalescer<Job, Verdicts>({
    run: (jobs) => this.writeType(jobs),
    weigh: ({ bytes }) => bytes,
    isEnough: (jobs, first) => jobs + first.requests.length > ENOUGH_MESSAGES || first.bytes >= ENOUGH_BYTES,
    maxWeight: TYPE_WRITE_BYTES,
    patience: PATIENCE,
  });
  private readonly publishes = this.sharedStatements();
  private readonly reservations = this.sharedStatements();
  private readonly heavy = new Coalescer<TypeWrite, WriteOutcome | null>({
    run: (writes) => this.writeTogether(writes),
    maxWeight: 1,
    concurrency: STATEMENTS_AT_ONCE,
    patience: PATIENCE,
  });
  /** Copies a message, for the types whose latest write was heavy. */
  private readonly fanOuts = new Map<string, number>();
  private writesUnderWay = 0;
  private queuedLockWaits = 0;

  constructor(
    private readonly database: Database,
    private readonly wakeUps: WakeUps,
    private readonly events: BusEvents,
    private readonly outbox: OutboxWatcher,
  ) {}

  /** Resolves after the commit. With a ticket, the messages then wait in the outbox for its transaction. */
  async write(messageType: string, requests: NewMessage[][], ticket?: Ticket): Promise<Verdicts> {
    let bytes = 0;
    for (const messages of requests)
      for (const { body, envelope } of messages)
        bytes += body.length + envelope.length + MESSAGE_OVERHEAD_BYTES;
    if (!this.buffer.tryTake(messageType, bytes)) throw tooFast();
    try {
      return await this.byType.submit(ticket ? `${messageType}/tickets` : messageType, {
        messageType,
        requests,
        bytes,
        deadline: performance.now() + LOCK_DEADLINE_MS,
        ticket,
      });
    } finally {
      this.buffer.giveBack(messageType, bytes);
    }
  }

  /** For the embedded database, whose only connection the caller holds. */
  async reserveThrough(
    query: Query,
    messageType: string,
    requests: NewMessage[][],
    ticket: Ticket,
  ): Promise<Verdicts> {
    const tickets = requests.map(() => ticket);
    const write = { messageType, requests, lockWaitMs: 0, notification: null, maxCopies: null, tickets };
    let outcome: WriteOutcome | null | undefined;
    // Nobody else can hold the lock here, so a try without an outcome has admitted part of an earlier transaction.
    while (!outcome) {
      const [row] = await query<PublishRow>(...publishStatement([write]));
      outcome = (row as PublishRow).outcomes[0];
    }
    this.outbox.watch(messageType, outcome);
    return verdictsOf(outcome, requests.length);
  }

  private sharedStatements(): Coalescer<Weighed, WriteOutcome | null> {
    return new Coalescer({
      run: (jobs) => this.writeTogether(jobs.map(({ write }) => write)),
      weigh: ({ bytes }) => Math.max(bytes, STATEMENT_BYTES / TYPES_IN_A_STATEMENT),
      maxWeight: STATEMENT_BYTES,
      isEnough: (writes, { write, bytes }) =>
        writes + write.requests.length > ENOUGH_MESSAGES || bytes >= ENOUGH_BYTES,
      concurrency: STATEMENTS_AT_ONCE,
      patience: PATIENCE,
    });
  }

  private async writeType(jobs: Job[]): Promise<Verdicts[]> {
    const { messageType, deadline, ticket } = jobs[0] as Job;
    const requests: NewMessage[][] = [];
    let bytes = 0;
    for (const job of jobs) {
      for (const request of job.requests) requests.push(request);
      bytes += job.bytes;
    }
    const tickets = ticket ? jobs.flatMap((job) => job.requests.map(() => job.ticket as Ticket)) : null;
    // Notifying in the transaction saves a round trip, but PostgreSQL commits those one at a time: not under load.
    const isAlone = jobs.length === 1 && this.writesUnderWay === 0;
    const notification = isAlone ? this.wakeUps.payloadForOthers(messageType) : null;
    const write = { messageType, requests, lockWaitMs: 0, notification, maxCopies: null, tickets };

    let outcome: WriteOutcome;
    this.writesUnderWay++;
    try {
      outcome =
        (await (ticket
          ? this.reservations.submit({ write, bytes })
          : this.writeByWeight({ write, bytes }))) ??
        (await this.writeWhenFree(write, (jobs.at(-1) as Job).deadline));
    } finally {
      this.writesUnderWay--;
    }
    this.events.emit('written', performance.now() - deadline + LOCK_DEADLINE_MS);

    if (ticket) this.outbox.watch(messageType, outcome);
    else if (outcome.stored) this.announce(write, outcome);
    const verdicts = verdictsOf(outcome, requests.length);
    let end = 0;
    return jobs.map((job) => verdicts?.slice(end, (end += job.requests.length)));
  }

  /** Only the database knows how many queues want a message, so it turns a heavy write away from a shared statement. */
  private async writeByWeight({ write, bytes }: Weighed): Promise<WriteOutcome | null> {
    const { messageType, requests } = write;
    const messages = requests.reduce((sum, request) => sum + request.length, 0);
    const maxCopies = Math.floor((messages * lightBytes(bytes)) / bytes);
    if ((this.fanOuts.get(messageType) ?? 1) * messages <= maxCopies) {
      const outcome = await this.publishes.submit({ write: { ...write, maxCopies }, bytes });
      if (!outcome?.tooHeavy) return outcome;
    }
    const outcome = await this.heavy.submit(write);
    if (outcome && outcome.copies > maxCopies) this.fanOuts.set(messageType, outcome.copies / messages);
    else this.fanOuts.delete(messageType);
    return outcome;
  }

  private announce({ messageType }: TypeWrite, outcome: WriteOutcome): void {
    const { awaited, notified, receivers, replaces } = outcome;
    if (replaces) this.events.emit('mayReplace');
    if (receivers) for (const client of receivers) this.wakeUps.send(pathOf({ client, messageType }));
    else if (!awaited) this.wakeUps.sendSoon(messageType);
    else if (notified) this.wakeUps.wakeHere(messageType);
    else this.wakeUps.send(messageType);
  }

  /** Queues for the lock, which is fair between busy instances. Past that, polls: a long wait must not hold a connection. */
  private async writeWhenFree(write: TypeWrite, deadline: number): Promise<WriteOutcome> {
    let outcome: WriteOutcome | null = null;
    if (this.queuedLockWaits < QUEUED_LOCK_WAITS_AT_ONCE) {
      this.queuedLockWaits++;
      outcome = await this.writeAlone({ ...write, lockWaitMs: QUEUED_LOCK_WAIT_MS }).finally(
        () => this.queuedLockWaits--,
      );
    }
    while (!outcome) {
      if (performance.now() > deadline) throw queueBusy();
      await sleep(LOCK_POLL_MS);
      outcome = await this.writeAlone(write);
    }
    return outcome;
  }

  private async writeAlone(write: TypeWrite): Promise<WriteOutcome | null> {
    return (await this.writeTogether([write]))[0] ?? null;
  }

  /** Null means "not written: try again, alone". */
  private async writeTogether(writes: TypeWrite[]): Promise<(WriteOutcome | null)[]> {
    try {
      // A reservation reaches the disk and the standby with its caller's commit, which comes later in the log.
      const lazily = writes.every(({ tickets }) => tickets);
      const name = writes.length === 1 ? `publish${lazily ? '_lazily' : ''}` : undefined;
      const [row] = await this.database.query<PublishRow>(...publishStatement(writes, lazily), name);
      return (row as PublishRow).outcomes;
    } catch (error) {
      const state = sqlStateOf(error) ?? sqlStateOf((error as Error).cause) ?? '';
      if (KEY_RACE_STATES.includes(state)) return writes.map(() => null);
      throw error;
    }
  }
}
