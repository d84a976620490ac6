import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Coalescer } from '../common/coalescer.js';
import { Database, queueBusy } from '../database/database.js';
import { LIMITS } from '../protocol/limits.js';
import type { SubscriptionRef } from '../protocol/settings.js';
import { admitCommitted } from '../queue/inflow/admit.js';
import type { ClaimOutcome, ClaimRequest, LeasedRow } from '../queue/outflow/claim.js';
import type { Exchange, ExchangeRow } from '../queue/outflow/exchange.js';
import type { SettleOrder, SettleOutcome } from '../queue/outflow/settle.js';
import { noSuchSubscription } from '../subscriptions/subscription-ref.js';

/** Delivery leaves this many of the pool's connections to senders, key lookups and settings. */
const CONNECTIONS_LEFT_FREE = 4;
const READS_AT_ONCE = 3;
const IN_A_STATEMENT = 64;
const LOCK_WAIT_MS = 100;
const LOCK_RETRY_MS = 2;
const LOCK_DEADLINE_MS = 2000;

export interface Claimed {
  outcome: ClaimOutcome;
  /** The leased messages, in delivery order. Empty if they are still to be read. */
  rows: LeasedRow[];
}

/** `expected` is a guess at how many messages the claim will take. */
export type SendClaim = (request: ClaimRequest, expected: number) => Promise<Claimed>;

type ExchangeRows = [ExchangeRow, ...ExchangeRow[]];

interface Job {
  exchange: Exchange;
  messages: number;
}

interface Read {
  outcome: ClaimOutcome;
  lease: number;
}

/**
 * Sends every subscription's claims and settlements to the database. Each goes out at once while a connection is free.
 * After that they share statements, so that a thousand queues that wake together do not take a thousand round trips.
 */
@Injectable()
export class Exchanges {
  /** Called before each settlement. A claim that it sends at once shares the settlement's round trip and commit. */
  onSettle: (ref: SubscriptionRef, send: SendClaim) => void = () => {};

  private readonly exchanges: Coalescer<Job, ExchangeRow[]>;
  private readonly reads = new Coalescer<Read, LeasedRow[]>({
    run: (reads) => this.readTogether(reads),
    weigh: ({ outcome }) => Math.max(outcome.bytes, LIMITS.messageBytes / IN_A_STATEMENT),
    maxWeight: LIMITS.messageBytes,
    isEnough: () => true,
    concurrency: READS_AT_ONCE,
  });

  constructor(private readonly database: Database) {
    this.exchanges = new Coalescer({
      run: (jobs) => this.exchangeTogether(jobs.map(({ exchange }) => exchange)),
      weigh: ({ messages }) => Math.max(messages, LIMITS.batchMessages / IN_A_STATEMENT),
      maxWeight: LIMITS.batchMessages,
      isEnough: () => true,
      concurrency: Math.max(1, database.pool.options.max - CONNECTIONS_LEFT_FREE),
    });
  }

  async claim(ref: SubscriptionRef, claim: ClaimRequest, expected: number): Promise<Claimed> {
    return claimIn(await this.run({ exchange: { ...ref, ...claim }, messages: expected }));
  }

  async claimOnceAdmitted(ref: SubscriptionRef, claim: ClaimRequest, expected: number): Promise<Claimed> {
    await admitCommitted(this.database, ref.messageType);
    return this.claim(ref, { ...claim, admitted: true }, expected);
  }

  /** `claimed` is the outcome of the claim that went with it, if one did. */
  async settle(
    ref: SubscriptionRef,
    orders: SettleOrder[],
    messages: number,
  ): Promise<{ settled: SettleOutcome; claimed: ClaimOutcome | null }> {
    const send = (claim?: ClaimRequest, expected = 0): Promise<ExchangeRows> =>
      this.run({ exchange: { ...ref, orders, ...claim }, messages: messages + expected });
    let withClaim: Promise<ExchangeRows> | undefined;
    if (orders.some(({ action }) => action !== 'extend'))
      this.onSettle(ref, (claim, expected) => (withClaim = send(claim, expected)).then(claimIn));
    const [{ settled, outcome }] = await (withClaim ?? send());
    return { settled: settled as SettleOutcome, claimed: outcome };
  }

  read(outcome: ClaimOutcome, lease: number): Promise<LeasedRow[]> {
    return this.reads.submit({ outcome, lease });
  }

  private async run(job: Job): Promise<ExchangeRows> {
    for (const deadline = performance.now() + LOCK_DEADLINE_MS; ; await sleep(LOCK_RETRY_MS)) {
      const rows = await this.exchanges.submit(job);
      const [first] = rows;
      if (first && !first.settled && !first.outcome) throw noSuchSubscription(job.exchange);
      if (first) return rows as ExchangeRows;
      if (performance.now() > deadline) throw queueBusy();
    }
  }

  private async exchangeTogether(exchanges: Exchange[]): Promise<ExchangeRow[][]> {
    const rows = await this.database.query<ExchangeRow>(
      'select * from weir.exchange($1, $2)',
      [JSON.stringify(exchanges), exchanges.length === 1 ? LOCK_WAIT_MS : 0],
      'exchange',
    );
    return byNumber(rows, exchanges.length);
  }

  private async readTogether(reads: Read[]): Promise<LeasedRow[][]> {
    const rows = await this.database.query<LeasedRow & { n: number | null }>(
      'select * from weir.read_leases($1, $2)',
      [reads.map(({ outcome }) => outcome.subscription), reads.map(({ lease }) => lease)],
      'read_leases',
    );
    return byNumber(rows, reads.length);
  }
}

function claimIn(rows: ExchangeRows): Claimed {
  return { outcome: rows[0].outcome as ClaimOutcome, rows: rows.slice(1) };
}

function byNumber<Row extends { n: number | null }>(rows: Row[], count: number): Row[][] {
  if (count === 1) return [rows];
  const lists = Array.from({ length: count }, (): Row[] => []);
  for (const row of rows) lists[row.n ?? 0]?.push(row);
  return lists;
}
