import { available, callsInInterval, expiresAt, spend } from './algorithms.js';
import { type Algorithm, ALGORITHMS, CATCH_UP_MS, type Policy, samePolicy } from './policy.js';
import type { Format } from './store.js';
import type { Usage } from './usage.js';

type Numbers = [number, number, number, number, number, number, number, number];

/** Eight numbers, which every version of Weir reads, and then the optional fields as JSON. */
export const usageFormat: Format<Usage> = {
  expiresAt,
  changedAt: ({ at }) => at,

  encode({ at, owed, startedAt, count, policy, busyMs, slices, blockedUntil, running }) {
    const words = [at, owed, at - startedAt, count, encodePolicy(policy)];
    if (busyMs || slices || blockedUntil !== undefined || running)
      words.push(JSON.stringify({ busyMs, slices, blockedUntil, running }));
    // A join makes one flat string. A template would make a tree of parts, each of which outlives the call as a guess.
    return words.join(' ');
  },

  decode(text) {
    const words = text.split(' ');
    const [at, owed, ageMs, count, index, limit, intervalMs, burst] = words.map(Number) as Numbers;
    const policy = { algorithm: ALGORITHMS[index] as Algorithm, limit, intervalMs, burst };
    const usage = { at, owed, startedAt: at - ageMs, count, policy };
    return words[8] ? Object.assign(usage, JSON.parse(words[8]) as Partial<Usage>) : usage;
  },

  shift: (usage, byMs) => ({
    ...usage,
    at: usage.at + byMs,
    startedAt: usage.startedAt + byMs,
    blockedUntil: usage.blockedUntil === undefined ? undefined : usage.blockedUntil + byMs,
    running: undefined,
  }),

  draws: {
    add: (usage, count, now) => spend(usage, usage.policy, now, count),

    shareLimit: (usage, other) => samePolicy(usage.policy, other.policy),

    between(before, after, now) {
      const { policy } = after;
      const refillMs = Math.ceil(Math.max(1, policy.burst / policy.limit) * policy.intervalMs + CATCH_UP_MS);
      return {
        count: callsInInterval(after, policy, now) - callsInInterval(before, policy, now),
        spare: available(after, policy, now),
        lifeMs: refillMs,
      };
    },
  },
};

let latest: { policy: Policy; text: string } | undefined;

/** A batch mostly has one policy, so its text is kept. */
function encodePolicy(policy: Policy): string {
  if (latest?.policy !== policy) {
    const { algorithm, limit, intervalMs, burst } = policy;
    latest = { policy, text: [ALGORITHMS.indexOf(algorithm), limit, intervalMs, burst].join(' ') };
  }
  return latest.text;
}
