import { bodiesOf, receiptsOf, times } from '../../support/api.ts';
import { eventually, sleep } from '../../support/processes.ts';

export const receivingSuite = (bus) =>
  describe('receiving', () => {
    test('parallel pulls never share a message', async () => {
      const queue = await bus.subscribe();
      const ids = await queue.fill(50);
      const pulls = await Promise.all(
        times(30, (n) => queue.pull({ max: 1 + (n % 3), leaseMs: 60_000 + (n % 2) })),
      );
      expect(
        pulls
          .flat()
          .map(({ id }) => id)
          .toSorted(),
      ).toEqual(ids.toSorted());
    });

    test('part of a pull can be acknowledged, each receipt once', async () => {
      const queue = await bus.subscribe();
      await queue.fill(5);
      const messages = await queue.pull({ max: 5 });
      const some = [messages[3], messages[1]];
      const results = await Promise.all([queue.ack(some), queue.ack(some)]);
      expect(results[0].settled + results[1].settled).toBe(2);
      expect(await queue.ack(messages.slice(0, 2))).toEqual({ settled: 1, stale: receiptsOf([messages[1]]) });
      expect(bodiesOf((await queue.peek()).messages)).toEqual(['2', '4']);
      expect(await queue.status()).toMatchObject({ queueLength: 2, inFlight: 2, acknowledged: 3 });
    });

    test("a receipt is no use on another client's subscription to the same message", async () => {
      const one = await bus.subscribe();
      const other = await bus.subscribe({}, { type: one.type });
      await one.publish();
      const [mine, theirs] = [await one.pull(), await other.pull()];
      expect(await other.ack(mine)).toMatchObject({ settled: 0 });
      expect([await one.ack(mine), await other.ack(theirs)]).toMatchObject([{ settled: 1 }, { settled: 1 }]);
    });

    test('a long poll returns when a message comes, or empty when its time is up', async () => {
      const queue = await bus.subscribe();
      const startedAt = Date.now();
      expect(await queue.pull({ waitMs: 200 })).toEqual([]);
      expect(Date.now() - startedAt).toBeGreaterThanOrEqual(199);
      const waiting = queue.pull({ waitMs: 30_000, max: 10 });
      await sleep(50);
      await queue.publish('hi');
      expect(bodiesOf(await waiting)).toEqual(['hi']);
    });

    test('a receiver that hung up takes no message', async () => {
      const queue = await bus.subscribe();
      await expect(
        bus.admin.post(`${queue.path}/pull`).send({ waitMs: 30_000 }).timeout(100),
      ).rejects.toThrow('Timeout');
      await queue.publish();
      expect(await queue.pull({ waitMs: 5000 })).toMatchObject([{ attempt: 1 }]);
    });

    test('an expired lease is redelivered at once, and the late receipt changes nothing', async () => {
      const queue = await bus.subscribe({ retryDelayMs: 600_000 });
      await queue.publish();
      const late = await queue.pull({ leaseMs: 100 });
      const current = await queue.pull({ waitMs: 10_000 });
      expect(current).toMatchObject([{ id: late[0].id, attempt: 2 }]);
      for (const action of ['ack', 'nack', 'release', 'extend']) {
        expect(await queue[action](late)).toEqual({ settled: 0, stale: receiptsOf(late) });
      }
      expect(await queue.status()).toMatchObject({ queueLength: 1, inFlight: 1, failed: 1 });
      expect(await queue.ack(current)).toEqual({ settled: 1, stale: [] });
    });

    test('leases expire when nobody pulls, and the last attempt becomes a dead letter', async () => {
      const queue = await bus.subscribe({ maxAttempts: 1, leaseMs: 50 });
      await queue.publish();
      await queue.pull();
      await eventually(async () => (await queue.status()).deadLetters === 1);
      expect((await queue.deadLetters()).messages).toMatchObject([
        { reason: 'The lease expired', attempts: 1 },
      ]);
    });

    test('extending keeps those messages and their receipts, and lets the rest expire', async () => {
      const queue = await bus.subscribe();
      await queue.fill(3);
      const [, kept] = await queue.pull({ max: 3, leaseMs: 1000 });
      expect(await queue.extend([kept], { leaseMs: 60_000 })).toMatchObject({ settled: 1 });
      expect(bodiesOf(await queue.pull({ max: 3, waitMs: 10_000 }))).toEqual(['0', '2']);
      expect(await queue.ack([kept])).toMatchObject({ settled: 1 });
    });

    test('a release spends no attempt and goes to the front', async () => {
      const queue = await bus.subscribe({ maxAttempts: 1 });
      await queue.fill(2);
      await queue.release(await queue.pull());
      expect(await queue.pull()).toMatchObject([{ body: '0', attempt: 1 }]);
    });

    test('a nack waits out a delay that doubles', async () => {
      const queue = await bus.subscribe({ retryDelayMs: 400 });
      await queue.publish();
      let messages = await queue.pull();
      for (const [attempt, delayMs] of [
        [2, 400],
        [3, 800],
      ]) {
        const failedAt = Date.now();
        await queue.nack(messages, { reason: 'no\0pe' });
        expect(await queue.status()).toMatchObject({ blockedBy: 'backoff', lastError: 'no\uFFFDpe' });
        messages = await queue.pull({ waitMs: 10_000 });
        expect(messages).toMatchObject([{ attempt }]);
        expect(Date.now() - failedAt).toBeGreaterThanOrEqual(delayMs);
      }
    });

    const dueInMs = async (queue) =>
      (
        await bus.sql(
          'select due_at - weir.now_ms() as ms from weir.due join weir.subscription s on s.id = subscription where client = $1',
          [queue.client],
        )
      ).map(({ ms }) => Number(ms));

    test('retries that failed together are spread out', async () => {
      const queue = await bus.subscribe({ retryDelayMs: 100_000 });
      await queue.fill(50);
      await queue.nack(await queue.pull({ max: 50 }));
      const delays = await dueInMs(queue);
      expect(Math.max(...delays) - Math.min(...delays)).toBeGreaterThan(10_000);
      expect(Math.max(...delays)).toBeLessThanOrEqual(125_000);
    });

    test.each([31, 64, 1100])('the delay after attempt %i is the cap', async (attempt) => {
      const queue = await bus.subscribe();
      await queue.publish();
      const messages = await queue.pull();
      await bus.sql('update weir.lease set attempt = $1 where id = $2', [
        attempt,
        messages[0].receipt.split('.')[0],
      ]);
      await queue.nack(messages);
      const [delay] = await dueInMs(queue);
      expect(delay).toBeGreaterThan(590_000);
      expect(delay).toBeLessThanOrEqual(600_000);
    });

    test('the oldest age follows a message through every state but death', async () => {
      const queue = await bus.subscribe({ maxAttempts: 2 });
      await queue.publish('old');
      await bus.sql(`update weir.message set published_at = published_at - 500000 where body = 'old'`);
      await queue.publish('new');
      const isOld = async () => (await queue.status()).oldestAgeMs >= 500_000;
      expect(await isOld()).toBe(true);
      const first = await queue.pull();
      expect(await isOld()).toBe(true);
      await queue.nack(first, { delayMs: 0 });
      expect(await isOld()).toBe(true);
      await queue.nack(await queue.pull());
      expect(await isOld()).toBe(false);
    });
  });
