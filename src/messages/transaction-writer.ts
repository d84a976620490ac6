import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import pg from 'pg';
import { describeError } from '../common/describe-error.js';
import { waitAtMost } from '../common/time-limit.js';
import { invalid, unavailable, WeirException } from '../common/weir.exception.js';
import { Database } from '../database/database.js';
import { WEIR_OPTIONS, type WeirOptions } from '../options.js';
import type { NewMessage, Verdict } from '../queue/inflow/publish-call.js';
import type { Ticket, TicketFault } from '../queue/inflow/tickets.js';
import { IntakeWriter, type Verdicts } from './intake-writer.js';
import { OutboxWatcher } from './outbox-watcher.js';
import type { Query } from './publish-context.js';

/** Behind a pooler, callers' transactions may hold every connection while they wait for Weir to get one. */
const RESERVE_MS = 3000;
/** Drivers wrap PostgreSQL's error in many ways, but each keeps the code or the text. */
const NO_SCHEMA = /\b(3F000|42883)\b|schema "weir" does not exist/;

const FAULTS: Record<TicketFault, string> = {
  elsewhere: "The transaction's connection is to another database than Weir's",
  ended: 'The connection has no open transaction. Publish inside one, or leave out the second argument',
};

/**
 * Publishes in a caller's transaction without holding a lock for it. The caller's connection writes only a ticket.
 * Weir's own reserves room and keeps the messages in the outbox, until it sees whether the ticket was committed.
 */
@Injectable()
export class TransactionWriter implements OnModuleInit {
  private embeddedStamp: string | undefined;
  /** The tickets that await their verdicts, and whether another call of the same transaction has failed meanwhile. */
  private readonly siblingFailed = new Map<Ticket, boolean>();

  constructor(
    @Inject(WEIR_OPTIONS) private readonly options: WeirOptions,
    private readonly database: Database,
    private readonly writer: IntakeWriter,
    private readonly outbox: OutboxWatcher,
  ) {}

  async onModuleInit(): Promise<void> {
    if (!this.options.databaseUrl) this.embeddedStamp = await this.database.call('database_stamp');
  }

  /** Whatever Weir refuses, the transaction stays usable. */
  async write(query: Query, messageType: string, requests: NewMessage[][]): Promise<Verdicts> {
    const ticket = await takeTicket(query);
    const reserving = this.reserve(query, messageType, requests, ticket);
    let verdicts: Verdicts;
    this.siblingFailed.set(ticket, false);
    try {
      verdicts = await (this.options.databaseUrl ? inTime(reserving) : reserving);
      // The message that this one repeats may be the failed call's, which will never be delivered.
      if (this.siblingFailed.get(ticket) && verdicts?.some((verdict) => repeatsIn(verdict) > 0))
        throw unavailable(
          'Another publish in the transaction failed, and may have had the same idempotency key',
        );
    } catch (error) {
      for (const other of this.siblingFailed.keys())
        if (other.topXid === ticket.topXid) this.siblingFailed.set(other, true);
      // The write may have reserved room, or may yet.
      void Promise.allSettled([reserving]).then(() => this.outbox.abandon(messageType, ticket.id));
      await withdraw(query, ticket, true);
      throw error;
    } finally {
      this.siblingFailed.delete(ticket);
    }
    if (requests.some((messages, index) => keepsAny(messages, verdicts?.[index]))) return verdicts;

    await withdraw(query, ticket, false);
    const verdict = verdicts?.[0];
    if (verdict && 'fault' in verdict) throw invalid(FAULTS[verdict.fault]);
    return verdicts;
  }

  private async reserve(
    query: Query,
    messageType: string,
    requests: NewMessage[][],
    ticket: Ticket,
  ): Promise<Verdicts> {
    if (this.options.databaseUrl) return this.writer.write(messageType, requests, ticket);
    if (ticket.database !== this.embeddedStamp) throw invalid(FAULTS.elsewhere);
    return this.writer.reserveThrough(query, messageType, requests, ticket);
  }
}

async function inTime(reserving: Promise<Verdicts>): Promise<Verdicts> {
  if (await waitAtMost(RESERVE_MS, Promise.allSettled([reserving]))) return reserving;
  throw unavailable(`Weir could not reserve room on a connection of its own within ${RESERVE_MS} ms`);
}

function repeatsIn(verdict: Verdict | undefined): number {
  return verdict && 'repeats' in verdict ? (verdict.repeats?.length ?? 0) : 0;
}

function keepsAny(messages: NewMessage[], verdict: Verdict | undefined): boolean {
  return !verdict || ('repeats' in verdict && repeatsIn(verdict) < messages.length);
}

// Neither statement has parameters, since some drivers can run only a whole text.
async function takeTicket(query: Query): Promise<Ticket> {
  const [row] = await query<{ ticket?: unknown }>('select weir.take_ticket() as ticket').catch(
    (error: unknown) => {
      const { code, cause } = Object(error) as { code?: string; cause?: unknown };
      if (!NO_SCHEMA.test(`${code} ${describeError(error)} ${cause ? describeError(cause) : ''}`))
        throw error;
      throw new WeirException('invalid_request', FAULTS.elsewhere, {}, error);
    },
  );
  if (typeof row?.ticket !== 'string')
    throw invalid("The transaction's query must give each row as an object");
  return JSON.parse(row.ticket) as Ticket;
}

/** If this fails, so has the transaction, and its ticket with it. */
async function withdraw(query: Query, { id, row }: Ticket, abandoned: boolean): Promise<void> {
  const text = `select weir.withdraw_ticket(${pg.escapeLiteral(id)}, ${pg.escapeLiteral(row)}, ${abandoned})`;
  await query(text).catch((error: unknown) => {
    throw unavailable('The transaction failed while it was publishing', error);
  });
}
