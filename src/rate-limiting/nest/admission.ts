import { type Patience, toPatience, type WaitOptions } from '../core/call-options.js';
import type { Verdict } from '../core/charges.js';
import { wholeNumber } from '../core/option-checks.js';
import { PermitGate } from '../core/permit-gate.js';
import { type Release, Semaphore } from '../core/semaphore.js';
import { type Store, toSpace } from '../core/store.js';
import type { RequestConcurrencyLimit, RequestLimit, RequestRateLimit } from './request-limits.js';

export interface Admission {
  /** On the call's rate limits, in their order. */
  verdict: Verdict;
  /** Present if the call was admitted and holds slots. */
  release?: Release;
}

export function isRateLimit(limit: RequestLimit): limit is RequestRateLimit {
  return 'policy' in limit;
}

/** Takes a call's slots and then its permits, so that no permit is spent on a call that cannot start. */
export function admit(
  store: Store,
  limits: readonly RequestLimit[],
  defaults: Patience,
  signal?: AbortSignal,
): Admission | Promise<Admission> {
  if (!limits.every(isRateLimit)) return admitWithSlots(store, limits, defaults, signal);
  if (limits.length === 0) return { verdict: { allowed: true, retryAfterMs: 0, standings: [] } };
  const charges = limits.map((limit) => ({
    space: toSpace('rate', limit.name),
    key: limit.key,
    rule: limit,
    cost: costOf(limit),
  }));
  const patience = limits.map((limit) => patienceOf(limit, defaults)).reduce(jointPatience);
  const verdict = PermitGate.of(store).acquire(charges, patience, signal);
  return verdict instanceof Promise ? verdict.then((given) => ({ verdict: given })) : { verdict };
}

async function admitWithSlots(
  store: Store,
  limits: readonly RequestLimit[],
  defaults: Patience,
  signal?: AbortSignal,
): Promise<Admission> {
  const releases: Release[] = [];
  const release = async () => {
    await Promise.all(releases.map((each) => each()));
  };
  // One order for all, or two routes that name the same slots could each hold what the other waits for.
  const slotLimits = limits
    .filter((limit): limit is RequestConcurrencyLimit => !isRateLimit(limit))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  try {
    for (const limit of slotLimits) {
      const wanted = {
        ...limit.slots,
        space: toSpace('slots', limit.name),
        key: limit.key,
        cost: costOf(limit),
      };
      releases.push(await Semaphore.of(store).acquire(wanted, patienceOf(limit, defaults), signal));
    }
    const { verdict } = await admit(store, limits.filter(isRateLimit), defaults, signal);
    if (verdict.allowed) return { verdict, release };
    await release();
    return { verdict };
  } catch (error) {
    await release();
    throw error;
  }
}

function costOf({ cost = 1 }: RequestLimit): number {
  return wholeNumber('cost', cost, 1);
}

function patienceOf(own: WaitOptions, defaults: Patience): Patience {
  return toPatience({
    maxWaitMs: own.maxWaitMs ?? defaults.maxWaitMs,
    maxWaiters: own.maxWaiters ?? defaults.maxWaiters,
    onStoreError: own.onStoreError ?? defaults.onStoreError,
    storeTimeoutMs: own.storeTimeoutMs ?? defaults.storeTimeoutMs,
  });
}

/** Limits that are charged together are waited for together. */
function jointPatience(a: Patience, b: Patience): Patience {
  return {
    maxWaitMs: Math.max(a.maxWaitMs, b.maxWaitMs),
    maxWaiters: Math.min(a.maxWaiters, b.maxWaiters),
    onStoreError: a.onStoreError === 'allow' ? b.onStoreError : 'throw',
    storeTimeoutMs: Math.min(a.storeTimeoutMs, b.storeTimeoutMs),
  };
}
