import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { QueueOverflowError } from '../../src/sdk/index.ts';
import { bodiesOf, times } from '../support/api.ts';
import { eventually } from '../support/processes.ts';
import { accepted, hang, json, problem, reset, scripted } from './scripted-bus.ts';

const FULL = { status: 429, code: 'queue_overflow', detail: 'full', retryAfterMs: 1, group: 'acme' };
/** Accepts each message under its body as the id, unless `refusals` has a problem for that body. */
const deciding =
  (refusals = {}) =>
  (response, { messages, body }) =>
    messages
      ? json(200, { results: bodiesOf(messages).map((id) => refusals[id] ?? { id }) })(response)
      : json(202, { id: body })(response);
const keysOf = ({ messages, key }) =>
  messages?.map(({ idempotencyKey }) => idempotencyKey) ?? [JSON.parse(key)];
const runOf = (key) => key.split('.')[0];
const outcomes = (calls) => Promise.all(calls.map((call) => call.catch((error) => error)));

test('concurrent calls share requests by type, and each gets its own answer', async () => {
  const { weir, requests } = await scripted([deciding()]);
  const results = await Promise.all(times(3000, (n) => weir.publish(n % 2 ? 'A' : 'B', String(n))));
  expect(results).toEqual(times(3000, (n) => ({ id: String(n) })));
  expect(requests.length).toBeLessThan(10);
  expect(Math.max(...requests.map(({ messages }) => messages.length))).toBeLessThanOrEqual(1000);
  const keys = requests.flatMap(keysOf);
  expect(new Set(keys).size).toBe(3000);
  expect(keys.filter((key) => !/^~[0-9a-f]{28}\.\d{1,3}$/.test(key))).toEqual([]);
});

test('a crowd of callers goes in two requests, so that the bus and the callers work at once', async () => {
  const { weir, requests } = await scripted([deciding()]);
  await Promise.all(times(64, (n) => weir.publish('A', String(n))));
  expect(requests.map(({ messages }) => messages.length)).toEqual([32, 32]);
});

test('merged requests stay under the 1 MB that proxies allow', async () => {
  const { weir, requests } = await scripted([deciding()]);
  await Promise.all(times(100, (n) => weir.publish('A', 'я'.repeat(n === 0 ? 500_000 : 10_000))));
  expect(requests.length).toBeLessThan(10);
  expect(Math.max(...requests.map(({ body }) => Buffer.byteLength(body)))).toBeLessThanOrEqual(1_000_000);
});

test('only the refused call fails, or is sent again', async () => {
  const once = await scripted([deciding({ b: FULL })], { maxAttempts: 1 });
  const [a, b] = await outcomes(['a', 'b'].map((body) => once.weir.publish('A', body)));
  expect(b).toBeInstanceOf(QueueOverflowError);
  expect([a, b]).toMatchObject([{ id: 'a' }, { group: 'acme', outcomeUnknown: false }]);

  const { weir, requests } = await scripted([deciding({ b: FULL }), deciding()]);
  await Promise.all(['a', 'b'].map((body) => weir.publish('A', body)));
  expect(requests.slice(1).map(keysOf)).toEqual([[keysOf(requests[0])[1]]]);
});

test('a signal or a deadline ends its own call and no other', async () => {
  let respond;
  const { weir, requests } = await scripted([(...args) => (respond = () => deciding()(...args))]);
  const [early, late] = times(2, () => new AbortController());
  const calls = [{ signal: early.signal }, { signal: late.signal }, { deadlineMs: 500 }, {}].map(
    (options, n) => weir.publish('A', String(n), options).catch((error) => error),
  );
  early.abort('early');
  await eventually(() => respond);
  late.abort('late');
  const timedOut = { code: 'no_answer', outcomeUnknown: true, idempotencyKeys: [keysOf(requests[0])[1]] };
  expect(await Promise.all(calls.slice(0, 3))).toMatchObject(['early', 'late', timedOut]);
  respond();
  expect(await calls[3]).toEqual({ id: '3' });
  expect(bodiesOf(requests[0].messages)).toEqual(['1', '2', '3']);
});

test('a failed request gives each call an error of its own', async () => {
  const { weir, requests } = await scripted([reset], { maxAttempts: 1 });
  const errors = await outcomes(['a', 'b'].map((body) => weir.publish('A', body)));
  expect(errors.flatMap(({ idempotencyKeys }) => idempotencyKeys)).toEqual(keysOf(requests[0]));
});

test('requests that hang do not hold up later calls', async () => {
  const { weir, requests } = await scripted([hang, hang, deciding()], { attemptTimeoutMs: Infinity });
  const stop = new AbortController();
  for (const count of [1, 2]) {
    weir.publish('A', 'x', { signal: stop.signal }).catch(() => {});
    await eventually(() => requests.length === count);
  }
  expect(await weir.publish('A', 'later')).toEqual({ id: 'later' });
  stop.abort();
});

test('if the merged request itself is refused, each call goes alone', async () => {
  const { weir } = await scripted([problem(413, 'too_large'), deciding()]);
  expect(await Promise.all(['a', 'b'].map((body) => weir.publish('A', body)))).toEqual([
    { id: 'a' },
    { id: 'b' },
  ]);
});

test('an option that JSON cannot hold fails no other call', async () => {
  const { weir } = await scripted([deciding()]);
  const [good] = await outcomes([weir.publish('A', 'good'), weir.publish('A', 'x', { tags: { n: 1n } })]);
  expect(good).toEqual({ id: 'good' });
});

test('with a custom fetch, a call is one request, which also carries the spent keys', async () => {
  const counted = jest.fn(fetch);
  const { weir, requests, forgotten } = await scripted([accepted], { fetch: counted });
  await Promise.all(times(3, () => weir.publish('A', 'x')));
  await weir.publish('A', 'x');
  expect(counted).toHaveBeenCalledTimes(4);
  expect(new Set(forgotten)).toEqual(new Set(requests.slice(0, 3).flatMap(keysOf).map(runOf)));
});

test('the bus may forget a made-up key only if no request with it went unanswered', async () => {
  const { weir, requests, forgotten } = await scripted([reset, accepted, deciding({ b: FULL }), deciding()], {
    maxAttempts: 2,
  });
  await weir.publish('A', 'lost once');
  await Promise.all([
    weir.publish('A', 'a'),
    weir.publish('A', 'b'),
    weir.publish('A', 'c', { idempotencyKey: 'mine' }),
  ]);
  await Promise.all(['d', 'e'].map((body) => weir.publish('A', body)));
  await eventually(() => forgotten.length >= 3);
  expect(forgotten).toEqual([...keysOf(requests[2]).slice(0, 2), runOf(keysOf(requests[4])[0])]);
});

test('a process that publishes once hands its key back, and exits by itself', async () => {
  const { url, requests, forgotten } = await scripted([accepted]);
  const script = `new (require('./dist/src/sdk/index.js').WeirClient)({ url: '${url}', key: 'k' }).publish('A', 'x')`;
  await promisify(execFile)(process.execPath, ['-e', script], { timeout: 20_000 });
  expect(forgotten).toEqual([runOf(keysOf(requests[0])[0])]);
});

test('a content type loses its outer spaces in a merged request, as it does in a header', async () => {
  const { weir, requests } = await scripted([deciding()]);
  await Promise.all(times(100, (n) => weir.publish('A', String(n), { contentType: ' text/csv ' })));
  const types = requests.flatMap(({ messages = [] }) => messages.map(({ contentType }) => contentType));
  expect(new Set(types)).toEqual(new Set(['text/csv']));
});
