export const PROBLEM_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  no_subscribers: 404,
  conflict: 409,
  too_large: 413,
  unsupported_media_type: 415,
  never_fits: 422,
  idempotency_conflict: 422,
  queue_overflow: 429,
  rate_limit_exceeded: 429,
  internal_error: 500,
  unavailable: 503,
} as const;

export type ProblemCode = keyof typeof PROBLEM_STATUS;

/** The body of every error: `application/problem+json`, RFC 9457. */
export interface Problem {
  title: string;
  status: number;
  code: ProblemCode;
  detail: string;
  /** On 429 and 503. The `Retry-After` header is this, rounded up to seconds. */
  retryAfterMs?: number;
  /** On `queue_overflow`, and on `never_fits` for a queue's bound. */
  messageType?: string;
  client?: string;
  maxQueueLength?: number;
}
