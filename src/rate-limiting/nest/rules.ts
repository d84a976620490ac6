import type { ExecutionContext } from '@nestjs/common';
import { toPatience, WAIT_OPTIONS, type WaitOptions } from '../core/call-options.js';
import type { OverLimit } from '../core/charges.js';
import { SLOT_OPTIONS, type SlotOptions, toSlotPolicy } from '../core/concurrency-limiter.js';
import { NeverFitsError } from '../core/errors.js';
import { onlyKnownOptions, optionalFunction, optionalName, wholeNumber } from '../core/option-checks.js';
import { type Policy, POLICY_OPTIONS, type PolicyOptions, toPolicy } from '../core/policy.js';

type FromContext<Value> = (context: ExecutionContext) => Value | Promise<Value>;

interface CommonOptions extends WaitOptions {
  /** Replaces the route: limits of one name share their allowance. */
  name?: string;
  /** Each key has a limit of its own. */
  key?: FromContext<string | number>;
  /** Default 1. */
  cost?: number | FromContext<number>;
}

export interface RateLimitOptions extends PolicyOptions, CommonOptions {
  /** Awaited once before the refusal. If it throws, the caller gets that error instead. */
  onOverLimit?: (overLimit: OverLimit, context: ExecutionContext) => unknown;
}

export interface ConcurrencyLimitOptions extends SlotOptions, CommonOptions {}

/** A decorator's options, checked. */
export type RateRule = Omit<RateLimitOptions, keyof PolicyOptions> & { policy: Policy };
export type ConcurrencyRule = CommonOptions & { slots: Required<SlotOptions> };
export type Rule = RateRule | ConcurrencyRule;

const COMMON_OPTIONS = [...WAIT_OPTIONS, 'name', 'key', 'cost'];

export function toRateRules(limits: RateLimitOptions | readonly RateLimitOptions[]): RateRule[] {
  return distinctlyNamed(
    [limits].flat().map((options) => {
      onlyKnownOptions(options, [...POLICY_OPTIONS, ...COMMON_OPTIONS, 'onOverLimit']);
      const { limit, intervalMs, algorithm, burst, ...rest } = options;
      const policy = toPolicy({ limit, intervalMs, algorithm, burst });
      optionalFunction('onOverLimit', rest.onOverLimit);
      checkCommon(rest, policy.burst);
      return { ...rest, policy };
    }),
  );
}

export function toConcurrencyRule(options: ConcurrencyLimitOptions): ConcurrencyRule {
  onlyKnownOptions(options, [...SLOT_OPTIONS, ...COMMON_OPTIONS]);
  const { limit, leaseMs, ...rest } = options;
  const slots = toSlotPolicy({ limit, leaseMs });
  checkCommon(rest, limit);
  return { ...rest, slots };
}

export function distinctlyNamed<Named extends Rule>(rules: Named[]): Named[] {
  const names = rules.map(({ name }) => name);
  const repeated = names.find((name, index) => name !== undefined && names.indexOf(name) < index);
  if (repeated === undefined) return rules;
  throw new RangeError(`name must differ between limits that apply together, but two have '${repeated}'`);
}

function checkCommon(options: CommonOptions, capacity: number): void {
  const { name, key, cost = 1 } = options;
  toPatience(options);
  optionalName(name);
  optionalFunction('key', key);
  if (typeof cost !== 'function' && wholeNumber('cost', cost, 1) > capacity)
    throw new NeverFitsError(cost, capacity);
}
