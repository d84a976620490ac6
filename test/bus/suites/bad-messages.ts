import { bodiesOf, times } from '../../support/api.ts';
import { counterMismatches } from '../../support/counters.ts';
import { eventually } from '../../support/processes.ts';

const HOUR_MS = 3_600_000;
const MODES = [
  ['plain', {}],
  ['grouped', { groups: { by: 'sender' } }],
];

export const badMessagesSuite = (bus) =>
  describe('bad messages', () => {
    afterAll(async () => expect(await counterMismatches(bus.sql)).toEqual([]));

    /** Moves the queue's clock, so that leases expire and retries fall due with no waiting. */
    const skip = (queue, ms) =>
      bus.sql(
        `update weir.delivery_state set clock_offset = clock_offset + $2, version = version + 1
         from weir.subscription s where s.id = subscription and s.client = $1 and weir.lock_delivery($1, s."messageType", 2000)`,
        [queue.client, ms],
      );

    /** A worker that prefetches `pulls` times, and dies without settling anything if it then holds a killer. */
    async function work(queue, isDone, { max, pulls = 2 }) {
      const runs = new Map();
      for (let round = 0; !isDone(await queue.status()); round++) {
        if (round > 400) throw new Error('The queue makes no progress');
        const held = [];
        for (let n = 0; n < pulls; n++) held.push(...(await queue.pull({ max })));
        for (const { id } of held) runs.set(id, (runs.get(id) ?? 0) + 1);
        if (held.length === 0 || held.some(({ body }) => body === 'killer')) await skip(queue, 31_000);
        else await queue.ack(held);
      }
      return runs;
    }

    test('one that kills its worker does not stop the queue', async () => {
      const queue = await bus.subscribe({ maxConcurrency: 1, retryDelayMs: 60_000 });
      const { id } = (await queue.publish('killer')).body;
      await queue.fill(20);
      const runs = await work(queue, ({ acknowledged }) => acknowledged === 20, { max: 1, pulls: 1 });
      expect(runs.get(id)).toBe(2);
    });

    describe.each(MODES)('in a %s queue', (_, settings) => {
      test.each([1, 2, 3])(
        'only the killers become dead letters, with maxAttempts %i',
        async (maxAttempts) => {
          const queue = await bus.subscribe({ ...settings, maxAttempts });
          await queue
            .batch(times(60, (n) => ({ body: n === 3 || n === 25 ? 'killer' : 'good' })))
            .expect(202);
          await work(queue, ({ queueLength, deadLetters }) => queueLength === deadLetters, { max: 6 });
          expect(bodiesOf((await queue.deadLetters()).messages)).toEqual(['killer', 'killer']);
        },
      );

      test.each([1, 2, 3])(
        'a killer runs at most once more than maxAttempts %i, though it always takes others with it',
        async (maxAttempts) => {
          const queue = await bus.subscribe({ ...settings, maxAttempts, retryDelayMs: 0 });
          const { id } = (await queue.publish('killer')).body;
          await queue.fill(60);
          const runs = await work(queue, ({ queueLength, deadLetters }) => queueLength === deadLetters, {
            max: 4,
          });
          expect((await queue.deadLetters()).messages).toMatchObject([{ id, attempts: runs.get(id) }]);
          expect(runs.get(id)).toBeLessThanOrEqual(maxAttempts + 1);
        },
      );

      test('after an ordinary crash all come back at once', async () => {
        const queue = await bus.subscribe({ ...settings, maxAttempts: 5, retryDelayMs: HOUR_MS });
        await queue.fill(500);
        await queue.pull({ max: 500 });
        await skip(queue, 31_000);
        expect(await queue.pull({ max: 500 })).toHaveLength(500);
      });

      test('after two crashes in a row they come back in batches, in which a killer is still found', async () => {
        const queue = await bus.subscribe({ ...settings, maxAttempts: 6, retryDelayMs: 0 });
        await queue.batch(times(500, (n) => ({ body: n === 70 ? 'killer' : 'good' }))).expect(202);
        for (let crash = 0; crash < 2; crash++) {
          expect(await queue.pull({ max: 500 })).toHaveLength(500);
          await skip(queue, 31_000);
        }
        let rounds = 0;
        await work(queue, ({ queueLength, deadLetters }) => ++rounds && queueLength === deadLetters, {
          max: 500,
          pulls: 1,
        });
        expect(bodiesOf((await queue.deadLetters()).messages)).toEqual(['killer']);
        expect(rounds).toBeLessThan(80);
      });

      test('new messages keep their share of the permits beside retries', async () => {
        const queue = await bus.subscribe({ ...settings, retryDelayMs: 0 });
        await queue.fill(25, { body: 'bad' });
        await queue.nack(await queue.pull({ max: 25 }));
        await queue.fill(30);
        let good = 0;
        for (const max of [...times(20, () => 1), 10, 10, 10, 10]) {
          const messages = await queue.pull({ max });
          const bad = messages.filter(({ body }) => body === 'bad');
          good += messages.length - bad.length;
          await queue.nack(bad);
        }
        expect(good).toBe(30);
      });

      test("when the database's clock steps back an hour, rates, retries and leases go on", async () => {
        const rateLimit = { limit: 2, intervalMs: 200 };
        const queue = await bus.subscribe({ ...settings, rateLimit, retryDelayMs: 100 });
        await queue.fill(3);
        await skip(queue, HOUR_MS);
        const [failed] = await queue.pull({ max: 2, leaseMs: 1000, waitMs: 20_000 });
        await queue.nack([failed]);
        await skip(queue, -HOUR_MS);
        await eventually(async () => {
          await queue.drain();
          return (await queue.status()).queueLength === 0;
        });
      });
    });

    test('with keepLatest, a message that has expired twice is replaced like any other', async () => {
      const queue = await bus.subscribe({ orderBy: 'sender', keepLatest: true, retryDelayMs: 0 });
      await queue.publish('old');
      for (let crash = 0; crash < 2; crash++) {
        expect(await queue.pull()).toHaveLength(1);
        await skip(queue, 31_000);
      }
      await eventually(async () => (await queue.status()).inFlight === 0);
      await queue.publish('new');
      expect(bodiesOf(await queue.drain())).toEqual(['new']);
    });

    test("a paused group's suspects are put off together, and not by one claim each", async () => {
      const queue = await bus.subscribe({ groups: { by: 'sender' }, maxAttempts: 1 });
      await queue.fill(300);
      await queue.pull({ max: 300 });
      await bus.admin.put(`${queue.path}/groups?name=admin`).send({ paused: true }).expect(200);
      await skip(queue, 31_000);
      expect(await queue.pull()).toEqual([]);
      const postponements = await bus.sql(
        'select distinct due_at from weir.due join weir.subscription s on s.id = subscription where client = $1',
        [queue.client],
      );
      expect(postponements.length).toBeLessThan(5);
      await bus.admin.delete(`${queue.path}/groups?name=admin`).expect(204);
      expect(await queue.pull({ max: 300, waitMs: 20_000 })).toHaveLength(1);
    });

    test("a group's suspects wait for one lost trial of another group, however many killers that has", async () => {
      const queue = await bus.subscribe({ groups: { by: 'tag.tenant' }, maxAttempts: 2 });
      await queue.fill(20, { body: 'killer', tags: { tenant: 'bad' } });
      await queue.fill(10, { tags: { tenant: 'good' } });
      expect(await queue.pull({ max: 30 })).toHaveLength(30);
      await skip(queue, 31_000);
      const runs = await work(queue, ({ acknowledged }) => acknowledged === 10, { max: 30, pulls: 1 });
      expect(runs.size).toBe(11);
    });

    test("a killer's verdict does not wait for ever for the suspects of a paused group", async () => {
      const queue = await bus.subscribe({ groups: { by: 'tag.tenant' }, maxAttempts: 1, retryDelayMs: 0 });
      await queue.fill(1, { body: 'killer', tags: { tenant: 'bad' } });
      await queue.fill(1, { tags: { tenant: 'paused' } });
      expect(await queue.pull({ max: 2 })).toHaveLength(2);
      await bus.admin.put(`${queue.path}/groups?name=paused`).send({ paused: true }).expect(200);
      await queue.fill(1, { tags: { tenant: 'good' } });
      await skip(queue, 31_000);
      await work(queue, ({ deadLetters }) => deadLetters > 0, { max: 1, pulls: 4 });
      expect(bodiesOf((await queue.deadLetters()).messages)).toEqual(['killer']);
    });

    test("after the database's clock has stepped back, a group's retry still goes before later messages", async () => {
      const queue = await bus.subscribe({ groups: { by: 'sender' } });
      await skip(queue, HOUR_MS);
      await queue.publish('retried');
      await queue.nack(await queue.pull(), { delayMs: 0 });
      await queue.publish('later');
      expect(bodiesOf(await queue.pull())).toEqual(['retried']);
    });

    test("suspects get their trials while their group's backlog takes every free slot", async () => {
      const queue = await bus.subscribe({ groups: { by: 'sender', maxConcurrency: 2 }, maxAttempts: 2 });
      await queue.fill(2, { body: 'suspect' });
      await queue.pull({ max: 2 });
      await queue.fill(50);
      await skip(queue, 31_000);
      const bodies = [];
      for (let round = 0; round < 8; round++) {
        const held = [];
        for (let n = 0; n < 3; n++) held.push(...(await queue.pull({ max: 2 })));
        bodies.push(...bodiesOf(held));
        await queue.ack(held);
      }
      expect(bodies.filter((body) => body === 'suspect')).toHaveLength(2);
    });

    test('retries of a high priority leave room for new messages of a low one', async () => {
      const queue = await bus.subscribe({ retryDelayMs: 0 });
      await queue.fill(10, { body: 'bad', priority: 9 });
      await queue.nack(await queue.pull({ max: 10 }));
      await queue.fill(2);
      expect(bodiesOf(await queue.pull({ max: 4 }))).toEqual(['bad', 'bad', '0', '1']);
      await queue.fill(1);
      expect(await queue.pull({ max: 8 })).toHaveLength(8);
    });

    test('a nack can make a dead letter at once', async () => {
      const queue = await bus.subscribe();
      await queue.publish();
      await queue.nack(await queue.pull(), { dead: true, reason: 'unknown sku' });
      expect((await queue.deadLetters()).messages).toMatchObject([
        { state: 'dead', reason: 'unknown sku', attempts: 1 },
      ]);
    });

    test.each(['message', 'group'])(
      'without groups, a release that holds its %s holds it alone, and spends no attempt',
      async (hold) => {
        const queue = await bus.subscribe({ maxAttempts: 1 });
        await queue.fill(2);
        await queue.release(await queue.pull(), { delayMs: 2 * HOUR_MS, hold });
        await skip(queue, HOUR_MS + 1000);
        expect(bodiesOf(await queue.drain())).toEqual(['1']);
        await skip(queue, HOUR_MS);
        expect(await queue.pull()).toMatchObject([{ body: '0', attempt: 1 }]);
      },
    );

    test('a release can hold the subscription, for an hour at most or until paused: false', async () => {
      const queue = await bus.subscribe();
      await queue.fill(2);
      for (const lift of [() => skip(queue, HOUR_MS), () => queue.patch({ paused: false })]) {
        await queue.release(await queue.pull(), { delayMs: 24 * HOUR_MS, hold: 'subscription' });
        expect(await queue.pull()).toEqual([]);
        expect(await queue.status()).toMatchObject({ blockedBy: 'backoff', inFlight: 0 });
        await lift();
      }
      expect(bodiesOf(await queue.drain())).toEqual(['0', '1']);
    });
  });
