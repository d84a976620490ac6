import type { CallHandler, ExecutionContext } from '@nestjs/common';
import { finalize, type Subscriber, Subscription } from 'rxjs';

/** What `@Sse()` writes. */
const SSE_METADATA = '__sse__';

/**
 * Runs the handler, and calls `release` when it has really ended. An outer interceptor that gives up, as `timeout()`
 * does, cannot stop a promise, so the slots are kept until the handler answers. A stream stops when it is left.
 */
export function runHoldingSlots(
  context: ExecutionContext,
  next: CallHandler,
  subscriber: Subscriber<unknown>,
  release: () => Promise<void>,
): void {
  if (subscriber.closed) return void release();
  let canStop = Reflect.getMetadata(SSE_METADATA, context.getHandler()) === true;
  const running = new Subscription();
  const answers = next.handle().pipe(finalize(() => void release()));
  running.add(
    answers.subscribe({
      next(value) {
        canStop = true;
        if (subscriber.closed) running.unsubscribe();
        else subscriber.next(value);
      },
      error: (error) => subscriber.error(error),
      complete: () => subscriber.complete(),
    }),
  );
  subscriber.add(() => canStop && running.unsubscribe());
}
