import { available, block, callsInInterval, resetMs, retryAfterMs, spend, unspend } from './algorithms.js';
import { NeverFitsError } from './errors.js';
import type { Policy } from './policy.js';
import type { Cell } from './store.js';
import type { Payment, Usage } from './usage.js';

export interface Decision {
  allowed: boolean;
  /** Permits left after this call. */
  remaining: number;
  /** When a refused call would be admitted; 0 if it was. */
  retryAfterMs: number;
  /** When the key has all of its permits again. */
  resetMs: number;
}

/** What one call asks of one limit. */
export interface Charge extends Cell {
  /** Read at each decision, so that a new policy reaches callers who already wait. */
  readonly rule: { readonly policy: Policy };
  readonly cost: number;
  /** How long the key is refused once it is over its limit. 0 for no block. */
  readonly blockMs: number;
  /** Whether a call that succeeds gets its permits back. */
  readonly countsFailures: boolean;
}

export interface Standing extends Decision {
  callsInInterval: number;
  /** When the charge was paid, on the store's clock. */
  paidAt: number | undefined;
}

/** The answer to a call's charges, which are paid all or none. */
export interface Ruling {
  allowed: boolean;
  retryAfterMs: number;
  /** One for each charge, unless it repeats another, or the store failed and the call was let through. */
  standings: (Standing | undefined)[];
}

export type Usages = (Usage | undefined)[];

export function neverFits(charges: readonly Charge[]): NeverFitsError | undefined {
  const charge = charges.find(({ rule, cost }) => cost > rule.policy.burst);
  return charge && new NeverFitsError(charge.cost, charge.rule.policy.burst);
}

export function canPay(usages: Usages, charges: readonly Charge[], now: number, waitedMs: number): boolean {
  return charges.every(
    ({ rule, cost }, index) => available(usages[index], rule.policy, now, waitedMs) >= cost,
  );
}

/** Pays the charges out of `usages`, whether or not the permits are there. */
export function grant(usages: Usages, charges: readonly Charge[], now: number, waitedMs: number): Ruling {
  const standings = charges.map((charge, index) => {
    const { policy } = charge.rule;
    const usage = (usages[index] = spend(usages[index], policy, now, charge.cost, waitedMs));
    if (blocksOnFailures(charge)) usage.running = [...stillRunning(usage), [usage.at, charge.cost]];
    return standing(usage, policy, now, 0, usage.at);
  });
  return { allowed: true, retryAfterMs: 0, standings };
}

export function waitsMs(usages: Usages, charges: readonly Charge[], now: number): number[] {
  return charges.map(({ rule, cost }, index) => retryAfterMs(usages[index], rule.policy, now, cost));
}

/** Refuses a call that would have to wait `waits`, and starts the block of each limit that it is over. */
export function refuse(usages: Usages, charges: readonly Charge[], now: number, waits: number[]): Ruling {
  const standings = charges.map(({ rule: { policy }, cost, blockMs, countsFailures }, index) => {
    let waitMs = waits[index] ?? 0;
    // A call is also refused for another limit's sake, or to keep it behind those who wait.
    if (blockMs > 0 && !countsFailures && available(usages[index], policy, now) < cost) {
      usages[index] = block(usages[index], policy, now, blockMs);
      waitMs = Math.max(waitMs, retryAfterMs(usages[index], policy, now, cost));
    }
    return standing(usages[index], policy, now, waitMs, undefined);
  });
  return { allowed: false, retryAfterMs: Math.max(...standings.map((each) => each.retryAfterMs)), standings };
}

/** The usage once a call that paid at `paidAt` has its permits back. */
export function afterRefund(usage: Usage, { cost }: Charge, paidAt: number): Usage {
  return withoutRunning(unspend(usage, cost, paidAt), [paidAt, cost]);
}

/** The usage once a call that paid at `paidAt` has failed. Calls that still run cannot start the block. */
export function afterFailure(before: Usage, charge: Charge, paidAt: number, now: number): Usage {
  const usage = withoutRunning(before, [paidAt, charge.cost]);
  const failed = stillRunning(usage).reduce((left, [at, cost]) => unspend(left, cost, at), usage);
  const { policy } = charge.rule;
  const isLast = usage !== before && available(failed, policy, usage.at) < charge.cost;
  return isLast ? block(usage, policy, now, charge.blockMs) : usage;
}

export function blocksOnFailures({ blockMs, countsFailures }: Charge): boolean {
  return countsFailures && blockMs > 0;
}

/** A process that dies never reports how its calls ended, so they are forgotten after an interval. */
function stillRunning({ running = [], at, policy }: Usage): Payment[] {
  return running.filter(([paidAt]) => at - paidAt < policy.intervalMs);
}

function withoutRunning(usage: Usage, [paidAt, cost]: Payment): Usage {
  const { running = [] } = usage;
  const index = running.findIndex((each) => each[0] === paidAt && each[1] === cost);
  if (index === -1) return usage;
  return { ...usage, running: running.length > 1 ? running.toSpliced(index, 1) : undefined };
}

function standing(
  usage: Usage | undefined,
  policy: Policy,
  now: number,
  waitMs: number,
  paidAt: number | undefined,
): Standing {
  return {
    allowed: waitMs === 0,
    remaining: available(usage, policy, now),
    retryAfterMs: waitMs,
    resetMs: resetMs(usage, policy, now),
    callsInInterval: callsInInterval(usage, policy, now),
    paidAt,
  };
}
