import { type ExecutionContext, Logger } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import {
  type Admission,
  admit,
  type Demand,
  isRateDemand,
  type RateDemand,
  rejectOverLimit,
  withdraw,
} from '../core/admission.js';
import { StoreUnavailableError } from '../core/errors.js';
import { recordOf } from './call-record.js';
import {
  callerGone,
  LimiterUnavailableException,
  RateLimitException,
  toHttpException,
} from './exceptions.js';
import { setRateLimitHeaders, setRetryAfter } from './headers.js';
import { carrierOf, onResponseEnd, responseOf } from './http-exchange.js';
import type { MaybeAsync } from './maybe-async.js';
import { inProtocolTerms } from './protocol-refusals.js';
import { Tenure } from './tenure.js';

const STORE_ERROR_LOG_PAUSE_MS = 10_000;

/** Admits the calls that Nest dispatches, and tells each caller where it stands. */
export class CallGate {
  private readonly waits = new Set<AbortController>();
  private isStopping = false;
  private quietUntil = -Infinity;

  constructor(private readonly setsHeaders: boolean) {}

  /** Returns once the call is admitted, or throws its refusal. The end of `interest` ends a wait. */
  pass(context: ExecutionContext, demands: readonly Demand[], interest?: Subscription): MaybeAsync<void> {
    if (demands.length === 0) return;
    try {
      const admission =
        refusalByZeroLimit(demands) ??
        (demands.some(mayWait) ? this.wait(context, demands, interest) : admit(demands));
      const refusal =
        admission instanceof Promise
          ? admission.then((given) => this.conclude(context, given))
          : this.conclude(context, admission);
      return refusal?.catch((error: unknown) => Promise.reject(this.explain(error, context)));
    } catch (error) {
      throw this.explain(error, context);
    }
  }

  /** Ends every wait, and lets no other begin. */
  stop(): void {
    this.isStopping = true;
    for (const wait of this.waits) wait.abort(new LimiterUnavailableException('The server is shutting down'));
  }

  private async wait(
    context: ExecutionContext,
    demands: readonly Demand[],
    interest?: Subscription,
  ): Promise<Admission> {
    if (this.isStopping)
      return admit(demands.map((demand) => ({ ...demand, patience: { ...demand.patience, maxWaitMs: 0 } })));

    const wait = new AbortController();
    const leave = () => this.waits.has(wait) && wait.abort(callerGone());
    this.waits.add(wait);
    interest?.add(leave);
    const carrier = carrierOf(context);
    const stopWatching = carrier && onResponseEnd(carrier, leave);
    try {
      return await admit(demands, wait.signal);
    } finally {
      this.waits.delete(wait);
      stopWatching?.();
    }
  }

  /** Rejects if the call was refused. */
  private conclude(context: ExecutionContext, admission: Admission): Promise<never> | undefined {
    const { admissions, admittedBeforeGuards, tenures } = recordOf(context);
    // Limits after the guards are charged all or none, even when a guard and an interceptor apply them.
    if (!admission.allowed)
      for (const earlier of admissions.slice(admittedBeforeGuards)) void withdraw(earlier);
    admissions.push(admission);
    if (admission.finish) tenures.push(new Tenure(context, admission.finish));
    const response = this.setsHeaders && responseOf(context);
    if (response) setRateLimitHeaders(response, admissions);
    return admission.allowed ? undefined : rejectOverLimit(admission);
  }

  private explain(error: unknown, context: ExecutionContext): unknown {
    // Nest does not log an HttpException, and the caller is not told the cause.
    if (error instanceof StoreUnavailableError && performance.now() >= this.quietUntil) {
      this.quietUntil = performance.now() + STORE_ERROR_LOG_PAUSE_MS;
      new Logger('RateLimit').error(error.message);
    }
    const exception = toHttpException(error);
    const response = responseOf(context);
    if (!response) return inProtocolTerms(exception, context);
    if (exception instanceof RateLimitException || exception instanceof LimiterUnavailableException)
      setRetryAfter(response, exception.retryAfterMs);
    return exception;
  }
}

/** The caller cannot help a limit of 0, so that is a refusal and not a cost that never fits. No store is asked. */
function refusalByZeroLimit(demands: readonly Demand[]): Admission | undefined {
  const rate = demands.find(hasZeroLimit);
  if (!rate) return undefined;
  const { intervalMs } = rate.rule.policy;
  const refusal = { allowed: false, retryAfterMs: intervalMs };
  const standing = { ...refusal, remaining: 0, resetMs: intervalMs, callsInInterval: 0, paidAt: undefined };
  return { ...refusal, rates: [rate], standings: [standing], finish: undefined };
}

function hasZeroLimit(demand: Demand): demand is RateDemand {
  return isRateDemand(demand) && demand.rule.policy.limit === 0;
}

function mayWait({ patience }: Demand): boolean {
  return patience.maxWaitMs > 0;
}
