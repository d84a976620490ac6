import { randomBytes } from 'node:crypto';
import { Sweeper } from '../../../src/delivery/sweeper.js';
import { bodiesOf, bounded, times, uniqueName } from '../../support/api.ts';

const MIB = 1024 * 1024;
const bytesOf = ({ body, bodyBase64 }) =>
  body === undefined ? Buffer.from(bodyBase64, 'base64') : Buffer.from(body);
const keyed = (queue, key, body = 'hello') => queue.publish(body).set('Idempotency-Key', key);

export const publishingSuite = (bus) =>
  describe('publishing', () => {
    test('every subscriber gets the message, with its metadata', async () => {
      const one = await bus.subscribe();
      const other = await bus.subscribe({}, { type: one.type });
      const { body } = await one
        .publish('hi', { priority: 3, 'tag.region': 'Юг & co', 'tag.__proto__': 'x' })
        .expect(202);
      expect(Object.keys(body)).toEqual(['id']);
      for (const queue of [one, other]) {
        const [{ tags, ...message }] = await queue.pull();
        expect(Object.entries(tags)).toEqual([
          ['__proto__', 'x'],
          ['region', 'Юг & co'],
        ]);
        expect(message).toEqual({
          id: body.id,
          receipt: expect.any(String),
          attempt: 1,
          messageType: one.type,
          sender: 'admin',
          contentType: 'text/plain',
          body: 'hi',
          priority: 3,
          publishedAt: expect.stringMatching(/^\d{4}-.*Z$/),
        });
      }
    });

    test('a message that nobody would get is refused', async () => {
      expect((await bus.admin.post('/v1/messages/Unwanted').expect(404)).body.code).toBe('no_subscribers');
    });

    test.each([
      [
        'JSON that parsing would alter',
        'application/json',
        Buffer.from('{"id":1152921506151679042,"p":1.10}'),
      ],
      ['broken JSON', 'application/json', Buffer.from('{')],
      ['a form', 'application/x-www-form-urlencoded', Buffer.from('a=%zz&a=+')],
      ['a byte-order mark, NUL and CRLF', 'text/plain; charset=utf-8', Buffer.from('\uFEFFa\0\r\n')],
      ['bytes that are not UTF-8', 'text/plain; charset=windows-1251', Buffer.from([0xcf, 0xf0, 0x00, 0xff])],
      ['nothing', 'application/json', Buffer.alloc(0)],
      ['a content type that is not one', 'what; "is" \\this', Buffer.from('x')],
      ['the largest message', 'application/octet-stream', randomBytes(MIB)],
    ])('%s arrives byte for byte', async (_title, contentType, bytes) => {
      const queue = await bus.subscribe();
      await bus.admin
        .post(queue.publishPath)
        .set('Content-Type', contentType)
        .serialize((raw) => raw)
        .send(bytes)
        .expect(202);
      await queue.batch([{ bodyBase64: bytes.toString('base64'), contentType }]).expect(202);
      const messages = await queue.pull({ max: 2 });
      expect(messages.map((message) => [message.contentType, bytesOf(message).equals(bytes)])).toEqual(
        times(2, () => [contentType, true]),
      );
    });

    test('higher priorities go first, and each keeps its order', async () => {
      const queue = await bus.subscribe();
      await queue
        .batch([0, 9, 5, 0, 9].map((priority, n) => ({ body: `${priority}.${n}`, priority })))
        .expect(202);
      expect(bodiesOf([...(await queue.pull()), ...(await queue.pull({ max: 9 }))])).toEqual([
        '9.1',
        '9.4',
        '5.2',
        '0.0',
        '0.3',
      ]);
    });

    test('a delayed message counts at once, holds nothing up, and is not delivered early', async () => {
      const queue = await bus.subscribe();
      const sentAt = Date.now();
      await queue.publish('never', { delayMs: 3_600_000 });
      await queue.publish('later', { delayMs: 1000, priority: 4 });
      await queue.publish('now');
      expect(bodiesOf(await queue.pull({ max: 9 }))).toEqual(['now']);
      expect(await queue.status()).toMatchObject({ queueLength: 3, blockedBy: null });
      expect(await queue.pull({ max: 9, waitMs: 10_000 })).toMatchObject([
        { body: 'later', attempt: 1, priority: 4 },
      ]);
      expect(Date.now() - sentAt).toBeGreaterThanOrEqual(1000);
    });

    test('a pull stops at 8 MiB without letting a later message overtake', async () => {
      const queue = await bus.subscribe();
      for (let n = 0; n < 9; n++) await queue.publish(String(n).repeat(MIB - 1), { priority: 1 });
      await queue.publish('x');
      const heads = (messages) => messages.map(({ body }) => body[0]).join('');
      const first = await queue.pull({ max: 100 });
      expect(heads(first)).toBe('01234567');
      await queue.release([...first, ...(await queue.pull())]);
      expect(heads(await queue.pull({ max: 100 }))).toHaveLength(8);
      expect(heads(await queue.pull({ max: 100 }))).toBe('8x');
      expect((await queue.peek()).messages).toHaveLength(8);
    });

    describe('with an idempotency key', () => {
      test('parallel repeats, quoted or bare, store one message', async () => {
        const queue = await bus.subscribe();
        const key = uniqueName('key');
        const responses = await Promise.all(
          times(20, (n) => keyed(queue, n % 2 ? key : `"${key}"`).expect(202)),
        );
        expect(new Set(responses.map(({ body }) => body.id)).size).toBe(1);
        expect(await queue.drain()).toMatchObject([{ id: responses[0].body.id }]);
      });

      test('a repeat gets the first id even from a full queue, and a refusal is not remembered', async () => {
        const queue = await bus.subscribe(bounded(1));
        const [first, second] = [uniqueName('key'), uniqueName('key')];
        const { body } = await keyed(queue, first).expect(202);
        await keyed(queue, first).expect(202, body);
        await keyed(queue, second).expect(429);
        await queue.drain();
        await keyed(queue, second, 'changed').expect(202);
      });

      test('a different body, option or type is a conflict; a different sender is not', async () => {
        const [queue, other] = [await bus.subscribe(), await bus.subscribe()];
        const key = uniqueName('key');
        await keyed(queue, key).expect(202);
        for (const request of [
          keyed(queue, key, 'other'),
          keyed(queue, key).query({ priority: 1 }),
          keyed(other, key),
        ]) {
          expect((await request.expect(422)).body.code).toBe('idempotency_conflict');
        }
        await keyed(queue.via((await bus.createClient({ canSend: ['*'] })).http), key).expect(202);
        expect(await queue.status()).toMatchObject({ queueLength: 2 });
      });

      test('a batch may mix repeats with new messages, and only the new need room', async () => {
        const queue = await bus.subscribe(bounded(3));
        const [a, b] = times(2, () => ({ body: 'x', idempotencyKey: uniqueName('key') }));
        const [id] = (await queue.batch([a]).expect(202)).body.ids;
        const { ids } = (await queue.batch([b, a, b, { body: 'y' }]).expect(202)).body;
        expect(ids.slice(1, 3)).toEqual([id, ids[0]]);
        expect((await queue.drain()).map((message) => message.id)).toEqual([id, ids[0], ids[3]]);
      });

      test('a conflict in a batch names the message and stores none', async () => {
        const queue = await bus.subscribe();
        const [used, fresh] = times(2, () => ({ body: 'x', idempotencyKey: uniqueName('key') }));
        await queue.batch([used]);
        const { body } = await queue.batch([fresh, fresh, { ...used, body: 'y' }]).expect(422);
        expect(body.detail).toContain('messages[2]');
        await queue.batch([{ ...fresh, body: 'z' }]).expect(202);
        expect(bodiesOf(await queue.drain())).toEqual(['x', 'z']);
      });

      test('a key is kept for 24 hours and then forgotten', async () => {
        const queue = await bus.subscribe();
        const key = uniqueName('key');
        const { id } = (await keyed(queue, key)).body;
        const idAfter = async (minutes) => {
          await bus.sql('update weir.idempotency set accepted_at = accepted_at - $1 where message_id = $2', [
            minutes * 60_000,
            id,
          ]);
          await bus.app.get(Sweeper).tidy();
          return (await keyed(queue, key)).body.id;
        };
        expect(await idAfter(24 * 60 - 1)).toBe(id);
        expect(await idAfter(2)).not.toBe(id);
      });
    });
  });
