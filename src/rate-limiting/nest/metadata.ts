import type { ConcurrencyRule, RateRule, Rule } from './rules.js';

export const RATE_RULES = 'weir:rate-limits';
export const CONCURRENCY_RULES = 'weir:concurrency-limits';
export const SKIP_LIMITS = 'weir:skip-limits';

/** Set to true on a provider's method by whatever calls it and applies its limits, as `@Consumer()` does. */
export const APPLIES_OWN_LIMITS = 'weir:applies-own-limits';

export interface Limits {
  rate: readonly RateRule[];
  concurrency: readonly ConcurrencyRule[];
}

/** The limits in force on a method: its own, else its class's, else `defaults`. */
export function limitsOf(owner: object, method: object, defaults: readonly RateRule[] = []): Limits {
  const nearest = <Found extends Rule>(key: string, fallback: readonly Found[]): readonly Found[] => {
    for (const target of [method, owner]) {
      if (Reflect.getMetadata(SKIP_LIMITS, target)) return [];
      const rules = Reflect.getMetadata(key, target) as Found[] | undefined;
      if (rules) return rules;
    }
    return fallback;
  };
  return {
    rate: nearest(RATE_RULES, defaults),
    concurrency: nearest<ConcurrencyRule>(CONCURRENCY_RULES, []),
  };
}

export function declaresLimits(target: object): boolean {
  return Reflect.hasMetadata(RATE_RULES, target) || Reflect.hasMetadata(CONCURRENCY_RULES, target);
}
