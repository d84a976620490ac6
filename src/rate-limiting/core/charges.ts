import { available, callsInInterval, resetMs, retryAfterMs, spend, type Usage } from './algorithms.js';
import { NeverFitsError } from './errors.js';
import type { Policy } from './policy.js';
import type { Cell } from './store.js';

export interface Decision {
  allowed: boolean;
  /** Permits left after this call. */
  remaining: number;
  /** When a refused call would be admitted; 0 if it was. */
  retryAfterMs: number;
  /** When the window ends, or the bucket is full again. */
  resetMs: number;
}

/** What one call asks of one limit. */
export interface Charge extends Cell {
  /** Read at each decision, so that a new policy reaches callers who already wait. */
  readonly rule: { readonly policy: Policy };
  readonly cost: number;
}

export interface Standing extends Decision {
  callsInInterval: number;
}

/** The answer to a call's charges, which are paid all or none. */
export interface Verdict {
  allowed: boolean;
  retryAfterMs: number;
  /** One for each charge; none if the store failed and the call was let through. */
  standings: Standing[];
  /** When the charges were paid, on the store's clock. */
  paidAt?: number;
}

export interface OverLimit {
  limit: number;
  intervalMs: number;
  callsInInterval: number;
  retryAfterMs: number;
  /** Undefined if the call gave none. */
  key: string | undefined;
}

export type Usages = (Usage | undefined)[];

export function neverFits(charges: readonly Charge[]): NeverFitsError | undefined {
  const charge = charges.find(({ rule, cost }) => cost > rule.policy.burst);
  return charge && new NeverFitsError(charge.cost, charge.rule.policy.burst);
}

/** Pays the charges out of `usages` if all of them can be paid. */
export function take(usages: Usages, charges: readonly Charge[], now: number, waitedMs: number): Verdict {
  const allowed = charges.every(
    ({ rule, cost }, index) => available(usages[index], rule.policy, now, waitedMs) >= cost,
  );
  if (!allowed) return refusal(usages, charges, now, waitsMs(usages, charges, now));
  pay(usages, charges, now, waitedMs);
  const standings = charges.map(({ rule }, index) => standing(usages[index], rule.policy, now, 0));
  return { allowed, retryAfterMs: 0, standings, paidAt: now };
}

export function pay(usages: Usages, charges: readonly Charge[], now: number, waitedMs: number): void {
  charges.forEach(({ rule, cost }, index) => {
    usages[index] = spend(usages[index], rule.policy, now, cost, waitedMs);
  });
}

export function waitsMs(usages: Usages, charges: readonly Charge[], now: number): number[] {
  return charges.map(({ rule, cost }, index) => retryAfterMs(usages[index], rule.policy, now, cost));
}

export function refusal(usages: Usages, charges: readonly Charge[], now: number, waits: number[]): Verdict {
  const standings = charges.map(({ rule }, index) =>
    standing(usages[index], rule.policy, now, waits[index] ?? 0),
  );
  return { allowed: false, retryAfterMs: Math.max(...waits), standings };
}

export function overLimit(
  { limit, intervalMs }: Policy,
  refused: Standing,
  key: string | undefined,
): OverLimit {
  return {
    limit,
    intervalMs,
    callsInInterval: refused.callsInInterval,
    retryAfterMs: refused.retryAfterMs,
    key,
  };
}

function standing(usage: Usage | undefined, policy: Policy, now: number, waitMs: number): Standing {
  return {
    allowed: waitMs === 0,
    remaining: available(usage, policy, now),
    retryAfterMs: waitMs,
    resetMs: resetMs(usage, policy, now),
    callsInInterval: callsInInterval(usage, policy, now),
  };
}
