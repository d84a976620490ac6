import {
  type CallHandler,
  type ExecutionContext,
  Inject,
  Injectable,
  Logger,
  type NestInterceptor,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  Optional,
} from '@nestjs/common';
import { Observable, type Subscriber } from 'rxjs';
import { type Patience, toPatience, WAIT_OPTIONS } from '../core/call-options.js';
import { overLimit, type Standing, type Verdict } from '../core/charges.js';
import { RateLimitExceededError, StoreUnavailableError } from '../core/errors.js';
import { onlyKnownOptions } from '../core/option-checks.js';
import { toStore } from '../core/placement.js';
import type { Store } from '../core/store.js';
import { type Admission, admit, isRateLimit } from './admission.js';
import { LimiterUnavailableException, RateLimitException, toHttpException } from './exceptions.js';
import { setRateLimitHeaders, setRetryAfter } from './headers.js';
import { runHoldingSlots } from './holding-slots.js';
import { isAnswered, onDisconnect, requestOf, responseOf } from './http-exchange.js';
import { RATE_LIMIT_OPTIONS, type RateLimitModuleOptions } from './module-options.js';
import {
  type NamedRule,
  namedRules,
  type RequestLimit,
  type RequestRateLimit,
  toRequestLimits,
} from './request-limits.js';
import { type RateRule, toRateRules } from './rules.js';

type Limits = readonly RequestLimit[] | undefined;

/** The interceptor can be bound globally, to a class and to a method at once, and must charge a call once. */
const CHARGED = Symbol('charged');
const STORE_ERROR_LOG_PAUSE_MS = 10_000;

/** Applies `@RateLimit()` and `@ConcurrencyLimit()`. For limits from elsewhere, extend it and override `limitsFor`. */
@Injectable()
export class RateLimitInterceptor implements NestInterceptor, OnModuleDestroy, OnApplicationShutdown {
  readonly #store: Store;
  readonly #patience: Patience;
  readonly #defaults: RateRule[];
  readonly #setsHeaders: boolean;
  readonly #rules = new WeakMap<object, Map<object, NamedRule[]>>();
  readonly #waits = new Set<AbortController>();
  #stopping = false;
  #quietUntil = -Infinity;

  constructor(@Optional() @Inject(RATE_LIMIT_OPTIONS) options: RateLimitModuleOptions) {
    if (!options)
      throw new Error('@RateLimit() and @ConcurrencyLimit() need RateLimitModule.forRoot({ store })');
    onlyKnownOptions(options, ['store', 'limits', 'headers', ...WAIT_OPTIONS]);
    this.#store = toStore(options.store);
    this.#patience = toPatience(options);
    this.#defaults = toRateRules(options.limits ?? []);
    this.#setsHeaders = options.headers ?? true;
  }

  intercept(
    context: ExecutionContext,
    next: CallHandler,
  ): Observable<unknown> | Promise<Observable<unknown>> {
    const limits = this.limitsFor(context);
    if (limits instanceof Promise) return limits.then((found) => this.#apply(found, context, next));
    return this.#apply(limits, context, next);
  }

  onModuleDestroy(): void {
    this.#stopping = true;
    for (const wait of this.#waits)
      wait.abort(new LimiterUnavailableException('The server is shutting down'));
  }

  onApplicationShutdown(): Promise<void> {
    return this.#store.close();
  }

  /** The limits on this call. Nothing, returned without a promise, costs next to nothing. */
  protected limitsFor(context: ExecutionContext & { [CHARGED]?: true }): Limits | Promise<Limits> {
    if (context[CHARGED]) return undefined;
    context[CHARGED] = true;
    const [owner, method] = [context.getClass(), context.getHandler()];
    // A limit by address for the whole application is not meant for calls that have no address.
    const defaults = requestOf(context) ? this.#defaults : this.#defaults.filter(({ key }) => key);
    const byMethod = this.#rules.get(owner) ?? new Map<object, NamedRule[]>();
    let rules =
      defaults.length === this.#defaults.length ? byMethod.get(method) : namedRules(owner, method, defaults);
    if (!rules) this.#rules.set(owner, byMethod.set(method, (rules = namedRules(owner, method, defaults))));
    return toRequestLimits(rules, context);
  }

  #apply(limits: Limits, context: ExecutionContext, next: CallHandler): Observable<unknown> {
    if (!limits?.length) return next.handle();
    // Nothing is taken before someone subscribes, so a slot always has a subscription to end with.
    return new Observable((subscriber) => {
      const fail = (error: unknown) => subscriber.error(this.#toResponse(error, context));
      const proceed = (admission: Admission) => {
        const { verdict, release } = admission;
        const rates = limits.filter(isRateLimit);
        const response = this.#setsHeaders && responseOf(context);
        if (response && !isAnswered(response)) setRateLimitHeaders(response, rates, verdict.standings);
        if (!verdict.allowed) refuse(verdict, rates, context).catch(fail);
        else if (release) runHoldingSlots(context, next, subscriber, release);
        else if (!subscriber.closed) next.handle().subscribe(subscriber);
      };
      try {
        const admission = this.#admit(limits, context, subscriber);
        if (admission instanceof Promise) admission.then(proceed).catch(fail);
        else proceed(admission);
      } catch (error) {
        fail(error);
      }
    });
  }

  #admit(
    limits: readonly RequestLimit[],
    context: ExecutionContext,
    subscriber: Subscriber<unknown>,
  ): Admission | Promise<Admission> {
    const mayWait = limits.some(({ maxWaitMs = this.#patience.maxWaitMs }) => maxWaitMs > 0);
    if (!mayWait) return admit(this.#store, limits, this.#patience);
    if (this.#stopping)
      return this.#admit(
        limits.map((limit) => ({ ...limit, maxWaitMs: 0 })),
        context,
        subscriber,
      );

    const wait = new AbortController();
    const leave = () =>
      this.#waits.has(wait) && wait.abort(new LimiterUnavailableException('The caller has gone'));
    this.#waits.add(wait);
    subscriber.add(leave);
    const stopWatching = onDisconnect(context, leave);
    return (async () => {
      try {
        return await admit(this.#store, limits, this.#patience, wait.signal);
      } finally {
        this.#waits.delete(wait);
        stopWatching();
      }
    })();
  }

  #toResponse(error: unknown, context: ExecutionContext): unknown {
    // Nest does not log an HttpException, and the caller is not told the cause.
    if (error instanceof StoreUnavailableError && this.#store.clock.now() >= this.#quietUntil) {
      this.#quietUntil = this.#store.clock.now() + STORE_ERROR_LOG_PAUSE_MS;
      new Logger(RateLimitInterceptor.name).error(error.message);
    }
    const exception = toHttpException(error);
    const response = responseOf(context);
    if (
      response &&
      (exception instanceof RateLimitException || exception instanceof LimiterUnavailableException)
    ) {
      setRetryAfter(response, exception.retryAfterMs);
    }
    return exception;
  }
}

async function refuse(
  verdict: Verdict,
  limits: RequestRateLimit[],
  context: ExecutionContext,
): Promise<never> {
  for (const [index, { onOverLimit, policy, key }] of limits.entries()) {
    const standing = verdict.standings[index] as Standing;
    if (!standing.allowed) await onOverLimit?.(overLimit(policy, standing, key), context);
  }
  throw new RateLimitExceededError(verdict.retryAfterMs);
}
