import { expiresAt, type Usage } from './algorithms.js';
import { type Algorithm, ALGORITHMS, type Policy } from './policy.js';
import type { Format } from './store.js';

type Fields = [number, number, number, number, number, number, number, number];

export const usageFormat: Format<Usage> = {
  expiresAt,

  encode({ at, owed, startedAt, count, policy }) {
    // A join makes one flat string. A template would make a tree of parts, each of which outlives the call as a guess.
    return [at, owed, at - startedAt, count, encodePolicy(policy)].join(' ');
  },

  decode(text) {
    const [at, owed, ageMs, count, index, limit, intervalMs, burst] = text.split(' ').map(Number) as Fields;
    const policy = { algorithm: ALGORITHMS[index] as Algorithm, limit, intervalMs, burst };
    return { at, owed, startedAt: at - ageMs, count, policy };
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
