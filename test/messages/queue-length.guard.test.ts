import { QueueLengthGuard, QueueOverflowException } from '../../src/index.js';

const queue = (client, queueLength, maxQueueLength, rest) => ({
  client,
  queueLength,
  maxQueueLength,
  drops: false,
  drained: 0,
  drainedInMs: 0,
  filledMsAgo: 0,
  ...rest,
});
const dropping = { drops: true };

function refusalOf(queues, { incoming = 1, subscribers, locale } = {}) {
  try {
    new QueueLengthGuard({ locale }).check('OrderCreated', incoming, queues, subscribers);
  } catch (error) {
    return error;
  }
}

test.each([
  [0, undefined],
  [999, undefined],
  [1000, 'queue_overflow'],
  [1500, 'queue_overflow'],
])('a length of %i against a bound of 1000', (length, code) => {
  expect(refusalOf([queue('billing', length, 1000)])?.code).toBe(code);
});

test('the exception is typed, and has the exact text', () => {
  const error = refusalOf([queue('archive', 0, 5), queue('billing', 5, 5)]);
  expect(error).toBeInstanceOf(QueueOverflowException);
  expect(error).toMatchObject({ messageType: 'OrderCreated', client: 'billing', maxQueueLength: 5 });
  expect(error.message).toBe(
    'Очередь сообщений типа OrderCreated для клиента billing переполнена, повторите отправку позже',
  );
  expect(error.getStatus()).toBe(429);
});

test('the text in English', () => {
  expect(refusalOf([queue('billing', 5, 5)], { locale: 'en' }).message).toBe(
    'The queue of OrderCreated messages for client billing is full, send again later',
  );
});

test.each([
  ['queues without a bound', [], { subscribers: 2 }, undefined],
  ['no subscribers', [], {}, { code: 'no_subscribers' }],
  ['a batch that just fits', [queue('a', 2, 5)], { incoming: 3 }, undefined],
  ['a batch that does not fit yet', [queue('a', 3, 5)], { incoming: 3 }, { code: 'queue_overflow' }],
  [
    'never before later',
    [queue('a', 9, 9), queue('b', 0, 2)],
    { incoming: 3 },
    { code: 'never_fits', client: 'b' },
  ],
  ['a full dropping queue beside one with room', [queue('a', 1, 1, dropping)], { subscribers: 2 }, undefined],
  ['only full dropping queues', [queue('a', 1, 1, dropping)], {}, { code: 'queue_overflow', client: 'a' }],
  ['the rejecting queue is blamed', [queue('a', 1, 1, dropping), queue('b', 1, 1)], {}, { client: 'b' }],
  [
    'one dropping queue could take it later',
    [queue('a', 0, 1, dropping), queue('b', 9, 9, dropping)],
    { incoming: 2 },
    { code: 'queue_overflow', client: 'b' },
  ],
])('%s', (_title, queues, options, problem) => {
  expect({ problem: refusalOf(queues, options)?.problem }).toMatchObject({ problem });
});

test.each([
  ['a fast drain', queue('a', 10, 10, { drained: 1000, drainedInMs: 10_000 }), 1000],
  ['one every 5 s', queue('a', 10, 10, { drained: 2, drainedInMs: 10_000 }), 5000],
  [
    '30 over a lowered bound, at 2 a second',
    queue('a', 39, 10, { drained: 20, drainedInMs: 10_000 }),
    15_000,
  ],
  ['just filled, with no drain known', queue('a', 10, 10, { filledMsAgo: 20 }), 1000],
  [
    "just filled, with only yesterday's drain",
    queue('a', 10, 10, { drained: 5, drainedInMs: 86_400_000 }),
    1000,
  ],
  ['stuck for an hour', queue('a', 10, 10, { filledMsAgo: 3_600_000 }), 60_000],
])('the wait for %s', (_title, full, retryAfterMs) => {
  expect(refusalOf([full]).retryAfterMs).toBe(retryAfterMs);
});
