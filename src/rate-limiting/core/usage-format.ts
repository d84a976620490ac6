import { expiresAt, type Usage } from './algorithms.js';
import { type Algorithm, ALGORITHMS } from './policy.js';
import type { Format } from './store.js';

type Fields = [number, number, number, number, number, number, number, number];

export const usageFormat: Format<Usage> = {
  expiresAt,

  encode({ at, owed, startedAt, count, policy: { algorithm, limit, intervalMs, burst } }) {
    return `${at} ${owed} ${at - startedAt} ${count} ${ALGORITHMS.indexOf(algorithm)} ${limit} ${intervalMs} ${burst}`;
  },

  decode(text) {
    const [at, owed, ageMs, count, index, limit, intervalMs, burst] = text.split(' ').map(Number) as Fields;
    const policy = { algorithm: ALGORITHMS[index] as Algorithm, limit, intervalMs, burst };
    return { at, owed, startedAt: at - ageMs, count, policy };
  },
};
