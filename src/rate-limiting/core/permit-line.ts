import {
  canPay,
  type Charge,
  grant,
  neverFits,
  refuse,
  type Ruling,
  type Usages,
  waitsMs,
} from './charges.js';
import { samePolicy } from './policy.js';
import { usageFormat } from './usage-format.js';
import { type Round, type Waiter, WaitingLine } from './waiting-line.js';

type Charges = readonly Charge[];

/** The usage once everyone in line has been served. It tells a newcomer's turn without a walk down the line. */
interface Forecast {
  usages: Usages;
  /** The last waiter's turn. */
  at: number;
  madeAt: number;
  /** What the last waiter asks for. */
  request?: Charges;
  /** The forecast with one waiter fewer. Kept while all ask for the same, since it then matters not who leaves. */
  shorter?: Forecast;
}

interface PermitRound extends Round<Charges, Ruling> {
  forecast?: Forecast;
}

/** Late timers and other processes make a forecast drift. */
const FORECAST_LIFE_MS = 100;
/** Within what `uniform` lets a waiter catch up. */
const LONGEST_JITTER_MS = 8;

/** Callers waiting for the permits of one key, or of one stack of keys. */
export class PermitLine extends WaitingLine<Charges, Ruling, PermitRound> {
  private forecast?: Forecast;

  /** For when the policy or the usage has changed under the waiters. */
  reconsider(): void {
    this.forecast = undefined;
    this.wake();
  }

  protected serve(): PermitRound | Promise<PermitRound> | undefined {
    const [first] = this.waiters;
    return (
      first &&
      this.store.update({
        format: usageFormat,
        cells: first.request,
        timeoutMs: first.patience.storeTimeoutMs,
        apply: (usages, now) => this.decide(usages, now),
        isDraw,
        redraw,
      })
    );
  }

  protected onServed({ forecast }: PermitRound): void {
    this.forecast = forecast;
  }

  protected override onLeft(): void {
    this.forecast = this.forecast?.shorter;
  }

  private decide(usages: Usages, now: number): PermitRound {
    const localNow = this.store.clock.now();
    const round: PermitRound = { answers: new Map(), queued: [], wakeAt: Infinity };
    if (this.forecast && Math.abs(now - this.forecast.madeAt) < FORECAST_LIFE_MS)
      round.forecast = this.forecast;

    let served = 0;
    let leastWaitMs = 0;
    for (const waiter of this.waiters) {
      const waitedMs = waiter.queued ? localNow - waiter.arrivedAt : 0;
      const { request } = waiter;
      const tooCostly = neverFits(request);
      const waits =
        tooCostly || canPay(usages, request, now, waitedMs) ? undefined : waitsMs(usages, request, now);
      if (waits && localNow + Math.max(...waits) <= waiter.deadline) {
        leastWaitMs = Math.max(...waits);
        round.wakeAt = localNow + leastWaitMs + this.jitterMs(leastWaitMs);
        break;
      }
      const answer = waits
        ? refuse(usages, request, now, waits)
        : (tooCostly ?? grant(usages, request, now, waitedMs));
      round.answers.set(waiter, answer);
      if (waits || !waiter.queued) round.forecast = undefined;
      if (!this.undecided.has(waiter)) served++;
    }

    for (const waiter of this.undecided) {
      if (round.answers.has(waiter)) continue;
      const forecast = (round.forecast ??= this.foresee(usages, now, round));
      const start = Math.max(now, forecast.at);
      const waits = waitsMs(forecast.usages, waiter.request, start).map((waitMs) =>
        Math.max(leastWaitMs, start - now + waitMs),
      );
      const inTime = localNow + Math.max(...waits) <= waiter.deadline;
      if (inTime && !waiter.queued && this.hasRoom(waiter, round, served)) {
        round.queued.push(waiter);
        round.forecast = after(forecast, waiter, now);
      } else {
        round.answers.set(waiter, refuse(usages, waiter.request, now, waits));
      }
    }
    return round;
  }

  private foresee(usages: Usages, now: number, round: PermitRound): Forecast {
    let forecast: Forecast = { usages: [...usages], at: now, madeAt: now };
    for (const waiter of this.waiters) {
      if (!round.answers.has(waiter) && !this.undecided.has(waiter)) forecast = after(forecast, waiter, now);
    }
    return forecast;
  }

  /** Without it, the process nearest to the store would win every permit. */
  private jitterMs(waitMs: number): number {
    return this.store.shared ? Math.round(Math.random() * Math.min(LONGEST_JITTER_MS, waitMs / 4)) : 0;
  }
}

function isDraw({ answers, queued, wakeAt }: PermitRound): boolean {
  const isGrant = (answer: Ruling | Error) => !(answer instanceof Error) && answer.allowed;
  if (queued.length > 0 || wakeAt !== Infinity || ![...answers.values()].every(isGrant)) return false;
  // An offer speaks for one limit, so it cannot vouch for a waiter who has another.
  const requests = [...answers.keys()].map(({ request }) => request);
  return requests.every((request) => samePolicies(request, requests[0] as Charges));
}

function redraw(usages: Usages, now: number, round: PermitRound): PermitRound {
  for (const waiter of round.answers.keys()) round.answers.set(waiter, grant(usages, waiter.request, now, 0));
  return round;
}

function after(forecast: Forecast, { request }: Waiter<Charges, Ruling>, now: number): Forecast {
  const usages = [...forecast.usages];
  const start = Math.max(now, forecast.at);
  const at = start + Math.max(...waitsMs(usages, request, start));
  grant(usages, request, at, at - now);
  const alike = !forecast.request || (forecast.shorter && sameCharges(forecast.request, request));
  return { usages, at, madeAt: forecast.madeAt, request, shorter: alike ? forecast : undefined };
}

function sameCharges(some: Charges, others: Charges): boolean {
  return samePolicies(some, others) && some.every(({ cost }, index) => cost === others[index]?.cost);
}

/** The waiters of one line ask for the same keys, in the same order. */
function samePolicies(some: Charges, others: Charges): boolean {
  return some.every(({ rule }, index) => samePolicy(rule.policy, (others[index] as Charge).rule.policy));
}
