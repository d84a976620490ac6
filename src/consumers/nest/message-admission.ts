import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../common/backoff.js';
import { LONGEST_TIMER_MS } from '../../common/time-limit.js';
import { type Admission, admit, type Demand, isRateDemand } from '../../rate-limiting/core/admission.js';
import { ConcurrencyLimitExceededError, StoreUnavailableError } from '../../rate-limiting/core/errors.js';
import type { KeyRefusal, MessageLimits, Report } from '../loop/settings.js';

const allowanceOf = ({ space, key }: Demand) => `${space.length}:${space}${key}`;

/** Takes one message through its limits: its keys' slots, then the common slots, then all of its permits together. */
export class MessageAdmission implements MessageLimits {
  readonly keys: string[];
  readonly exclusiveKey: string | undefined;
  private readonly keyedSlots: Demand[];
  private readonly keyedRates: Demand[];
  private readonly slotKey: string;
  private readonly rateKeys: string[];
  private readonly admissions: Admission[] = [];

  constructor(
    keyed: Demand[],
    private readonly common: Demand[],
    private readonly report: Report,
  ) {
    this.keyedSlots = keyed.filter((demand) => !isRateDemand(demand));
    this.keyedRates = keyed.filter(isRateDemand);
    // Limits that all have the same key share one line, which keeps that key's messages in order.
    const onlyKey =
      new Set(keyed.map(({ key }) => key)).size === 1 ? keyed.map(allowanceOf).join() : undefined;
    this.slotKey = onlyKey ?? this.keyedSlots.map(allowanceOf).join();
    this.rateKeys = this.keyedRates.map((rate) => onlyKey ?? allowanceOf(rate));
    this.keys = [this.slotKey, ...this.rateKeys];
    const isExclusive = keyed.some((demand) => !isRateDemand(demand) && demand.limit === 1);
    this.exclusiveKey = isExclusive ? this.slotKey : undefined;
  }

  async admit(waits: boolean, signal: AbortSignal): Promise<KeyRefusal | 'common limit' | undefined> {
    const { keyedSlots, keyedRates, common } = this;
    // Permits are waited for together, so beside a key's rate a common rate cannot wait in the limiter either.
    const waitsFor = (demand: Demand) => waits && !(keyedRates.length > 0 && isRateDemand(demand));
    for (;;) {
      const needsSlots = keyedSlots.length > 0 && this.admissions.length === 0;
      if (needsSlots && !(await this.take(keyedSlots, () => false, signal)))
        return { key: this.slotKey, turn: (cancel) => this.waitForSlots(cancel) };
      const admission = await this.take([...keyedRates, ...common], waitsFor, signal);
      if (admission?.allowed) return undefined;

      await this.release(false);
      const pauseMs = Math.min(admission?.retryAfterMs ?? 0, LONGEST_TIMER_MS);
      const pause = (signal: AbortSignal) => sleep(pauseMs, undefined, { signal });
      const key = this.rateKeys.find((_key, index) => admission?.standings[index]?.allowed === false);
      if (key !== undefined) return { key, turn: pause };
      if (!waits) return 'common limit';
      await pause(signal);
    }
  }

  async release(failed: boolean): Promise<void> {
    await Promise.all(this.admissions.splice(0).flatMap(({ finish }) => finish?.(!failed) ?? []));
  }

  /** Waiting in the limiter's own line gives each instance its turn at the key. */
  private async waitForSlots(signal: AbortSignal): Promise<void> {
    await this.take(this.keyedSlots, () => true, signal);
    if (signal.aborted) await this.release(false);
  }

  /** Resolves to nothing if a slot was refused. While the store is down it keeps trying. */
  private async take(
    demands: Demand[],
    waitsFor: (demand: Demand) => boolean,
    signal: AbortSignal,
  ): Promise<Admission | undefined> {
    const asked = demands.map((demand) => withPatience(demand, waitsFor(demand)));
    for (let failures = 1; ; failures++) {
      try {
        const admission = await admit(asked, signal);
        if (admission.allowed) this.admissions.push(admission);
        return admission;
      } catch (error) {
        if (error instanceof ConcurrencyLimitExceededError) return undefined;
        if (!(error instanceof StoreUnavailableError)) throw error;
        this.report(error, 'limit');
      }
      await sleep(backoffMs(failures), undefined, { signal });
    }
  }
}

/** A refusal only makes a message wait elsewhere, so it must not start a block. The loop bounds how many wait. */
function withPatience(demand: Demand, waits: boolean): Demand {
  const patience = { ...demand.patience, maxWaitMs: waits ? Infinity : 0, maxWaiters: Infinity };
  return isRateDemand(demand) && !demand.countsFailures
    ? { ...demand, patience, blockMs: 0 }
    : { ...demand, patience };
}
