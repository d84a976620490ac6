import { setTimeout as sleep } from 'node:timers/promises';
import type { LeaseInfo } from '../protocol/messages.js';
import type { SubscriptionRef } from '../protocol/settings.js';
import type { ClaimOutcome, ClaimRequest, LeasedRow } from '../queue/outflow/claim.js';
import type { SettleOrder } from '../queue/outflow/settle.js';
import { messageReader, type StoredMessage } from '../queue/stored-message.js';
import type { AnswerBudget } from './answer-budget.js';
import type { Exchanges, SendClaim } from './exchanges.js';
import { Pace } from './pace.js';
import { newLeaseId, receiptFor } from './receipt.js';

export type LeasedMessage = StoredMessage & LeaseInfo;
export type Wanted = Pick<ClaimRequest, 'max' | 'maxBytes' | 'leaseMs' | 'forWebhook'>;

export interface Claim {
  outcome: ClaimOutcome;
  /** In delivery order. Reading them takes no lock, so the next claim need not wait for it. */
  messages: Promise<LeasedMessage[]>;
}

/** Makes one subscription's claims, and reads the messages that they lease. */
export class Claimer {
  readonly pace = new Pace();

  constructor(
    private readonly exchanges: Exchanges,
    private readonly answers: AnswerBudget,
    private readonly ref: SubscriptionRef,
  ) {}

  async claim({ max, maxBytes, leaseMs, forWebhook }: Wanted, send?: SendClaim): Promise<Claim> {
    const { pace } = this;
    const lease = newLeaseId();
    const request: ClaimRequest = {
      max,
      maxBytes,
      lease,
      leaseMs,
      forWebhook,
      waitedMs: pace.waitedMs(),
      reserve: pace.isFar,
    };
    const expected = Math.min(max, pace.last?.taken ?? 0);
    let askedAt = performance.now();
    let { outcome, rows } = await (send?.(request, expected) ??
      this.exchanges.claim(this.ref, request, expected));
    if (outcome.admitFirst) {
      askedAt = performance.now();
      ({ outcome, rows } = await this.exchanges.claimOnceAdmitted(this.ref, request, expected));
    }
    outcome.askedAt = askedAt;
    pace.note(outcome);
    if (outcome.taken > 0 && outcome.earlyByMs > 0) await sleep(outcome.earlyByMs);

    const allRows = rows.length < outcome.taken ? this.readLarge(outcome, lease) : Promise.resolve(rows);
    return { outcome, messages: allRows.then((all) => this.toMessages(all, outcome, lease)) };
  }

  private toMessages(rows: LeasedRow[], { selectors }: ClaimOutcome, lease: number): LeasedMessage[] {
    const read = messageReader(this.ref.messageType, selectors);
    const messages = rows.map((row) =>
      Object.assign(read(row), { receipt: receiptFor(lease, row.position), attempt: row.attempt }),
    );
    return selectors?.groupBy ? interleaveGroups(messages) : messages;
  }

  /** Messages that there is no memory for are handed back, and spend no attempt. */
  private async readLarge(outcome: ClaimOutcome, lease: number): Promise<LeasedRow[]> {
    const read = (): Promise<LeasedRow[]> => this.exchanges.read(outcome, lease);
    try {
      return await this.answers.admit(this.ref.client, outcome.bytes, read, outcome.leaseMs / 4);
    } catch (error) {
      const everything: SettleOrder = { action: 'release', lease, positions: '{(,)}' };
      await this.exchanges.settle(this.ref, [everything], outcome.taken);
      throw error;
    }
  }
}

/** Each group's first message, then each one's second, and so on: a receiver that works down the list is then fair too. */
function interleaveGroups(messages: LeasedMessage[]): LeasedMessage[] {
  const counts = new Map<string | undefined, number>();
  const rounds: LeasedMessage[][] = [];
  for (const message of messages) {
    const round = counts.get(message.group) ?? 0;
    counts.set(message.group, round + 1);
    (rounds[round] ??= []).push(message);
  }
  return rounds.flat();
}
