import type { ExecutionContext } from '@nestjs/common';
import { toKey, type WaitOptions } from '../core/call-options.js';
import type { SlotOptions } from '../core/concurrency-limiter.js';
import type { Policy } from '../core/policy.js';
import { addressKey } from './caller-address.js';
import { requestOf } from './http-exchange.js';
import { limitsOf } from './metadata.js';
import type { RateLimitOptions, RateRule, Rule } from './rules.js';

interface AppliedLimit extends WaitOptions {
  /** With `key`, names the allowance in the store. */
  name: string;
  key: string;
  /** Default 1. */
  cost?: number;
}

export interface RequestRateLimit extends AppliedLimit, Pick<RateLimitOptions, 'onOverLimit'> {
  /** From `toPolicy`. It may differ from one call to the next. */
  policy: Policy;
  /** The limit's name in the response's headers. Default `name`. */
  label?: string;
}

export interface RequestConcurrencyLimit extends AppliedLimit {
  slots: Required<SlotOptions>;
}

/** A limit as it applies to one call. */
export type RequestLimit = RequestRateLimit | RequestConcurrencyLimit;

export type NamedRule = Rule & { name: string; label?: string };

/** A method's rules, each with the name that it has in the store: slots first, then rates. */
export function namedRules(
  owner: { name: string },
  method: { name: string },
  defaults?: readonly RateRule[],
): NamedRule[] {
  const { rate, concurrency } = limitsOf(owner, method, defaults);
  const route = routeName(owner, method);
  const nameOf = (rule: Rule, index: number) => rule.name ?? (index === 0 ? route : `${route}#${index + 1}`);
  const labelOf = (rule: Rule, index: number) =>
    rule.name ?? (index === 0 ? 'default' : `default-${index + 1}`);
  // Each call copies its rules and sets these, which V8 does many times faster if the fields are already there.
  const perCall = { key: undefined, cost: undefined };
  return [
    ...concurrency.map((rule, index) => ({ ...perCall, ...rule, name: nameOf(rule, index) })),
    ...rate.map((rule, index) => ({
      ...perCall,
      ...rule,
      name: nameOf(rule, index),
      label: labelOf(rule, index),
    })),
  ];
}

/** Works out each rule's key and cost, with a promise only if one of them gives a promise. */
export function toRequestLimits(
  rules: readonly NamedRule[],
  context: ExecutionContext,
  defaultKey: (rule: Rule, context: ExecutionContext) => string = callerKey,
): RequestLimit[] | Promise<RequestLimit[]> {
  const limits = rules.map((rule) => {
    const key = watched(rule.key ? rule.key(context) : defaultKey(rule, context));
    const cost = typeof rule.cost === 'function' ? rule.cost(context) : rule.cost;
    const apply = (key: unknown, cost?: number): RequestLimit => ({ ...rule, key: toKey(key), cost });
    if (typeof key !== 'object' && typeof cost !== 'object') return apply(key, cost);
    return watched(Promise.all([Promise.resolve(key), Promise.resolve(cost)]).then((both) => apply(...both)));
  });
  const pending = limits.some((limit) => limit instanceof Promise);
  return pending ? Promise.all(limits.map((limit) => Promise.resolve(limit))) : (limits as RequestLimit[]);
}

/** If a later `key` or `cost` throws, nobody awaits this one, and its rejection would end the process. */
function watched<Value>(value: Value): Value {
  if (value instanceof Promise) value.catch(() => {});
  return value;
}

function callerKey(rule: Rule, context: ExecutionContext): string {
  if ('slots' in rule) return '';
  const request = requestOf(context);
  if (request) return addressKey(request.ip);
  const where = `${context.getClass().name}.${context.getHandler().name}`;
  throw new Error(
    `@RateLimit() on ${where} needs a key: a call over ${context.getType()} has no caller's address`,
  );
}

/** The paths and versions part controllers that have the same class name. */
function routeName(owner: { name: string }, method: { name: string }): string {
  const marks = [owner, method].flatMap((target) =>
    ['path', '__version__'].flatMap((key) => (Reflect.getMetadata(key, target) ?? []) as string | string[]),
  );
  return [`${owner.name}.${method.name}`, ...marks.map(String)].join(' ');
}
