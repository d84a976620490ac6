import type { ClaimOutcome } from '../queue/outflow/claim.js';
import { JUST_RAN_OUT_MS } from '../queue/outflow/rate.js';
import { CATCH_UP_MS } from '../rate-limiting/core/policy.js';

/** The shortest round trip seen grows by this with each claim, so that it follows a database that has moved away. */
const ROUND_TRIP_DRIFT_MS = 0.05;
const MAX_CLAIMS_AT_ONCE = 4;
/** The shortest round trip is this much shorter than a usual one. */
const JITTER_MS = 2;
/** A claim that nobody comes for must be handed back before its lease ends, or its messages spend an attempt. */
const ROUND_TRIPS_TO_HAND_BACK = 10;

/** Works out from a subscription's latest claim when the next is worth making, and how to keep up with its rate. */
export class Pace {
  last: ClaimOutcome | undefined;
  answeredAt = 0;

  private backlogSince: number | undefined;
  private ranOutAt = -Infinity;
  private roundTripMs = Infinity;

  note(outcome: ClaimOutcome): void {
    this.last = outcome;
    this.answeredAt = performance.now();
    this.roundTripMs = Math.min(this.answeredAt - outcome.askedAt, this.roundTripMs + ROUND_TRIP_DRIFT_MS);
    this.backlogSince = outcome.backlog ? (this.backlogSince ?? this.answeredAt) : undefined;
    if (this.isOutOfPermits) this.ranOutAt = this.answeredAt;
  }

  /** True if the latest claim left the rate no permit. */
  get isOutOfPermits(): boolean {
    const { last } = this;
    return last !== undefined && (last.nextPermitAt ?? 0) > last.now + last.earlyByMs;
  }

  /** Permits that fell due while no receiver was there are not made up for. */
  forgetWaiting(): void {
    this.backlogSince = undefined;
  }

  /** How long receivers will have waited for the rate, when a claim that is sent now arrives. */
  waitedMs(): number {
    if (this.backlogSince === undefined) return 0;
    return Math.ceil(performance.now() - this.backlogSince + this.roundTripMs);
  }

  /** True if a receiver's two round trips, to settle and to claim, take longer than a uniform rate makes up for. */
  get isFar(): boolean {
    return 2 * this.roundTripMs > CATCH_UP_MS;
  }

  /** The most messages that a uniform rate gives one claim. */
  get messagesPerClaim(): number {
    return 1 + CATCH_UP_MS * (this.last?.uniformPerMs ?? Infinity);
  }

  /** A uniform rate forgets the permits that nobody claims within `CATCH_UP_MS`, which may be less than a round trip. */
  get claimsAtOnce(): number {
    const { last, roundTripMs } = this;
    if (!last?.backlog || !last.slotsLeft || (last.uniformPerMs ?? 0) * roundTripMs <= 1) return 1;
    const isHeldByRate = this.answeredAt - this.ranOutAt < JUST_RAN_OUT_MS;
    if (!isHeldByRate || last.leaseMs < ROUND_TRIPS_TO_HAND_BACK * roundTripMs) return 1;
    return Math.min(Math.ceil((roundTripMs + JITTER_MS) / CATCH_UP_MS), MAX_CLAIMS_AT_ONCE);
  }

  /** How long until another claim could succeed, if nothing else changes. Infinity: not until something does. */
  nextChanceInMs(): number {
    if (!this.last) return 0;
    const { now, backlog, slotsLeft, nextPermitAt, wakeAt } = this.last;
    // A claim sent now reaches the database a round trip later than the last one did, plus the time since its answer.
    const arrivesAt =
      now + Math.floor(performance.now() - this.answeredAt + Math.max(0, this.roundTripMs - 1));
    if (backlog && slotsLeft) return Math.max(0, (nextPermitAt ?? 0) - arrivesAt);
    return wakeAt === null ? Infinity : Math.max(1, wakeAt - arrivesAt);
  }
}
