export class RateLimitExceededError extends Error {
  override readonly name = 'RateLimitExceededError';

  constructor(readonly retryAfterMs: number) {
    super(`Rate limit exceeded, retry in ${retryAfterMs} ms`);
  }
}

export class ConcurrencyLimitExceededError extends Error {
  override readonly name = 'ConcurrencyLimitExceededError';

  constructor(readonly limit: number) {
    super(`Concurrency limit of ${limit} reached`);
  }
}

/** No wait would help: the call costs more than the limit ever has to give at once. */
export class NeverFitsError extends Error {
  override readonly name = 'NeverFitsError';

  constructor(
    readonly cost: number,
    readonly capacity: number,
  ) {
    super(`A cost of ${cost} can never fit a limit that admits at most ${capacity} at once`);
  }
}

export class StoreUnavailableError extends Error {
  override readonly name = 'StoreUnavailableError';

  constructor(cause: unknown) {
    super(`The rate limit store is unavailable: ${cause instanceof Error ? cause.message : String(cause)}`, {
      cause,
    });
  }
}
