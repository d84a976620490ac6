import type { Patience } from './call-options.js';
import { blocksOnFailures, type Charge, neverFits, type Ruling } from './charges.js';
import { RateLimitExceededError } from './errors.js';
import { PermitGate } from './permit-gate.js';
import { samePolicy } from './policy.js';
import { type Release, Semaphore } from './semaphore.js';
import type { SlotRequest } from './slot-line.js';
import type { Store } from './store.js';

export interface OverLimit {
  limit: number;
  intervalMs: number;
  callsInInterval: number;
  retryAfterMs: number;
  /** Undefined if the call gave none. */
  key: string | undefined;
}

interface Placed {
  readonly store: Store;
  readonly patience: Patience;
}

/** What one call needs of a rate limit. */
export interface RateDemand extends Charge, Placed {
  /** The limit's name in a response's headers. */
  readonly label: string;
  readonly onOverLimit: ((overLimit: OverLimit) => unknown) | undefined;
}

/** What one call needs of a concurrency limit. */
export interface SlotDemand extends Omit<SlotRequest, 'id'>, Placed {}

export type Demand = RateDemand | SlotDemand;

export interface Admission extends Ruling {
  /** The call's rate limits, in the order of `standings`. */
  rates: readonly RateDemand[];
  /** Present if an admitted call must say when and how it ended: to free its slots, or to return its permits. */
  finish: ((succeeded: boolean) => Promise<void>) | undefined;
}

export function isRateDemand(demand: Demand): demand is RateDemand {
  return 'rule' in demand;
}

/**
 * Decides on one call, be it a request, a message or a plain function. Its slots are taken before its permits, so that
 * no permit is spent on a call that cannot start. Rate limits in memory need no promise unless it waits.
 */
export function admit(demands: readonly Demand[], signal?: AbortSignal): Admission | Promise<Admission> {
  if (!demands.every(isRateDemand)) return admitWithSlots(demands, signal);
  const first = demands[0];
  if (!first || !fitOneWrite(demands)) return admitInTurn(demands, signal);
  const patience = demands.reduce(jointPatience, first.patience);
  const ruling = PermitGate.of(first.store).acquire(demands, patience, signal);
  if (ruling instanceof Promise) return ruling.then((given) => toAdmission(demands, given));
  return toAdmission(demands, ruling);
}

/** Awaits the handler of each limit that refused the call, and rejects. */
export async function rejectOverLimit({ rates, standings, retryAfterMs }: Admission): Promise<never> {
  for (const [index, { onOverLimit, rule, key }] of rates.entries()) {
    const standing = standings[index];
    if (!standing || standing.allowed) continue;
    const { limit, intervalMs } = rule.policy;
    const { callsInInterval } = standing;
    await onOverLimit?.({ limit, intervalMs, callsInInterval, retryAfterMs: standing.retryAfterMs, key });
  }
  throw new RateLimitExceededError(retryAfterMs);
}

/** Gives back the permits of a call that will not run after all, and corrects its standings. Never rejects. */
export function withdraw(admission: Admission): Promise<void> {
  const refunded = amend(admission, () => true, 'refund');
  admission.rates.forEach(({ cost }, index) => {
    const standing = admission.standings[index];
    if (standing?.paidAt === undefined) return;
    standing.remaining += cost;
    standing.paidAt = undefined;
  });
  return refunded;
}

async function amend(
  admission: Admission,
  which: (rate: RateDemand) => boolean,
  how: 'refund' | 'recordFailure',
): Promise<void> {
  const amended = admission.rates.flatMap((rate, index) => {
    const paidAt = admission.standings[index]?.paidAt;
    if (paidAt === undefined || !which(rate)) return [];
    return [PermitGate.of(rate.store)[how](rate, paidAt, rate.patience)];
  });
  await Promise.all(amended);
}

function toAdmission(rates: readonly RateDemand[], { allowed, retryAfterMs, standings }: Ruling): Admission {
  const admission: Admission = { allowed, retryAfterMs, standings, rates, finish: undefined };
  if (allowed && rates.some(countsFailures)) {
    admission.finish = (succeeded) =>
      succeeded
        ? amend(admission, countsFailures, 'refund')
        : amend(admission, blocksOnFailures, 'recordFailure');
  }
  return admission;
}

function countsFailures(rate: RateDemand): boolean {
  return rate.countsFailures;
}

function fitOneWrite(rates: readonly RateDemand[]): boolean {
  if (rates.length === 1) return true;
  return (
    rates.every(({ store }) => store === rates[0]?.store) && withoutRepeats(rates).length === rates.length
  );
}

/** A key has one usage, so a call that names it twice pays once, at the greater cost. */
function withoutRepeats(rates: readonly RateDemand[]): RateDemand[] {
  const distinct: RateDemand[] = [];
  for (const rate of rates) {
    const twin = distinct.find(
      ({ store, space, key }) => store === rate.store && space === rate.space && key === rate.key,
    );
    if (!twin) distinct.push(rate);
    else if (!samePolicy(twin.rule.policy, rate.rule.policy) || twin.countsFailures !== rate.countsFailures)
      throw new RangeError(
        `name must differ between limits that apply together, but two have '${rate.label}'`,
      );
    else if (rate.cost > twin.cost) distinct[distinct.indexOf(twin)] = rate;
  }
  return distinct;
}

/** No write spans two stores, so each is asked in turn, and a later refusal refunds the earlier grants. */
async function admitInTurn(rates: readonly RateDemand[], signal?: AbortSignal): Promise<Admission> {
  const tooCostly = neverFits(rates);
  if (tooCostly) throw tooCostly;
  const distinct = withoutRepeats(rates);
  const ruling: Ruling = { allowed: true, retryAfterMs: 0, standings: [] };
  const granted: Admission[] = [];
  let isAdmitted = false;
  try {
    for (const store of new Set(rates.map((rate) => rate.store))) {
      const part = await admit(
        distinct.filter((rate) => rate.store === store),
        signal,
      );
      part.rates.forEach((rate, index) => (ruling.standings[rates.indexOf(rate)] = part.standings[index]));
      if (!part.allowed) return toAdmission(rates, { ...part, standings: ruling.standings });
      granted.push(part);
    }
    isAdmitted = true;
    return toAdmission(rates, ruling);
  } finally {
    if (!isAdmitted) await Promise.all(granted.map(withdraw));
  }
}

async function admitWithSlots(demands: readonly Demand[], signal?: AbortSignal): Promise<Admission> {
  const releases: Release[] = [];
  const release = () => Promise.all(releases.map((each) => each()));
  // One order for all, or two routes that name the same slots could each hold what the other waits for.
  const slots = demands
    .filter((demand): demand is SlotDemand => !isRateDemand(demand))
    .sort((a, b) => (a.space + a.key < b.space + b.key ? -1 : 1));
  try {
    for (const { store, patience, ...wanted } of slots)
      releases.push(await Semaphore.of(store).acquire(wanted, patience, signal));
    const admission = await admit(demands.filter(isRateDemand), signal);
    if (!admission.allowed) return await release().then(() => admission);
    const finish = async (succeeded: boolean) => {
      await Promise.all([release(), admission.finish?.(succeeded)]);
    };
    return { ...admission, finish };
  } catch (error) {
    await release();
    throw error;
  }
}

/** Limits that are charged together are waited for together. */
function jointPatience(a: Patience, { patience: b }: RateDemand): Patience {
  if (a === b) return a;
  return {
    maxWaitMs: Math.max(a.maxWaitMs, b.maxWaitMs),
    maxWaiters: Math.min(a.maxWaiters, b.maxWaiters),
    onStoreError: a.onStoreError === 'allow' ? b.onStoreError : 'throw',
    storeTimeoutMs: Math.min(a.storeTimeoutMs, b.storeTimeoutMs),
  };
}
