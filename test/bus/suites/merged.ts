import { BusEvents } from '../../../src/common/bus-events.js';
import { WeirClient } from '../../../src/sdk/index.js';
import { newRun } from '../../../src/sdk/made-up-keys.js';
import { bodiesOf, bounded, times } from '../../support/api.ts';
import { eventually } from '../../support/processes.ts';

const TRACE = `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01`;

export const mergedSuite = (bus) =>
  describe('a batch with each', () => {
    const each = async (queue, messages, { http = bus.admin, ...fields } = {}) => {
      const request = http.post(`${queue.publishPath}/batch`).set('traceparent', TRACE.replace('2', '3'));
      return (await request.send({ each: true, messages, ...fields }).expect(200)).body.results;
    };
    const numbered = (count) => times(count, (n) => ({ body: String(n) }));
    const codesOf = (results) => results.map(({ code }) => code ?? 'ok');
    const rowsFor = async (ids) =>
      (await bus.sql('select from weir.idempotency where message_id = any($1)', [ids])).length;

    function countOutcomes({ type }) {
      const counts = {};
      bus.app.get(BusEvents).on('published', (_sender, messageType, outcome, messages) => {
        if (messageType === type) counts[outcome] = (counts[outcome] ?? 0) + messages;
      });
      return counts;
    }

    test('decides and counts every message as a lone publish', async () => {
      const queue = await bus.subscribe(bounded(2));
      const counts = countOutcomes(queue);
      const results = await each(queue, [
        { body: 'a', idempotencyKey: queue.type, traceparent: TRACE },
        { bodyBase64: '*' },
        { body: 'a', idempotencyKey: queue.type },
        { body: 'other', idempotencyKey: queue.type },
        { body: 'b', priority: 99 },
        { body: 'c' },
        { body: 'd' },
      ]);
      expect(results).toMatchObject([
        { id: expect.any(String) },
        { status: 400, detail: expect.stringContaining('messages[1]') },
        { id: results[0].id },
        { code: 'idempotency_conflict' },
        { status: 400, detail: expect.stringContaining('messages[4]') },
        { id: expect.any(String) },
        { status: 429, code: 'queue_overflow', retryAfterMs: expect.any(Number) },
      ]);
      expect(counts).toEqual({ accepted: 3, invalid_request: 2, idempotency_conflict: 1, queue_overflow: 1 });
      const pulled = await queue.drain();
      expect(pulled.map(({ body, traceparent }) => [body, traceparent])).toEqual([
        ['a', TRACE],
        ['c', undefined],
      ]);
    });

    test("takes the sender's permits one by one", async () => {
      const { http } = await bus.createClient({
        canSend: ['*'],
        rateLimit: { limit: 5, intervalMs: 3_600_000 },
      });
      const queue = await bus.subscribe();
      const counts = countOutcomes(queue);
      expect(await each(queue, [], { http })).toEqual([]);
      expect(codesOf(await each(queue, numbered(2), { http }))).toEqual(['ok', 'ok']);
      const results = await each(queue, numbered(8), { http });
      expect(codesOf(results)).toEqual([...times(3, () => 'ok'), ...times(5, () => 'rate_limit_exceeded')]);
      expect(results[7].retryAfterMs).toBeGreaterThan(0);
      expect(counts).toEqual({ accepted: 5, rate_limit_exceeded: 5 });
      expect(bodiesOf(await queue.drain())).toEqual(['0', '1', '0', '1', '2']);
    });

    test('lets each message wait for its permit, in order', async () => {
      const rateLimit = { limit: 200, intervalMs: 1000, algorithm: 'uniform', maxWaitMs: 10_000 };
      const { http } = await bus.createClient({ canSend: ['*'], rateLimit });
      const queue = await bus.subscribe();
      expect(new Set(codesOf(await each(queue, numbered(20), { http })))).toEqual(new Set(['ok']));
      expect(bodiesOf(await queue.drain())).toEqual(times(20, String));
    });

    test("forgets a sender's made-up keys on its word, and no other keys", async () => {
      const queue = await bus.subscribe();
      const { http } = await bus.createClient({ canSend: ['*'] });
      const [run, other] = [newRun(), newRun()];
      const keys = [`${run}.0`, `${run}.999`, `${other}.1`, `${other}.2`, `${other}.01`, run, queue.type];
      const messages = keys.map((idempotencyKey) => ({ body: 'x', idempotencyKey }));
      const idsFor = async (options) => (await each(queue, messages, options)).map(({ id }) => id);
      const [mine, theirs] = [await idsFor({ http }), await idsFor()];
      expect(new Set([...mine, ...theirs]).size).toBe(14);

      await each(queue, [], { http, forgetKeys: [queue.type, run] });
      await queue.via(http).publish().set('Weir-Forget-Keys', `${other}.01, ${other}.1`).expect(202);
      await eventually(async () => (await rowsFor(mine.slice(0, 3))) === 0);
      expect(await rowsFor([...mine, ...theirs])).toBe(11);
    });

    describe('a run of keys', () => {
      const keyed = (run, count) => times(count, (n) => ({ body: String(n), idempotencyKey: `${run}.${n}` }));
      const batch = (queue, messages) => bus.admin.post(`${queue.publishPath}/batch`).send({ messages });
      const idsOf = async (queue, messages) => (await batch(queue, messages).expect(202)).body.ids;

      test.each([
        ['the same batch', (all) => all],
        ['its first message', (all) => all.slice(0, 1)],
        ['its last message', (all) => all.slice(-1)],
        ['its messages backwards', (all) => all.toReversed()],
      ])('is one row, and %s again gets the first ids', async (_title, choose) => {
        const queue = await bus.subscribe(bounded(1000));
        const messages = keyed(newRun(), 1000);
        const ids = await idsOf(queue, messages);
        expect(await rowsFor(ids)).toBe(1);
        expect(await idsOf(queue, choose(messages))).toEqual(choose(ids));
        expect(await queue.status()).toMatchObject({ queueLength: 1000 });
      });

      test('may arrive in any parts, and twice at once, but not with other messages', async () => {
        const queue = await bus.subscribe();
        const [late, twice, changed] = times(3, () => keyed(newRun(), 20));
        const [last] = await idsOf(queue, late.slice(-1));
        expect((await idsOf(queue, late)).at(-1)).toBe(last);
        const answers = await Promise.all([10, 20, 20, 10].map((end) => idsOf(queue, twice.slice(0, end))));
        expect(new Set(answers.flat()).size).toBe(20);
        await idsOf(queue, changed);
        await batch(queue, [{ ...changed[7], body: 'other' }]).expect(422);
        expect(await queue.status()).toMatchObject({ queueLength: 60 });
      });

      test('shares a write with other runs and with messages that have no key', async () => {
        const queue = await bus.subscribe();
        const messages = [...keyed(newRun(), 3), { body: 'x' }, ...keyed(newRun(), 2), ...keyed(newRun(), 1)];
        const [first, again] = [await idsOf(queue, messages), await idsOf(queue, messages)];
        expect(again.filter((id, n) => id !== first[n])).toEqual([again[3]]);
      });

      test('keeps its other keys when one is forgotten', async () => {
        const queue = await bus.subscribe();
        const messages = keyed(newRun(), 3);
        const ids = await idsOf(queue, messages);
        await each(queue, [], { forgetKeys: [messages[0].idempotencyKey] });
        await eventually(async () => (await rowsFor(ids.slice(0, 1))) === 0);
        expect(await idsOf(queue, messages.slice(1))).toEqual(ids.slice(1));
      });
    });

    test('refuses the merged call whose option is NaN, and no other', async () => {
      const queue = await bus.subscribe();
      const { key } = await bus.createClient({ canSend: ['*'] });
      const weir = new WeirClient({ url: bus.url, key });
      const calls = [{ priority: NaN }, { delayMs: Infinity }, {}].map((options) =>
        weir.publish(queue.type, 'x', options).catch((error) => error),
      );
      expect(codesOf(await Promise.all(calls))).toEqual(['invalid_request', 'invalid_request', 'ok']);
    });

    test("serves WeirClient's concurrent calls, and keeps none of their keys", async () => {
      const queue = await bus.subscribe();
      const { key } = await bus.createClient({ canSend: ['*'] });
      const weir = new WeirClient({ url: bus.url, key });
      const results = await Promise.all(times(300, (n) => weir.publish(queue.type, String(n))));
      const ids = results.map(({ id }) => id);
      expect((await queue.drain()).map(({ id }) => id).sort()).toEqual(ids.toSorted());
      await eventually(async () => (await rowsFor(ids)) === 0);
    });
  });
