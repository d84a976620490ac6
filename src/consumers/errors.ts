/** The reason of a handler's signal when the message may already be with another receiver. */
export class LeaseLostError extends Error {
  override readonly name = 'LeaseLostError';

  constructor(why: string) {
    super(`The message's lease was lost: ${why}`);
  }
}

/** The reason of a handler's signal when it has run out of time, be it `timeoutMs` or `shutdownTimeoutMs`. */
export class HandlerTimeoutError extends Error {
  override readonly name = 'HandlerTimeoutError';
}
