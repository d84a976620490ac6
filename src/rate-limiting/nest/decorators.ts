import { applyDecorators, SetMetadata, UseInterceptors } from '@nestjs/common';
import { CONCURRENCY_RULES, RATE_RULES, SKIP_LIMITS } from './metadata.js';
import { RateLimitInterceptor } from './rate-limit.interceptor.js';
import {
  type ConcurrencyLimitOptions,
  distinctlyNamed,
  type RateLimitOptions,
  type Rule,
  toConcurrencyRule,
  toRateRules,
} from './rules.js';

type LimitDecorator = ClassDecorator & MethodDecorator;

/** Alone, 10 calls a second for each route and caller's address. Several limits are charged all or none. */
export function RateLimit(limits: RateLimitOptions | readonly RateLimitOptions[] = {}): LimitDecorator {
  return addRules(RATE_RULES, toRateRules(limits));
}

/** Caps the calls that run at once, for all callers together unless `key` parts them. */
export function ConcurrencyLimit(options: ConcurrencyLimitOptions): LimitDecorator {
  return addRules(CONCURRENCY_RULES, [toConcurrencyRule(options)]);
}

/** Lifts the limits that a method would get from its class, or either of them from the module. */
export function SkipRateLimit(): LimitDecorator {
  return SetMetadata(SKIP_LIMITS, true);
}

function addRules(key: string, rules: Rule[]): LimitDecorator {
  return (target: object, property?: string | symbol, descriptor?: PropertyDescriptor) => {
    const below = (Reflect.getOwnMetadata(key, (descriptor?.value ?? target) as object) ?? []) as Rule[];
    // Bound here and not only globally, since gateways and hybrid microservices can miss global interceptors.
    const decorate = applyDecorators(
      SetMetadata(key, distinctlyNamed([...rules, ...below])),
      UseInterceptors(RateLimitInterceptor),
    );
    if (property !== undefined && descriptor) decorate(target, property, descriptor);
    else decorate(target);
  };
}
