import { bounded, times, uniqueName } from '../../support/api.ts';

const lengthsOf = (...queues) => Promise.all(queues.map(async (queue) => (await queue.status()).queueLength));

export const boundSuite = (bus) =>
  describe('the queue bound', () => {
    test('a full queue is a 429 with the exact text, until a message is acknowledged', async () => {
      const queue = await bus.subscribe(bounded(2));
      await queue.fill(2);
      const response = await queue
        .publish()
        .expect(429)
        .expect('Content-Type', /^application\/problem\+json/);
      expect(response.body).toMatchObject({
        status: 429,
        code: 'queue_overflow',
        messageType: queue.type,
        client: queue.client,
        maxQueueLength: 2,
        detail: `Очередь сообщений типа ${queue.type} для клиента ${queue.client} переполнена, повторите отправку позже`,
      });
      expect(Number(response.headers['retry-after'])).toBe(response.body.retryAfterMs / 1000);

      const leased = await queue.pull();
      await queue.publish().expect(429);
      await queue.ack(leased);
      await queue.publish().expect(202);
      expect(await queue.status()).toMatchObject({ queueLength: 2, accepted: 3, rejected: 2 });
    });

    test('it is off by default, and when restrictQueueLength is false', async () => {
      const queue = await bus.subscribe({ restrictQueueLength: false, maxQueueLength: 1 });
      await queue.fill(1000);
      await queue.publish().expect(202);
      expect(await lengthsOf(queue)).toEqual([1001]);
    });

    test('parallel senders fill it exactly', async () => {
      const queue = await bus.subscribe(bounded(50));
      const responses = await Promise.all(times(120, () => queue.publish()));
      const accepted = responses.filter(({ status }) => status === 202).map(({ body }) => body.id);
      expect(responses.filter(({ status }) => status === 429)).toHaveLength(70);
      expect(new Set((await queue.drain()).map(({ id }) => id))).toEqual(new Set(accepted));
    });

    test("one client's backlog does not count against another's bound", async () => {
      const slow = await bus.subscribe(bounded(1000));
      await slow.fill(50);
      const fast = await bus.subscribe(bounded(10), { type: slow.type });
      await fast.publish().expect(202);
      expect(await lengthsOf(fast, slow)).toEqual([1, 51]);
    });

    test('fan-out is all or nothing, however often it is retried', async () => {
      const full = await bus.subscribe(bounded(1));
      await full.fill(1);
      const empty = await bus.subscribe({}, { type: full.type });
      const key = uniqueName('key');
      const send = () => full.publish().set('Idempotency-Key', key);
      for (let tries = 0; tries < 3; tries++)
        expect((await send().expect(429)).body.client).toBe(full.client);
      expect(await lengthsOf(empty)).toEqual([0]);
      await full.drain();
      await send().expect(202);
      expect(await lengthsOf(full, empty)).toEqual([1, 1]);
    });

    test('a dropping queue misses the message, and the sender is told, on a repeat too', async () => {
      const dropping = await bus.subscribe(bounded(1, { onOverflow: 'drop' }));
      const other = await bus.subscribe({}, { type: dropping.type });
      await dropping.fill(1);
      const key = uniqueName('key');
      const { body } = await dropping.publish().set('Idempotency-Key', key).expect(202);
      expect(body.dropped).toEqual([dropping.client]);
      await dropping.publish().set('Idempotency-Key', key).expect(202, body);
      expect(await dropping.status()).toMatchObject({ queueLength: 1, dropped: 1, rejected: 0 });
      expect(await lengthsOf(other)).toEqual([2]);
    });

    test('a message that every subscriber would drop is refused', async () => {
      const queue = await bus.subscribe(bounded(1, { onOverflow: 'drop' }));
      await queue.fill(1);
      await queue.publish().expect(429);
      expect(await queue.status()).toMatchObject({ dropped: 0, rejected: 1 });
    });

    test('a batch is accepted whole or not at all, and one that can never fit says so', async () => {
      const queue = await bus.subscribe(bounded(5));
      const batchOf = (count) => queue.batch(times(count, () => ({ body: 'x' })));
      await batchOf(3).expect(202);
      await batchOf(3).expect(429);
      expect((await batchOf(6).expect(422)).body).toMatchObject({ code: 'never_fits', maxQueueLength: 5 });
      await batchOf(2).expect(202);
      expect(await lengthsOf(queue)).toEqual([5]);
    });

    test('lowering it deletes nothing, and raising it lets senders in at once', async () => {
      const queue = await bus.subscribe(bounded(10));
      await queue.fill(8);
      await queue.patch({ maxQueueLength: 3 });
      await queue.publish().expect(429);
      await queue.patch({ maxQueueLength: 9 });
      await queue.publish().expect(202);
      expect(await queue.drain()).toHaveLength(9);
    });

    test('delays, leases, retries, dead letters and redrives are no way around it', async () => {
      const queue = await bus.subscribe(bounded(10, { maxAttempts: 2, retryDelayMs: 0 }));
      const ids = [...(await queue.fill(5)), ...(await queue.fill(5, { delayMs: 1 }))];
      const stillFull = () => queue.publish().expect(429);
      for (let failures = 0; failures < 20;) {
        const leased = await queue.pull({ max: 10, waitMs: 5000 });
        await stillFull();
        failures += (await queue.nack(leased)).settled;
        await stillFull();
      }
      expect(await queue.status()).toMatchObject({ queueLength: 10, deadLetters: 10 });
      expect(await queue.redrive()).toEqual({ moved: 10 });
      await stillFull();
      expect(new Set((await queue.drain()).map(({ id }) => id))).toEqual(new Set(ids));
    });
  });
