import { ADMIN_KEY, times } from '../support/api.ts';
import { post } from '../support/http-call.js';
import { eventually } from '../support/processes.ts';
import { chunk, rawRequest } from './raw-request.ts';
import { MIB } from './watched-bus.ts';

export const distinct = (values) => [...new Set(values)].toSorted();
export const outcomeOf = ({ status, body, headers }) =>
  [status, body.code, headers['retry-after'] && 'with Retry-After'].filter(Boolean).join(' ');
export const REFUSED = '503 unavailable with Retry-After';
export const batchOf = (count, body) =>
  Buffer.from(JSON.stringify({ messages: times(count, () => ({ body })) }));

/** `bus` is filled in `beforeAll`. After each load it must be under the cap, and work again without help. */
export function overloadSuite(bus, memoryCapMib) {
  let queue;
  const opened = [];
  const call = (path, options) => post(bus.url, path, { key: ADMIN_KEY, timeoutMs: 50_000, ...options });
  const open = (path, options) => opened[opened.push(rawRequest(bus.url, path, options)) - 1];
  const hangUp = () => opened.splice(0).forEach(({ socket }) => socket.destroy());

  async function expectRoundTrip(bytes) {
    const other = await bus.subscribe();
    const body = 'x'.repeat(bytes);
    await eventually(async () => (await call(other.publishPath, { body })).status === 202, 30_000);
    const [message] = await eventually(() => other.pull(), 30_000);
    expect(message.body === body).toBe(true);
  }

  beforeEach(async () => {
    queue = await bus.subscribe();
  });
  afterEach(async () => {
    hangUp();
    await expectRoundTrip(MIB);
    expect((await bus.memory()).peak).toBeLessThan(memoryCapMib);
  });

  it('takes or refuses many of the largest batches at once', async () => {
    const body = batchOf(1000, 'x'.repeat(8 * 1024));
    const answers = await Promise.all(times(100, () => call(`${queue.publishPath}/batch`, { body })));

    expect(distinct(answers.map(outcomeOf))).toEqual(['202', REFUSED]);
    expect((await queue.status()).queueLength).toBe(answers.flatMap(({ body: { ids = [] } }) => ids).length);
  });

  it('serves others while uploads stall', async () => {
    const { key } = await bus.createClient({ canSend: ['*'] });
    const body = Buffer.alloc(MIB - 1);
    const uploads = times(800, () => open(queue.publishPath, { key, length: MIB, body }));
    const statuses = [];
    for (const { status } of uploads) void status.then((value) => statuses.push(value));
    await eventually(() => statuses.length > 600, 40_000);

    expect(distinct(statuses)).toEqual([503]);
    await expectRoundTrip(MIB);
    expect((await queue.status()).queueLength).toBe(0);
  });

  it('forgets an upload whose connection closed while its answer was queued behind a long poll', async () => {
    const idle = await bus.subscribe();
    const body = Buffer.alloc(30 * MIB, ' ');
    const head = `host: weir\r\nauthorization: Bearer ${ADMIN_KEY}\r\ncontent-length: ${body.length + 1}`;
    for (let n = 0; n < 3; n++) {
      const { socket } = open(`${idle.path}/pull`, { body: '{"waitMs":30000}' });
      socket.write(`POST ${queue.publishPath}/batch HTTP/1.1\r\n${head}\r\n\r\n`);
      await new Promise((sent) => socket.end(body, sent));
    }
    hangUp();

    const large = Buffer.concat([batchOf(1, 'x'), body]);
    await eventually(async () => (await call(`${queue.publishPath}/batch`, { body: large })).status === 202);
    expect((await queue.status()).queueLength).toBe(1);
  });

  it('takes an upload that comes a byte at a time', async () => {
    const drip = Buffer.concat(times(500_000, () => chunk(Buffer.from('x'))));
    const before = (await bus.memory()).heapUsed;
    const { socket, status } = open(queue.publishPath);
    let answered = false;
    void status.finally(() => (answered = true));
    socket.write(Buffer.concat([drip, chunk(Buffer.alloc(0))]));
    let most = 0;
    do most = Math.max(most, (await bus.memory()).heapUsed);
    while (!answered);

    expect(await status).toBe(202);
    // Kept one by one, the chunks would take over 90 MiB.
    expect(most - before).toBeLessThan(64);
    expect((await queue.pull())[0].body).toHaveLength(500_000);
  });

  it.each([
    ['a message', () => queue.publishPath, MIB],
    ['a batch', () => `${queue.publishPath}/batch`, 32 * MIB],
    ['receipts', () => `${queue.path}/ack`, MIB],
  ])('refuses %s past the limit without waiting for the end', async (_what, path, limit) => {
    expect(await open(path(), { length: limit + 1 }).status).toBe(413);
    const endless = open(path());
    endless.socket.write(chunk(Buffer.alloc(limit + 1)));
    expect(await endless.status).toBe(413);
  });

  it('refuses a batch of millions of tiny values', async () => {
    const body = `{"messages":[${'{},'.repeat(10_000_000)}{}]}`;
    expect(outcomeOf(await call(`${queue.publishPath}/batch`, { body }))).toBe('413 too_large');
  });

  it('keeps 5,000 pulls waiting, and gives each a message of its own', async () => {
    const pulls = [];
    while (pulls.length < 5000) {
      pulls.push(...times(250, () => call(`${queue.path}/pull`, { json: { waitMs: 30_000 } })));
      await queue.status();
    }
    await expectRoundTrip(10);
    const ids = (await Promise.all(times(5, () => queue.fill(1000)))).flat();
    const pulled = (await Promise.all(pulls)).flatMap(({ body }) => body.messages.map(({ id }) => id));

    expect(pulled.toSorted()).toEqual(ids.toSorted());
  });

  it.each([
    ['pulls', 'POST', 'pull', '{"max":8}'],
    ['listings', 'GET', 'messages', ''],
  ])('serves others while large %s go unread', async (_what, method, action, body) => {
    const { key, name } = await bus.createClient();
    const large = await bus.subscribe({ maxAttempts: 1, leaseMs: 120_000 }, { client: name });
    const batch = batchOf(8, 'x'.repeat(MIB));
    for (let n = 0; n < (body ? 10 : 1); n++) await call(`${large.publishPath}/batch`, { body: batch });
    const readers = times(body ? 10 : 200, () => open(`${large.path}/${action}`, { method, key, body }));
    const statuses = await Promise.all(readers.map(({ status }) => status));

    expect(distinct(statuses)).toEqual([200, 503]);
    const leased = body ? 8 * statuses.filter((status) => status === 200).length : 0;
    expect(await large.status()).toMatchObject({ inFlight: leased, failed: 0 });
    await expectRoundTrip(MIB);
    hangUp();
    expect(await eventually(() => large.pull({ max: 8 }))).toHaveLength(8);
  });
}
