import { admit, type OverLimit, type RateDemand, rejectOverLimit, withdraw } from './admission.js';
import {
  available,
  callsInInterval,
  resetMs,
  retryAfterMs,
  spend,
  spendInto,
  type Usage,
} from './algorithms.js';
import {
  type AcquireOptions,
  type Patience,
  toKey,
  toPatience,
  WAIT_OPTIONS,
  type WaitOptions,
} from './call-options.js';
import type { Decision, Ruling } from './charges.js';
import { MemoryStore } from './memory-store.js';
import { onlyKnownOptions, optionalFunction, wholeNumber } from './option-checks.js';
import { PermitGate } from './permit-gate.js';
import { type PlacementOptions, toPlacement } from './placement.js';
import {
  type Algorithm,
  type Policy,
  POLICY_OPTIONS,
  type PolicyOptions,
  toBlockMs,
  toPolicy,
} from './policy.js';
import { ComposableStep, type StepOptions } from './step.js';
import { type Store, toSpace, type Update } from './store.js';
import { usageFormat } from './usage-format.js';

export interface RateLimitStrategyOptions extends PolicyOptions, WaitOptions, PlacementOptions {
  /** A key that goes over its limit is refused for this long, or until `reset(key)`. Default 0: no block. */
  blockMs?: number;
  /** Awaited once before `execute` throws `RateLimitExceededError`. */
  onOverLimit?: (context: OverLimit) => unknown;
}

const OPTIONS = [...POLICY_OPTIONS, ...WAIT_OPTIONS, 'store', 'name', 'blockMs', 'onOverLimit'];

/** A class of its own keeps these fields small integers; elsewhere they hold epoch times, which V8 boxes. */
class UsageInMemory implements Usage {
  at = 0;
  owed = 0;
  startedAt = 0;
  count = 0;

  constructor(public policy: Policy) {}
}

/** Runs operations no faster than a policy allows. */
export class RateLimitStrategy extends ComposableStep {
  readonly blockMs: number;
  /** Undefined if it was given none. */
  readonly name: string | undefined;
  private readonly store: Store;
  private readonly memory?: MemoryStore;
  private readonly gate: PermitGate;
  private readonly space: string;
  private readonly rule: { policy: Policy };
  private readonly givenBurst?: number;
  private readonly noPatience: Patience;
  private patience: Patience;
  private onOverLimit?: (context: OverLimit) => unknown;

  constructor(options: RateLimitStrategyOptions = {}) {
    super();
    onlyKnownOptions(options, OPTIONS);
    this.rule = { policy: toPolicy(options) };
    this.givenBurst = options.burst;
    this.blockMs = toBlockMs(options.blockMs);
    this.patience = toPatience(options);
    this.noPatience = { ...this.patience, maxWaitMs: 0 };
    this.onOverLimit = optionalFunction('onOverLimit', options.onOverLimit);
    const { store, name } = toPlacement(options);
    this.name = options.name;
    this.store = store;
    this.memory = store instanceof MemoryStore ? store : undefined;
    this.gate = PermitGate.of(store);
    this.space = toSpace('rate', name);
  }

  get limit(): number {
    return this.rule.policy.limit;
  }

  get intervalMs(): number {
    return this.rule.policy.intervalMs;
  }

  get algorithm(): Algorithm {
    return this.rule.policy.algorithm;
  }

  /** The most that one call may cost. */
  get burst(): number {
    return this.rule.policy.burst;
  }

  get maxWaitMs(): number {
    return this.patience.maxWaitMs;
  }

  setLimit(limit: number): this {
    return this.changePolicy({ limit: wholeNumber('limit', limit, 1) }, this.algorithm === 'uniform');
  }

  setIntervalMs(intervalMs: number): this {
    return this.changePolicy(
      { intervalMs: wholeNumber('intervalMs', intervalMs, 1) },
      this.algorithm === 'uniform',
    );
  }

  setAlgorithm(algorithm: Algorithm = 'fixed-window'): this {
    return this.changePolicy({ algorithm }, algorithm !== this.algorithm);
  }

  /** Calls that already wait keep their deadline. */
  setMaxWaitMs(maxWaitMs = 0): this {
    this.patience = toPatience({ ...this.patience, maxWaitMs });
    return this;
  }

  setOverLimitHandler<Extra extends unknown[]>(
    handler: ((context: OverLimit, ...extra: Extra) => unknown) | undefined,
    ...extra: Extra
  ): this {
    optionalFunction('The over-limit handler', handler);
    this.onOverLimit = handler && ((context) => handler(context, ...extra));
    return this;
  }

  /** Takes the permits if they are there. It never waits, and never passes a caller who does. */
  tryAcquire(options: AcquireOptions = {}): Promise<Decision> {
    // An async function would allocate its frame at each call.
    try {
      if (this.memory) return Promise.resolve(this.tryAcquireSync(options));
      return Promise.resolve(this.gate.acquire([this.demand(options)], this.noPatience)).then(toDecision);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** `tryAcquire` without a promise, for a `MemoryStore`. */
  tryAcquireSync(options: AcquireOptions = {}): Decision {
    const { memory, space } = this;
    if (!memory)
      throw new TypeError('tryAcquireSync needs a MemoryStore; use tryAcquire with a shared store');
    const { key = '', cost = 1 } = options;
    const { policy } = this.rule;
    const isPlain = typeof key === 'string' && Number.isInteger(cost) && cost >= 1 && cost <= policy.burst;
    const usage = isPlain ? memory.get<Usage>(space, key) : undefined;
    if (
      !isPlain ||
      this.blockMs > 0 ||
      (usage && usage.policy !== policy) ||
      this.gate.isWaitedFor(space, key)
    )
      return toDecision(this.gate.acquire([this.demand(options)], this.noPatience) as Ruling);

    // The common case updates the usage in place, which is several times faster than the gate.
    const now = memory.clock.now();
    const permits = available(usage, policy, now);
    if (permits < cost) {
      const waitMs = retryAfterMs(usage, policy, now, cost);
      return {
        allowed: false,
        remaining: permits,
        retryAfterMs: waitMs,
        resetMs: resetMs(usage, policy, now),
      };
    }
    const next = spendInto(usage ?? new UsageInMemory(policy), usage, now, cost, 0);
    if (!usage) memory.set(usageFormat, { space, key }, next, now);
    return { allowed: true, remaining: permits - cost, retryAfterMs: 0, resetMs: resetMs(next, policy, now) };
  }

  /** Permits spent in the key's current interval. */
  async callsInInterval(key?: string | number): Promise<number> {
    return this.update(key, ([usage], now) => callsInInterval(usage, this.rule.policy, now));
  }

  /** Forgets one key's usage and lifts its block, on every instance. */
  async reset(key?: string | number): Promise<this> {
    await this.update(key, (usages) => void usages.fill(undefined));
    this.gate.reconsider(this.space, toKey(key ?? ''));
    return this;
  }

  /** What one call needs of this strategy, as it is set now. Routes and consumers are admitted by it too. */
  demand({ key, cost = 1 }: AcquireOptions): RateDemand {
    const { store, patience, space, rule, blockMs, name = 'default', onOverLimit } = this;
    return {
      store,
      patience,
      space,
      key: key === undefined ? '' : toKey(key),
      rule,
      cost: wholeNumber('cost', cost, 1),
      blockMs,
      countsFailures: false,
      label: name,
      onOverLimit:
        onOverLimit && key === undefined ? (overLimit) => onOverLimit({ ...overLimit, key }) : onOverLimit,
    };
  }

  protected async run<Result>(operation: () => Result, options: StepOptions): Promise<Awaited<Result>> {
    const { signal } = options;
    const decided = admit([this.demand(options)], signal);
    // A waiter's answer takes two ticks to arrive. This call takes as long, or it could pass one who has just been admitted.
    if (!(decided instanceof Promise)) await Promise.resolve();
    const admission = await decided;
    if (signal?.aborted) {
      void withdraw(admission);
      throw signal.reason;
    }
    return await (admission.allowed ? operation() : rejectOverLimit(admission));
  }

  private update<Result>(
    key: AcquireOptions['key'],
    apply: Update<Usage, Result>['apply'],
  ): Result | Promise<Result> {
    const cells = [this.demand({ key })];
    return this.store.update({ format: usageFormat, cells, timeoutMs: this.patience.storeTimeoutMs, apply });
  }

  private changePolicy(change: PolicyOptions, resets: boolean): this {
    const next = { ...this.rule.policy, ...change };
    const policy = toPolicy({
      ...next,
      burst: next.algorithm === 'token-bucket' ? this.givenBurst : undefined,
    });
    const usages = this.memory?.statesOf<Usage>(this.space);
    if (resets) usages?.clear();
    // Time until now passed at the old rate, and what is left must be kept for as long as the new policy needs it.
    const now = this.store.clock.now();
    usages?.forEach((usage, key) => {
      usages.set(key, spend(spend(usage, usage.policy, now, 0), policy, now, 0));
    });
    this.rule.policy = policy;
    this.gate.reconsiderAll(this.space);
    return this;
  }
}

function toDecision({ allowed, retryAfterMs, standings }: Ruling): Decision {
  const standing = standings[0];
  return { allowed, remaining: standing?.remaining ?? 0, retryAfterMs, resetMs: standing?.resetMs ?? 0 };
}
