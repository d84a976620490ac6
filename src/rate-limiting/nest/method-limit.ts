import type { ExecutionContext } from '@nestjs/common';
import type { Demand, RateDemand } from '../core/admission.js';
import { toKey } from '../core/call-options.js';
import { toSlotPolicy } from '../core/concurrency-limiter.js';
import { wholeNumber } from '../core/option-checks.js';
import { type Policy, toBlockMs } from '../core/policy.js';
import type { RateLimitStrategy } from '../core/rate-limit-strategy.js';
import { toSpace } from '../core/store.js';
import { andThen, mapAll, type MaybeAsync } from './maybe-async.js';
import { type Defaults, patienceOf, withContext } from './request-limits.js';
import {
  type CommonOptions,
  type ConcurrencyLimitOptions,
  fixedPolicyOf,
  policyOfCall,
  type RateLimitOptions,
  type Stage,
} from './rules.js';

/** The key of a rate limit that has no `key` and no strategy. */
export type DefaultKey = (context: ExecutionContext) => string;

/** Where a rule stands among its method's rules: its name in the store, and its name in headers. */
export interface Place extends Defaults {
  name: string;
  label: string;
}

/** A rule on one method of one application. */
export abstract class MethodLimit<Rule extends CommonOptions = CommonOptions> {
  abstract readonly stage: Stage;
  /** Whether its key is the caller's address. */
  readonly needsAddress: boolean = false;

  constructor(readonly rule: Rule) {}

  /** What holds for every call, whoever makes it: the most that start at once, and in a millisecond in the long run. */
  abstract get pace(): { capacity: number; ratePerMs: number };

  /** What this call needs of the limit, or nothing if the call skips it. */
  demandOf(context: ExecutionContext, defaultKey: DefaultKey): MaybeAsync<Demand | undefined> {
    const { skip } = this.rule;
    if (!skip) return this.evaluate(context, defaultKey);
    return andThen(skip(context), (skips) => (skips ? undefined : this.evaluate(context, defaultKey)));
  }

  protected abstract toDemand(
    context: ExecutionContext,
    key: string,
    cost: number,
  ): MaybeAsync<Demand | undefined>;

  private evaluate(context: ExecutionContext, defaultKey: DefaultKey): MaybeAsync<Demand | undefined> {
    const { key, cost = 1 } = this.rule;
    const plainKey = this.needsAddress ? defaultKey(context) : '';
    if (!key && typeof cost === 'number') return this.toDemand(context, plainKey, cost);
    return andThen(valuesOf([key ?? plainKey, cost], context), (values) =>
      this.toDemand(context, toKey(values[0]), wholeNumber('cost', values[1] as number, 1)),
    );
  }
}

export class SlotLimit extends MethodLimit<ConcurrencyLimitOptions> {
  readonly stage = 'after-guards';
  private readonly fixed;

  constructor(rule: ConcurrencyLimitOptions, { store, patience, name }: Place) {
    super(rule);
    this.fixed = {
      store,
      patience: patienceOf(rule, patience),
      space: toSpace('slots', name),
      ...toSlotPolicy(rule),
    };
  }

  get pace() {
    const { key, skip, limit } = this.rule;
    return { capacity: key || skip ? Infinity : limit, ratePerMs: Infinity };
  }

  protected toDemand(_context: ExecutionContext, key: string, cost: number): Demand {
    return { ...this.fixed, key, cost };
  }
}

abstract class PermitLimit extends MethodLimit<RateLimitOptions> {
  readonly stage = this.rule.stage ?? 'after-guards';
  protected readonly countsFailures = this.rule.count === 'failures';
  protected readonly blockMs = toBlockMs(this.rule.blockMs);

  /** Undefined if it depends on the call. */
  protected abstract get policy(): Omit<Policy, 'algorithm'> | undefined;

  get pace() {
    const { policy, rule } = this;
    if (!policy || rule.key || rule.skip) return { capacity: Infinity, ratePerMs: Infinity };
    return {
      capacity: policy.burst,
      ratePerMs: this.countsFailures ? Infinity : policy.limit / policy.intervalMs,
    };
  }
}

/** A rate limit whose policy is written in its rule. */
export class PolicyLimit extends PermitLimit {
  override readonly needsAddress = !this.rule.key;
  private readonly fixed;
  private readonly space: string;
  private readonly patience;

  constructor(
    rule: RateLimitOptions,
    private readonly place: Place,
  ) {
    super(rule);
    const policy = fixedPolicyOf(rule);
    this.fixed = policy && { policy };
    this.space = toSpace('rate', place.name);
    this.patience = patienceOf(rule, place.patience);
  }

  protected get policy() {
    return this.fixed?.policy;
  }

  protected toDemand(context: ExecutionContext, key: string, cost: number): MaybeAsync<Demand | undefined> {
    if (this.fixed) return this.under(this.fixed, context, key, cost);
    const { limit = 10, intervalMs = 1000 } = this.rule;
    return andThen(valuesOf([limit, intervalMs], context), (values) => {
      const policy = policyOfCall(this.rule, values[0] as number, values[1] as number);
      return policy && this.under({ policy }, context, key, cost);
    });
  }

  private under(rule: { policy: Policy }, context: ExecutionContext, key: string, cost: number): RateDemand {
    const { patience, space, blockMs, countsFailures } = this;
    const { store, label } = this.place;
    const onOverLimit = withContext(this.rule.onOverLimit, context);
    return { store, patience, space, key, rule, cost, blockMs, countsFailures, label, onOverLimit };
  }
}

/** A rate limit that is a `RateLimitStrategy`, as that is set at each call. */
export class StrategyLimit extends PermitLimit {
  private found?: RateLimitStrategy;

  /** `find` is called once the application's providers exist. */
  constructor(
    rule: RateLimitOptions,
    private readonly place: Place,
    private readonly find: () => RateLimitStrategy,
  ) {
    super(rule);
  }

  strategy(): RateLimitStrategy {
    return (this.found ??= this.find());
  }

  protected get policy() {
    return this.strategy();
  }

  protected toDemand(context: ExecutionContext, key: string, cost: number): RateDemand {
    const { rule, countsFailures } = this;
    const strategy = this.strategy();
    const demand = strategy.demand({ key: rule.key ? key : undefined, cost });
    return {
      ...demand,
      blockMs: rule.blockMs === undefined ? demand.blockMs : this.blockMs,
      countsFailures,
      label: rule.name ?? strategy.name ?? this.place.label,
      async onOverLimit(overLimit) {
        await demand.onOverLimit?.(overLimit);
        await rule.onOverLimit?.(overLimit, context);
      },
    };
  }
}

/** What a call needs of each limit that it does not skip. */
export function demandsOf(
  limits: readonly MethodLimit[],
  context: ExecutionContext,
  defaultKey: DefaultKey,
): MaybeAsync<Demand[]> {
  return andThen(
    mapAll(limits, (limit) => limit.demandOf(context, defaultKey)),
    (demands) => demands.filter((demand) => demand !== undefined),
  );
}

function valuesOf(options: readonly unknown[], context: ExecutionContext): MaybeAsync<unknown[]> {
  return mapAll(options, (option): unknown => (typeof option === 'function' ? option(context) : option));
}
