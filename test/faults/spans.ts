/** The database rounds to milliseconds, and uniform permits may be collected 10 ms late. */
export const SLACK_MS = 15;
/** How many grants after each one are searched for a span that holds too many. */
const RATE_HORIZON = 500;

/** Each grant was made at some moment from `from` to `to`. */
export function checkRate(grants, { algorithm, limit, intervalMs, burst = 1 }, report) {
  const allowedIn = (spanMs) =>
    algorithm === 'fixed-window'
      ? limit * (Math.floor(spanMs / intervalMs) + 2)
      : burst + (limit * spanMs) / intervalMs;
  const byEnd = grants.toSorted((a, b) => a.to - b.to);
  byEnd.forEach(({ from }, index) => {
    let granted = 0;
    for (const grant of byEnd.slice(index, index + RATE_HORIZON)) {
      if (grant.from >= from) granted += grant.count;
      const spanMs = grant.to - from;
      if (granted > allowedIn(spanMs + SLACK_MS)) return report('over the rate', { granted, spanMs, from });
    }
  });
}

export function mostAtOnce(spans) {
  const changes = new Map();
  for (const { from, to, count } of spans) {
    if (to <= from) continue;
    changes.set(from, (changes.get(from) ?? 0) + count);
    changes.set(to, (changes.get(to) ?? 0) - count);
  }
  let current = 0;
  let most = 0;
  for (const at of Float64Array.from(changes.keys()).toSorted())
    most = Math.max(most, (current += changes.get(at)));
  return most;
}
