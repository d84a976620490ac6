import { type ProblemExtras, WeirException } from '../../common/weir.exception.js';
import { output } from '../../input/declaration.js';
import { text, whole } from '../../input/kinds.js';
import { Problem } from '../../protocol/declarations/problem.js';
import { PROBLEM_STATUS, type ProblemCode } from '../../protocol/problems.js';

const queue = { messageType: 'OrderCreated', client: 'billing', maxQueueLength: 100 };
const inASecond = { retryAfterMs: 1000 };

/** For each code: when it is given, and the `detail` and further fields of its example. */
const PROBLEMS: Record<ProblemCode, [meaning: string, detail: string, extras?: ProblemExtras]> = {
  invalid_request: ['`detail` names the field or option that is wrong', 'Unknown option "limt"'],
  unauthorized: ['the key is missing or not valid', 'The key is not valid'],
  forbidden: ['the key may not do this', 'This route needs the admin key'],
  not_found: ['there is no such client, key, subscription or message', 'There is no client "billing"'],
  no_subscribers: ['nobody would get the message', 'Nobody subscribes to "OrderCreated"'],
  conflict: [
    'what is stored does not allow it',
    'The subscription "billing/OrderCreated" still holds messages (3). Drain it, or delete it with force',
  ],
  precondition_failed: [
    '`ifAbsent` or `ifUnchanged` does not hold',
    'Somebody has changed rateLimit since it was read',
  ],
  too_large: ['the request is past a size limit', 'The request body is larger than 1048576 bytes'],
  unsupported_media_type: [
    'the route does not take this Content-Type or Content-Encoding',
    'Content-Encoding "gzip" is not supported',
  ],
  never_fits: [
    "the batch is larger than a queue's bound or the sender's burst",
    'A batch of 500 messages never fits the queue of client "billing", which holds 100',
    queue,
  ],
  idempotency_conflict: [
    'the key was used for a different message',
    'The idempotency key was already used for a different message',
  ],
  queue_overflow: [
    "a subscriber's queue is full",
    'The queue of OrderCreated messages for client billing is full, send again later',
    { ...queue, ...inASecond },
  ],
  rate_limit_exceeded: [
    'the sender is over its rate, or this address has failed to sign in too often',
    'Too many failed sign-ins from this address',
    inASecond,
  ],
  internal_error: ['the server failed', 'The server failed to handle the request'],
  unavailable: [
    'the database is down, or the server has no room for the request now',
    'The database is unavailable',
    inASecond,
  ],
};

function exampleOf(code: ProblemCode): object {
  const [, detail, extras] = PROBLEMS[code];
  return { value: new WeirException(code, detail, extras).problem };
}

const retryAfter = { 'Retry-After': { description: 'Seconds.', required: true, schema: whole(1).schema } };
const rateHeader = { description: "When the sender's rate is the cause.", schema: text.schema };
const HEADERS: Record<number, object> = {
  429: { ...retryAfter, RateLimit: rateHeader, 'RateLimit-Policy': rateHeader },
  503: retryAfter,
};

/** By status. */
export function problemResponses(codes: ProblemCode[]): Record<number, object> {
  const statuses = new Set(codes.map((code) => PROBLEM_STATUS[code]));
  const responses = [...statuses].map((status) => {
    const causes = codes.filter((code) => PROBLEM_STATUS[code] === status);
    const description = causes.map((code) => `\`${code}\`: ${PROBLEMS[code][0]}.`).join('\n\n');
    const examples = Object.fromEntries(causes.map((code) => [code, exampleOf(code)]));
    const content = { 'application/problem+json': { schema: output(Problem).schema, examples } };
    return [status, { description, headers: HEADERS[status], content }] as const;
  });
  return Object.fromEntries(responses);
}
