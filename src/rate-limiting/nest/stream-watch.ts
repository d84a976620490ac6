import { BehaviorSubject, filter, isObservable, type Observable } from 'rxjs';
import { isThenable } from './maybe-async.js';

type Handler = (...args: unknown[]) => unknown;

const watches = new WeakMap<object, Observable<boolean>>();

/**
 * Emits when the calls of `handler` that have given no value yet are all streams, and so can be stopped.
 * An interceptor cannot tell a silent stream from a pending promise. Nest calls a handler through its `apply`,
 * so an `apply` of its own shows what the handler returns and leaves the function and its metadata as they are.
 */
export function whenOnlyStreamsRun(handler: object): Observable<boolean> {
  const watch = watches.get(handler) ?? startWatch(handler as Handler);
  watches.set(handler, watch);
  return watch;
}

function startWatch(handler: Handler): Observable<boolean> {
  const onlyStreamsRun = new BehaviorSubject(false);
  let pendingPromises = 0;
  let givesStreams = false;
  const note = (result: unknown) => {
    givesStreams ||= isObservable(result);
    onlyStreamsRun.next(givesStreams && pendingPromises === 0);
  };
  const settle = (result: unknown) => {
    pendingPromises--;
    note(result);
  };

  function apply(instance: unknown, args: unknown[] = []): unknown {
    const result = Reflect.apply(handler, instance, args);
    // A lazy query starts at each call of its `then`, so Nest gets the promise that is watched here.
    const promise = isThenable(result) ? Promise.resolve(result) : undefined;
    if (promise) {
      pendingPromises++;
      promise.then(settle, settle);
    }
    note(result);
    return promise ?? result;
  }
  Object.defineProperty(handler, 'apply', { value: apply, configurable: true, writable: true });
  return onlyStreamsRun.pipe(filter(Boolean));
}
