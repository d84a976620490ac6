import { type BeforeApplicationShutdown, Injectable, type OnModuleInit } from '@nestjs/common';
import { Chore } from '../database/chore.js';
import { Database } from '../database/database.js';
import { WakeUps } from '../database/wake-ups.js';
import { BusEvents } from '../common/bus-events.js';
import type { SubscriptionRef } from '../protocol/settings.js';
import { AnswerBudget } from './answer-budget.js';
import { Claimer, type LeasedMessage } from './claimer.js';
import { Exchanges } from './exchanges.js';
import { type Pull, type Pulled, WaitingPulls } from './waiting-pulls.js';
import { Settler } from './settler.js';

const SAFETY_POLL_MS = 1000;
const DEAF_POLL_MS = 100;
const KEEP_IDLE_MS = 30_000;

/** Routes pulls and wake-ups to each subscription's `WaitingPulls`. One query polls for all that are waiting. */
@Injectable()
export class PullRouter implements OnModuleInit, BeforeApplicationShutdown {
  private readonly byType = new Map<string, Map<string, WaitingPulls>>();
  private readonly poll = new Chore(
    () => (this.wakeUps.hearing ? SAFETY_POLL_MS : DEAF_POLL_MS),
    () => this.wakeChanged(),
  );
  private closing = false;

  constructor(
    private readonly database: Database,
    private readonly wakeUps: WakeUps,
    private readonly exchanges: Exchanges,
    private readonly settler: Settler,
    private readonly answers: AnswerBudget,
    private readonly events: BusEvents,
  ) {}

  onModuleInit(): void {
    this.wakeUps.listen((topic) => this.wake(topic));
    this.exchanges.onSettle = ({ client, messageType }, send) =>
      this.byType.get(messageType)?.get(client)?.claimWithSettlement(send);
    this.poll.start();
  }

  /** The HTTP server cannot close while a long poll is open. */
  async beforeApplicationShutdown(): Promise<void> {
    this.closing = true;
    await Promise.all([...this.all()].map((pulls) => pulls.close()));
    await this.poll.stop();
  }

  /** If `signal` aborts, whatever was claimed for it is handed back. */
  async pull(ref: SubscriptionRef, pull: Pull): Promise<Pulled> {
    if (pull.signal?.aborted) return { messages: [] };
    const pulled = await this.pullsOn(ref).pull(
      this.closing ? { ...pull, waitMs: 0 } : pull,
      this.wakeUps.hearing,
    );
    const [first] = pulled.messages;
    if (first && pulled.outcome)
      this.events.emit(
        'pulled',
        pulled.outcome.now - pulled.outcome.clockOffset - Date.parse(first.publishedAt),
      );
    if (!pull.signal?.aborted || pulled.messages.length === 0) return pulled;
    await this.handBack(ref, pulled.messages);
    return { messages: [] };
  }

  private handBack(ref: SubscriptionRef, messages: LeasedMessage[]): Promise<unknown> {
    const receipts = messages.map(({ receipt }) => receipt);
    return this.settler.settle(ref, receipts, { action: 'release' });
  }

  private pullsOn(ref: SubscriptionRef): WaitingPulls {
    const byClient = this.byType.get(ref.messageType) ?? new Map<string, WaitingPulls>();
    let pulls = byClient.get(ref.client);
    if (!pulls) {
      const claimer = new Claimer(this.exchanges, this.answers, ref);
      pulls = new WaitingPulls(claimer, (messages) => this.handBack(ref, messages));
      this.byType.set(ref.messageType, byClient.set(ref.client, pulls));
    }
    return pulls;
  }

  private *all(): Iterable<WaitingPulls> {
    for (const byClient of this.byType.values()) yield* byClient.values();
  }

  /** A topic is a type, or a subscription's path. */
  private wake(topic: string): void {
    const [first = '', messageType] = topic.split('/');
    if (messageType !== undefined) this.byType.get(messageType)?.get(first)?.wake();
    else for (const pulls of this.byType.get(first)?.values() ?? []) pulls.wake();
  }

  private async wakeChanged(): Promise<void> {
    this.forgetIdle();
    const watched = [...this.all()].flatMap((pulls) =>
      pulls.hasWaiters && pulls.pace.last ? [{ pulls, seen: pulls.pace.last }] : [],
    );
    if (watched.length === 0) return;
    const ids = watched.map(({ seen }) => seen.subscription);
    const changed = new Set(
      await this.database.call<number[]>(
        'changed_queues',
        ids,
        watched.map(({ seen }) => seen.stamp),
      ),
    );
    for (const { pulls, seen } of watched) if (changed.has(seen.subscription)) pulls.wake();
  }

  /** A subscription whose claims never had an answer goes at once: pulls on made-up names must not pile up. */
  private forgetIdle(): void {
    for (const [messageType, byClient] of this.byType) {
      for (const [client, { hasWaiters, idleSince, pace }] of byClient) {
        if (!hasWaiters && (!pace.last || performance.now() - idleSince > KEEP_IDLE_MS))
          byClient.delete(client);
      }
      if (byClient.size === 0) this.byType.delete(messageType);
    }
  }
}
