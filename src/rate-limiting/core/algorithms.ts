import { CATCH_UP_MS, type Policy, samePolicy } from './policy.js';

/**
 * What one key has used: plain JSON, and all whole numbers. It may be read under any policy, not only
 * the one that wrote it. Times are milliseconds on the clock of whoever keeps it.
 */
export interface Usage {
  /** The latest spend. An earlier `now` counts as this moment, so time never goes backwards. */
  at: number;
  /** What the bucket lacked at `at`. A permit adds `intervalMs`, and each millisecond repays `limit`. */
  owed: number;
  /** The first call of the current interval. */
  startedAt: number;
  /** Permits spent since `startedAt`. */
  count: number;
  /** The policy of the latest spend, which gives `owed` its unit. */
  policy: Policy;
}

/** Permits spent in the interval that holds `now`, under any algorithm. */
export function callsInInterval(usage: Usage | undefined, policy: Policy, now: number): number {
  return usage && Math.max(now, usage.at) < usage.startedAt + policy.intervalMs ? usage.count : 0;
}

/** Whole permits to be had at `now` by a caller that has been queued for `waitedMs`. */
export function available(usage: Usage | undefined, policy: Policy, now: number, waitedMs = 0): number {
  if (policy.algorithm === 'fixed-window')
    return Math.max(0, policy.limit - callsInInterval(usage, policy, now));
  return Math.max(
    0,
    Math.floor((capacity(policy) - owedAt(usage, policy, now, waitedMs)) / policy.intervalMs),
  );
}

/** The usage after `cost` permits, had or not. A bucket repays an overdraft; a window forgets it when it ends. */
export function spend(
  usage: Usage | undefined,
  policy: Policy,
  now: number,
  cost: number,
  waitedMs = 0,
): Usage {
  return spendInto({ at: 0, owed: 0, startedAt: 0, count: 0, policy }, usage, policy, now, cost, waitedMs);
}

/** `spend` without an allocation: writes to `next`, which may be `usage` itself. */
export function spendInto(
  next: Usage,
  usage: Usage | undefined,
  policy: Policy,
  now: number,
  cost: number,
  waitedMs: number,
): Usage {
  const at = usage ? Math.max(now, usage.at) : now;
  const count = callsInInterval(usage, policy, now);
  next.owed =
    policy.algorithm === 'fixed-window' ? 0 : owedAt(usage, policy, now, waitedMs) + cost * policy.intervalMs;
  next.startedAt = usage && count > 0 ? usage.startedAt : at;
  next.count = count + cost;
  next.at = at;
  next.policy = policy;
  return next;
}

/** Undoes a spend made at `spentAt`. After a later spend that could not be exact, so nothing is undone. */
export function unspend(usage: Usage | undefined, cost: number, spentAt: number): Usage | undefined {
  if (!usage || usage.at > spentAt || usage.count < cost) return usage;
  const { algorithm, intervalMs } = usage.policy;
  const owed = algorithm === 'fixed-window' ? 0 : usage.owed - cost * intervalMs;
  return { ...usage, owed, count: usage.count - cost };
}

/**
 * How long until `cost` permits are available; 0 if they are now. A cost above `burst` is read as a queue
 * of callers who take the permits as they come.
 */
export function retryAfterMs(usage: Usage | undefined, policy: Policy, now: number, cost: number): number {
  if (policy.algorithm === 'fixed-window') {
    const count = Math.min(policy.limit, callsInInterval(usage, policy, now));
    const windowsAhead = Math.ceil((count + cost) / policy.limit) - 1;
    if (windowsAhead <= 0) return 0;
    return (usage && count > 0 ? usage.startedAt - now : 0) + windowsAhead * policy.intervalMs;
  }
  const lacking = owedAt(usage, policy, now, 0) - (capacity(policy) - cost * policy.intervalMs);
  return repaymentMs(lacking, usage, policy, now);
}

/** How long until the window ends or the bucket is full. */
export function resetMs(usage: Usage | undefined, policy: Policy, now: number): number {
  if (policy.algorithm !== 'fixed-window')
    return repaymentMs(owedAt(usage, policy, now, 0), usage, policy, now);
  return usage && callsInInterval(usage, policy, now) > 0 ? usage.startedAt + policy.intervalMs - now : 0;
}

/** From this moment the usage says no more than `undefined` does, and a store may forget it. */
export function expiresAt({ at, owed, startedAt, policy }: Usage): number {
  const intervalEnd = startedAt + policy.intervalMs;
  if (policy.algorithm === 'fixed-window') return intervalEnd;
  return Math.max(intervalEnd, at + Math.ceil(owed / policy.limit) + CATCH_UP_MS);
}

function capacity({ algorithm, limit, intervalMs, burst }: Policy): number {
  // Above one permit a millisecond the clock cannot space them, so all that fall due in a tick are given in it.
  return burst * intervalMs + (algorithm === 'uniform' && limit > intervalMs ? limit - 1 : 0);
}

function owedAt(usage: Usage | undefined, policy: Policy, now: number, waitedMs: number): number {
  const least =
    policy.algorithm === 'uniform' ? 0 - Math.min(Math.floor(waitedMs), CATCH_UP_MS) * policy.limit : 0;
  if (!usage) return least;
  const owed = samePolicy(usage.policy, policy) ? usage.owed : owedUnder(policy, usage);
  return Math.max(least, owed - Math.max(0, now - usage.at) * policy.limit);
}

/** Capped at an empty bucket: a busy second under a high limit must not take years to repay under a low one. */
function owedUnder(policy: Policy, usage: Usage): number {
  const owed =
    usage.policy.algorithm === 'fixed-window'
      ? usage.count * policy.intervalMs
      : Math.ceil(usage.owed * (policy.intervalMs / usage.policy.intervalMs));
  return Math.min(owed, capacity(policy));
}

function repaymentMs(amount: number, usage: Usage | undefined, policy: Policy, now: number): number {
  if (amount <= 0) return 0;
  return Math.ceil(amount / policy.limit) + (usage ? Math.max(0, usage.at - now) : 0);
}
