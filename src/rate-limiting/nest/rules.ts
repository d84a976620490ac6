import type { ExecutionContext, InjectionToken } from '@nestjs/common';
import type { OverLimit } from '../core/admission.js';
import { toPatience, WAIT_OPTIONS, type WaitOptions } from '../core/call-options.js';
import { SLOT_OPTIONS, type SlotOptions, toSlotPolicy } from '../core/concurrency-limiter.js';
import { NeverFitsError } from '../core/errors.js';
import {
  badOption,
  oneOf,
  onlyKnownOptions,
  optionalFunction,
  optionalName,
  wholeNumber,
} from '../core/option-checks.js';
import { type Policy, POLICY_OPTIONS, type PolicyOptions, toBlockMs, toPolicy } from '../core/policy.js';
import type { RateLimitStrategy } from '../core/rate-limit-strategy.js';

export type FromContext<Value> = (context: ExecutionContext) => Value | Promise<Value>;

const STAGES = ['after-guards', 'before-guards'] as const;
export type Stage = (typeof STAGES)[number];

export interface CommonOptions extends WaitOptions {
  /** Replaces the route: limits of one name share their allowance. */
  name?: string;
  /** Each key has a limit of its own. */
  key?: FromContext<string | number>;
  /** Default 1. */
  cost?: number | FromContext<number>;
  /** The limit does not apply to a call for which this is true. */
  skip?: FromContext<boolean>;
}

export interface RateLimitOptions extends Pick<PolicyOptions, 'algorithm' | 'burst'>, CommonOptions {
  /** Permits an interval. Default 10. A function may also give 0 to refuse the call, or `Infinity` for no limit. */
  limit?: number | FromContext<number>;
  /** Default 1,000. */
  intervalMs?: number | FromContext<number>;
  /** A strategy, or the token of a provider of one. Its policy, store, waiting and handler apply. */
  strategy?: RateLimitStrategy | InjectionToken;
  /** Default `'after-guards'`. `'before-guards'` also counts the calls that a guard turns away. */
  stage?: Stage;
  /** With `'failures'`, a call that succeeds gets its permits back. Default `'all'`. */
  count?: 'all' | 'failures';
  /** A key that goes over its limit is refused for this long. Default 0: no block. */
  blockMs?: number;
  /** Awaited once before the refusal. If it throws, the caller gets that error instead. */
  onOverLimit?: (overLimit: OverLimit, context: ExecutionContext) => unknown;
}

export interface ConcurrencyLimitOptions extends SlotOptions, CommonOptions {}

const COMMON_OPTIONS = [...WAIT_OPTIONS, 'name', 'key', 'cost', 'skip'];
const RATE_OPTIONS = [
  ...POLICY_OPTIONS,
  ...COMMON_OPTIONS,
  'strategy',
  'stage',
  'count',
  'blockMs',
  'onOverLimit',
];

/** A rule is a decorator's options, checked. */
export function toRateRules(limits: RateLimitOptions | readonly RateLimitOptions[]): RateLimitOptions[] {
  return distinctlyNamed([limits].flat().map(toRateRule));
}

export function toConcurrencyRule(options: ConcurrencyLimitOptions): ConcurrencyLimitOptions {
  onlyKnownOptions(options, [...SLOT_OPTIONS, ...COMMON_OPTIONS]);
  checkCommon(options, toSlotPolicy(options).limit);
  return { ...options };
}

export function distinctlyNamed<Rule extends CommonOptions>(rules: Rule[]): Rule[] {
  const names = rules.map(({ name }) => name);
  const repeated = names.find((name, index) => name !== undefined && names.indexOf(name) < index);
  if (repeated === undefined) return rules;
  throw new RangeError(`name must differ between limits that apply together, but two have '${repeated}'`);
}

/** A rule's policy, if it is the same for every call. */
export function fixedPolicyOf({ limit, intervalMs, algorithm, burst }: RateLimitOptions): Policy | undefined {
  if (typeof limit === 'function' || typeof intervalMs === 'function') return undefined;
  return toPolicy({ limit, intervalMs, algorithm, burst });
}

/** The policy for what a rule's functions gave. A limit of `Infinity` has none, and one of 0 has no permits. */
export function policyOfCall(
  { algorithm, burst }: RateLimitOptions,
  limit: number,
  intervalMs: number,
): Policy | undefined {
  // Checked here, since `toPolicy` would put its default in place of a function's `undefined`.
  if (wholeNumber('limit', limit, 0, Infinity) === Infinity) return undefined;
  wholeNumber('intervalMs', intervalMs, 1);
  const policy = toPolicy({ limit: limit || 1, intervalMs, algorithm, burst });
  return limit === 0 ? { ...policy, limit: 0, burst: 0 } : policy;
}

export function isStrategy(value: unknown): value is RateLimitStrategy {
  return typeof (value as Partial<RateLimitStrategy> | undefined)?.demand === 'function';
}

function toRateRule(options: RateLimitOptions): RateLimitOptions {
  onlyKnownOptions(options, RATE_OPTIONS);
  const { limit, intervalMs, stage = 'after-guards', count = 'all' } = options;
  oneOf('stage', stage, STAGES);
  oneOf('count', count, ['all', 'failures']);
  toBlockMs(options.blockMs);
  optionalFunction('onOverLimit', options.onOverLimit);
  if ('strategy' in options) checkStrategy(options);

  // What a function gives is checked at each call; the rest of the policy is checked now.
  const orOne = (value: RateLimitOptions['limit']) => (typeof value === 'function' ? 1 : value);
  const { burst } = toPolicy({ ...options, limit: orOne(limit), intervalMs: orOne(intervalMs) });
  checkCommon(options, options.strategy || typeof limit === 'function' ? Infinity : burst);
  return { ...options };
}

function checkStrategy(options: RateLimitOptions): void {
  const { strategy } = options;
  if (!strategy || !(isStrategy(strategy) || ['string', 'symbol', 'function'].includes(typeof strategy)))
    throw badOption('strategy', "a RateLimitStrategy or a provider's token", strategy);
  const own = [...POLICY_OPTIONS, ...WAIT_OPTIONS].find((name) => Reflect.get(options, name) !== undefined);
  if (own) throw new RangeError(`${own} cannot be given beside strategy: set it on the strategy`);
}

function checkCommon(options: CommonOptions, capacity: number): void {
  const { name, key, cost = 1, skip } = options;
  toPatience(options);
  optionalName(name);
  optionalFunction('key', key);
  optionalFunction('skip', skip);
  if (typeof cost !== 'function' && wholeNumber('cost', cost, 1) > capacity)
    throw new NeverFitsError(cost, capacity);
}
