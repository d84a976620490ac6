import { setMaxListeners } from 'node:events';

/** A longer delay makes `setTimeout` fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

const after = (ms: number, callback: () => void): NodeJS.Timeout =>
  setTimeout(callback, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));

/** Rejects when time runs out or `signal` aborts, even if `call` ignores the signal it is given. */
export async function withTimeLimit<Result>(
  timeoutMs: number,
  signal: AbortSignal | undefined,
  call: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  signal?.throwIfAborted();
  const controller = new AbortController();
  let giveUp = (_reason: unknown): void => {};
  const timer = after(timeoutMs, () =>
    giveUp(new DOMException(`No answer in ${Math.round(timeoutMs)} ms`, 'TimeoutError')),
  );
  const forward = () => giveUp(signal?.reason);
  // One signal may serve many calls at once. AbortSignal.any would leak on a long-lived one in Node 20.
  if (signal) setMaxListeners(0, signal);
  signal?.addEventListener('abort', forward);
  try {
    return await new Promise<Result>((resolve, reject) => {
      giveUp = (reason) => {
        reject(reason);
        controller.abort(reason);
      };
      call(controller.signal).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', forward);
  }
}

/** Resolves to whether `promise` was fulfilled in time. */
export function waitAtMost(timeoutMs: number, promise: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = after(timeoutMs, () => resolve(false));
    const end = (fulfilled: boolean) => () => {
      clearTimeout(timer);
      resolve(fulfilled);
    };
    promise.then(end(true), end(false));
  });
}
