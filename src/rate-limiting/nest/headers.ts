import type { Standing } from '../core/charges.js';
import type { Response } from './http-exchange.js';
import type { RequestRateLimit } from './request-limits.js';

const LARGEST_FIELD_INTEGER = 999_999_999_999_999;

/** `RateLimit-Policy` and `RateLimit`, as in draft-ietf-httpapi-ratelimit-headers-10. */
export function setRateLimitHeaders(
  response: Response,
  limits: readonly RequestRateLimit[],
  standings: Standing[],
): void {
  let policies = '';
  let states = '';
  standings.forEach(({ allowed, remaining, retryAfterMs, resetMs }, index) => {
    const { name, label = name, policy } = limits[index] as RequestRateLimit;
    const item = (index > 0 ? ', ' : '') + fieldString(label);
    const window = policy.intervalMs % 1000 === 0 ? `;w=${policy.intervalMs / 1000}` : '';
    policies += `${item};q=${Math.min(policy.limit, LARGEST_FIELD_INTEGER)}${window}`;
    states += `${item};r=${Math.min(remaining, LARGEST_FIELD_INTEGER)};t=${seconds(allowed ? resetMs : retryAfterMs)}`;
  });
  if (standings.length === 0) return;
  response.header('ratelimit-policy', policies);
  response.header('ratelimit', states);
}

export function setRetryAfter(response: Response, retryAfterMs: number): void {
  response.header('retry-after', String(seconds(retryAfterMs)));
}

function seconds(ms: number): number {
  return Math.ceil(ms / 1000);
}

/** A structured field's string holds only printable ASCII, so the rest is percent-encoded. */
function fieldString(text: string): string {
  if (/^[\w.-]*$/.test(text)) return `"${text}"`;
  const ascii = text.replace(/[^ -~]+/g, (run) =>
    Buffer.from(run).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
  return JSON.stringify(ascii);
}
