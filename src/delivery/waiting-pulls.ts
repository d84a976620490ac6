import { LONGEST_TIMER_MS } from '../common/time-limit.js';
import { LIMITS } from '../protocol/limits.js';
import { type ClaimOutcome, waitsForSlots } from '../queue/outflow/claim.js';
import type { Claim, Claimer, LeasedMessage, Wanted } from './claimer.js';
import type { SendClaim } from './exchanges.js';
import type { Pace } from './pace.js';

/** A receiver that is back within this time was only settling its last messages. */
const BRIEF_ABSENCE_MS = 50;
/** A pull that waits this long also sees a poll, so it can rely on being woken. */
const PATIENT_MS = 2000;

export interface Pull extends Wanted {
  waitMs: number;
  signal: AbortSignal | undefined;
}

export interface Pulled {
  messages: LeasedMessage[];
  /** Of the claim that leased them. */
  outcome?: ClaimOutcome;
}

interface Waiter extends Pull {
  /** The number of the first round that starts after it came. */
  firstRound: number;
  /** How many rounds under way were started for it. */
  rounds: number;
  resolve: (pulled: Pulled) => void;
  reject: (error: unknown) => void;
  stopWatching(): void;
}

/**
 * This instance's pulls on one subscription. They are served in order, in rounds: one claim for as many as it can serve.
 * Rounds take turns, except where a uniform rate needs more than one in a round trip.
 */
export class WaitingPulls {
  idleSince = performance.now();
  readonly pace: Pace;

  private readonly waiters = new Set<Waiter>();
  /** Out of time, but owed the result of a claim. */
  private readonly leaving = new Set<Waiter>();
  private readonly rounds = new Set<Promise<void>>();
  /** Something may have changed since the latest round began. */
  private woken = true;
  private isScheduled = false;
  private roundsStarted = 0;
  private roundsEnded = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly claimer: Claimer,
    private readonly handBack: (messages: LeasedMessage[]) => Promise<unknown>,
  ) {
    this.pace = claimer.pace;
  }

  get hasWaiters(): boolean {
    return this.waiters.size > 0;
  }

  /**
   * Resolves with no messages when the wait ends or `signal` aborts, unless a claim had already been made for it.
   * `hearing` says that other instances' wake-ups arrive.
   */
  pull(pull: Pull, hearing: boolean): Promise<Pulled> {
    if (!this.hasWaiters && performance.now() - this.idleSince > BRIEF_ABSENCE_MS) this.pace.forgetWaiting();
    return new Promise((resolve, reject) => {
      const { waitMs, signal } = pull;
      const onAbort = (): void => this.dismiss(waiter);
      const onTimeout = (): void =>
        waiter.firstRound > this.roundsEnded ? void this.leaving.add(waiter) : this.dismiss(waiter);
      const timer = waitMs > 0 && waitMs < Infinity ? setTimeout(onTimeout, waitMs) : undefined;
      const stopWatching = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', onAbort);
      };
      // A receiver that is straight back for more would only be told again what the latest claim has just said.
      const isAnswered = hearing && waitMs >= PATIENT_MS && this.isFreshFor(pull);
      const firstRound = isAnswered ? this.roundsEnded : this.roundsStarted + 1;
      const waiter: Waiter = { ...pull, firstRound, rounds: 0, resolve, reject, stopWatching };
      signal?.addEventListener('abort', onAbort);
      this.waiters.add(waiter);
      if (waitMs === 0) this.leaving.add(waiter);
      if (isAnswered) this.wakeIn(this.pace.nextChanceInMs());
      else this.wake();
    });
  }

  /** The round starts after a turn of the event loop, so that pulls that have already arrived share its claim. */
  wake(): void {
    this.woken = true;
    if (!this.hasWaiters || this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      if (!this.woken) return;
      for (let more = this.roundsAtOnce() - this.rounds.size; more > 0; more--) this.startRound();
    });
  }

  /** Claims in a settlement's round trip, if the pulls here may be waiting for the slots or the keys that it frees. */
  claimWithSettlement(send: SendClaim): void {
    const { last } = this.pace;
    if (last && (waitsForSlots(last) || last.selectors) && this.rounds.size === 0) this.startRound(send);
  }

  /** Ends the waits, and resolves when no round is left that could lease messages for nobody. */
  async close(): Promise<void> {
    for (const waiter of this.waiters) this.dismiss(waiter);
    await Promise.all(this.rounds);
  }

  private isFreshFor({ forWebhook }: Pull): boolean {
    const { last, answeredAt } = this.pace;
    const isSettled = !this.woken && this.rounds.size === 0;
    return (
      isSettled && forWebhook === Boolean(last?.webhook) && performance.now() - answeredAt < BRIEF_ABSENCE_MS
    );
  }

  private wakeIn(ms: number): void {
    clearTimeout(this.timer);
    if (ms === 0) this.wake();
    else if (this.hasWaiters && ms <= LONGEST_TIMER_MS) this.timer = setTimeout(() => this.wake(), ms);
  }

  private dismiss(waiter: Waiter): void {
    if (waiter.rounds > 0) this.leaving.add(waiter);
    else this.remove(waiter).resolve({ messages: [] });
  }

  private remove(waiter: Waiter): Waiter {
    waiter.stopWatching();
    this.waiters.delete(waiter);
    this.leaving.delete(waiter);
    if (!this.hasWaiters) {
      clearTimeout(this.timer);
      this.idleSince = performance.now();
    }
    return waiter;
  }

  /**
   * Rounds may overtake each other, so a lone receiver, which is owed its messages in order, has one at a time.
   * A webhook posts side by side anyway, and pulls again at once.
   */
  private roundsAtOnce(): number {
    const { claimsAtOnce, messagesPerClaim } = this.pace;
    if (claimsAtOnce === 1 || this.leaving.size > 0) return 1;
    if (this.pace.last?.webhook) return claimsAtOnce;
    let claimsWithRoom = 0;
    for (const { max } of this.waiters) claimsWithRoom += Math.min(1, max / messagesPerClaim);
    return Math.min(Math.max(1, Math.floor(claimsWithRoom)), claimsAtOnce);
  }

  private startRound(send?: SendClaim): void {
    const [first] = this.waiters;
    if (!first) return;
    const number = ++this.roundsStarted;
    const batch = this.servedBy(first);
    this.woken = false;
    for (const waiter of batch) waiter.rounds++;
    const round = this.claimFor(batch, send)
      .catch((error: unknown) => this.fail(number, error))
      .then(() => {
        this.rounds.delete(round);
        for (const waiter of batch) waiter.rounds--;
        this.endRound(number);
      });
    this.rounds.add(round);
  }

  private async claimFor(batch: Waiter[], send?: SendClaim): Promise<void> {
    const first = batch[0] as Waiter;
    const { maxBytes, leaseMs, forWebhook } = first;
    const max = batch.reduce((sum, waiter) => sum + waiter.max, 0);
    const claim = await this.claimer.claim({ max, maxBytes, leaseMs, forWebhook }, send);
    const shared = this.share(claim, first);
    if (shared < claim.outcome.taken) await this.handBack((await claim.messages).slice(shared));
  }

  private fail(round: number, error: unknown): void {
    this.woken = true;
    for (const waiter of this.waiters) if (waiter.firstRound <= round) this.remove(waiter).reject(error);
  }

  private endRound(round: number): void {
    const nextChanceInMs = this.pace.nextChanceInMs();
    // Far from the database another permit is always due by the next claim, but a pull that is out of time cannot wait for it.
    if (nextChanceInMs > 0 || this.pace.isOutOfPermits) {
      this.roundsEnded = Math.max(this.roundsEnded, round);
      for (const waiter of this.leaving) if (waiter.firstRound <= this.roundsEnded) this.dismiss(waiter);
    }
    this.wakeIn(this.woken ? 0 : nextChanceInMs);
  }

  /** The longest run from the front that one lease can serve, if it is taken for a pull such as `like`. */
  private servedBy(like: Pull): Waiter[] {
    const batch: Waiter[] = [];
    let max = 0;
    for (const waiter of this.waiters) {
      if (waiter.leaseMs !== like.leaseMs || waiter.forWebhook !== like.forWebhook) break;
      if (batch.length > 0 && (like.maxBytes ?? waiter.maxBytes) !== undefined) break;
      if (max + waiter.max > LIMITS.batchMessages) break;
      batch.push(waiter);
      max += waiter.max;
    }
    return batch;
  }

  /**
   * An earlier round may have served the pulls that this one was started for, so it serves those at the front now.
   * Returns how many messages they had room for.
   */
  private share({ outcome, messages }: Claim, like: Pull): number {
    const webhookRemoved = like.forWebhook && !outcome.webhook;
    // A claim for a removed webhook takes nothing, so the ordinary pulls that wait behind it need a claim of their own.
    if (webhookRemoved) this.wake();
    let shared = 0;
    for (const waiter of this.servedBy(like)) {
      if (shared >= outcome.taken && !webhookRemoved) break;
      const from = shared;
      shared += waiter.max;
      this.remove(waiter);
      messages.then(
        (all) => waiter.resolve({ messages: all.slice(from, from + waiter.max), outcome }),
        waiter.reject,
      );
    }
    return shared;
  }
}
