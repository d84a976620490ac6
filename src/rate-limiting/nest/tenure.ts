import type { CallHandler, ExecutionContext } from '@nestjs/common';
import { finalize, Observable, Subscription } from 'rxjs';
import { systemClock } from '../core/clock.js';
import { existingRecordOf } from './call-record.js';
import { callerGone } from './exceptions.js';
import { onResponseEnd, responseOf } from './http-exchange.js';
import { whenOnlyStreamsRun } from './stream-watch.js';

/** Outside HTTP nothing tells the limiter that a guard turned a call away, so such a call fails after this long. */
const GUARDS_DECIDE_WITHIN_MS = 5000;

/**
 * The time for which an admitted call keeps its slots, and its permits are in doubt. It ends when the handler is
 * not running and, over HTTP, the response has been sent or its caller has gone.
 */
export class Tenure {
  hasEnded = false;
  /** A route's outcome is its response's. Any other call's is its handler's. */
  readonly followsResponse: boolean;
  private holders = 0;
  private succeeded = false;
  private cancelTimer?: () => void;

  constructor(
    context: ExecutionContext,
    private readonly finish: (succeeded: boolean) => Promise<void>,
  ) {
    const response = responseOf(context);
    this.followsResponse = response !== undefined;
    if (response) {
      this.enter();
      onResponseEnd(response, (succeeded) => this.leave(succeeded));
    } else {
      this.cancelTimer = systemClock.setTimer(() => this.end(), GUARDS_DECIDE_WITHIN_MS, {
        background: true,
      });
    }
  }

  enter(): void {
    this.cancelTimer?.();
    this.holders++;
  }

  leave(succeeded = this.succeeded): void {
    this.succeeded = succeeded;
    if (--this.holders === 0) this.end();
  }

  private end(): void {
    if (!this.hasEnded) void this.finish(this.succeeded);
    this.hasEnded = true;
  }
}

/**
 * Runs the handler within the call's tenures. An interceptor that gives up, as `timeout()` does, cannot stop
 * a promise, so they last until the handler answers. A stream stops when it is left.
 */
export function runWithinTenures(context: ExecutionContext, next: CallHandler): Observable<unknown> {
  // A copy, since an interceptor further in may add a tenure that this one has not entered.
  const tenures = existingRecordOf(context)?.tenures.slice();
  if (!tenures?.length) return next.handle();
  const onlyStreamsRun = whenOnlyStreamsRun(context.getHandler());
  const answers = next.handle();
  return new Observable((subscriber) => {
    // The slots of a caller who has gone are already someone else's.
    if (tenures.some((tenure) => tenure.hasEnded && tenure.followsResponse))
      return subscriber.error(callerGone());
    let succeeded = false;
    const leave = () =>
      tenures.forEach((tenure) => tenure.leave(tenure.followsResponse ? undefined : succeeded));
    tenures.forEach((tenure) => tenure.enter());
    if (subscriber.closed) return leave();

    let hasAnswered = false;
    const running = new Subscription();
    running.add(
      answers
        .pipe(
          finalize(leave),
          finalize(() => running.unsubscribe()),
        )
        .subscribe({
          next(value) {
            succeeded = hasAnswered = true;
            if (subscriber.closed) running.unsubscribe();
            else subscriber.next(value);
          },
          error(error) {
            succeeded = false;
            subscriber.error(error);
          },
          complete() {
            succeeded = true;
            subscriber.complete();
          },
        }),
    );
    const stop = () => running.unsubscribe();
    return () => (hasAnswered ? stop() : running.add(onlyStreamsRun.subscribe(stop)));
  });
}
