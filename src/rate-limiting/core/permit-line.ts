import { type Charge, neverFits, pay, refusal, take, type Usages, type Verdict, waitsMs } from './charges.js';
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

interface PermitRound extends Round<Charges, Verdict> {
  forecast?: Forecast;
}

/** Late timers and other processes make a forecast drift. */
const FORECAST_LIFE_MS = 100;
/** Within what `uniform` lets a waiter catch up. */
const LONGEST_JITTER_MS = 8;

/** Callers waiting for the permits of one key, or of one stack of keys. */
export class PermitLine extends WaitingLine<Charges, Verdict, PermitRound> {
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
    if (this.forecast && now - this.forecast.madeAt < FORECAST_LIFE_MS) round.forecast = this.forecast;

    let served = 0;
    let leastWaitMs = 0;
    for (const waiter of this.waiters) {
      const waitedMs = waiter.queued ? localNow - waiter.arrivedAt : 0;
      const answer = neverFits(waiter.request) ?? take(usages, waiter.request, now, waitedMs);
      const refused = !(answer instanceof Error) && !answer.allowed;
      if (refused && localNow + answer.retryAfterMs <= waiter.deadline) {
        leastWaitMs = answer.retryAfterMs;
        round.wakeAt = localNow + leastWaitMs + this.jitterMs(leastWaitMs);
        break;
      }
      round.answers.set(waiter, answer);
      if (refused || !waiter.queued) round.forecast = undefined;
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
        round.answers.set(waiter, refusal(usages, waiter.request, now, waits));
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

function after(forecast: Forecast, { request }: Waiter<Charges, Verdict>, now: number): Forecast {
  const usages = [...forecast.usages];
  const start = Math.max(now, forecast.at);
  const at = start + Math.max(...waitsMs(usages, request, start));
  pay(usages, request, at, at - now);
  const alike = !forecast.request || (forecast.shorter && sameCharges(forecast.request, request));
  return { usages, at, madeAt: forecast.madeAt, request, shorter: alike ? forecast : undefined };
}

function sameCharges(some: Charges, others: Charges): boolean {
  return some.every(({ cost, rule }, index) => {
    const other = others[index];
    return cost === other?.cost && samePolicy(rule.policy, other.rule.policy);
  });
}
