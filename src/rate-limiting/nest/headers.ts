import type { Admission } from '../core/admission.js';
import { type Policy, samePolicy } from '../core/policy.js';
import { type Response, setHeader } from './http-exchange.js';

const LARGEST_FIELD_INTEGER = 999_999_999_999_999;
const MOST_LABELS = 1000;

/** The parts of a limit's items that are the same in every response. */
interface Items {
  policy: Policy;
  policyItem: string;
  stateStart: string;
}

const itemsByLabel = new Map<string, Items>();

/** `RateLimit-Policy` and `RateLimit`, as in draft-ietf-httpapi-ratelimit-headers-10, with an item for each limit. */
export function setRateLimitHeaders(response: Response, admissions: readonly Admission[]): void {
  let policies = '';
  let states = '';
  for (const { rates, standings } of admissions) {
    rates.forEach(({ label, rule }, index) => {
      const standing = standings[index];
      if (!standing) return;
      const { allowed, remaining, retryAfterMs, resetMs } = standing;
      const { policyItem, stateStart } = itemsOf(label, rule.policy);
      const comma = policies && ', ';
      const left = Math.min(remaining, LARGEST_FIELD_INTEGER);
      policies += comma + policyItem;
      states += `${comma}${stateStart}${left};t=${seconds(allowed ? resetMs : retryAfterMs)}`;
    });
  }
  if (policies === '') return;
  setHeader(response, 'ratelimit-policy', policies);
  setHeader(response, 'ratelimit', states);
}

export function setRetryAfter(response: Response, retryAfterMs: number): void {
  setHeader(response, 'retry-after', String(seconds(retryAfterMs)));
}

function itemsOf(label: string, policy: Policy): Items {
  const known = itemsByLabel.get(label);
  if (known && samePolicy(known.policy, policy)) return known;
  const name = fieldString(label);
  const window = policy.intervalMs % 1000 === 0 ? `;w=${policy.intervalMs / 1000}` : '';
  const policyItem = `${name};q=${Math.min(policy.limit, LARGEST_FIELD_INTEGER)}${window}`;
  const items = { policy, policyItem, stateStart: `${name};r=` };
  if (itemsByLabel.size >= MOST_LABELS) itemsByLabel.clear();
  itemsByLabel.set(label, items);
  return items;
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
