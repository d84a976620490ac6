import { bodiesOf, bounded, times } from '../../support/api.ts';
import { counterMismatches } from '../../support/counters.ts';
import { eventually } from '../../support/processes.ts';

const HOUR_MS = 3_600_000;
const TRACEPARENT = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';

export const lookupSuite = (bus) => {
  const find = (queue, id) => bus.admin.get(`${queue.path}/messages/${id}`);
  const replay = (queue, request) => bus.admin.post(`${queue.path}/replay`).send(request);
  const always = { from: '2020-01-01T00:00:00Z', to: '2100-01-01T00:00:00Z' };

  describe('finding a message', () => {
    test.each([[{}], [{ orderBy: 'sender' }]])(
      'its state, attempts and last error follow it, with %j',
      async (settings) => {
        const queue = await bus.subscribe({ ...settings, retainMs: HOUR_MS });
        const { id } = (await queue.publish('hello')).body;
        const expectState = async (state, attempts, lastError) =>
          expect((await find(queue, id).expect(200)).body).toMatchObject({
            id,
            body: 'hello',
            state,
            attempts,
            lastError,
          });
        await expectState('waiting', 0, null);
        let messages = await queue.pull();
        await expectState('in-flight', 1, null);
        await queue.nack(messages, { reason: 'first', delayMs: 0 });
        await expectState('retrying', 1, 'first');
        messages = await queue.pull();
        await queue.extend(messages);
        await expectState('in-flight', 2, 'first');
        await queue.nack(messages, { reason: 'second', dead: true });
        await expectState('dead', 2, 'second');
        await queue.redrive({ ids: [id, id] });
        await queue.drain();
        await expectState('done', 1, null);
        const delayed = await queue.publish('x', { delayMs: HOUR_MS });
        expect((await find(queue, delayed.body.id)).body.state).toBe('delayed');
      },
    );

    test("an acknowledged, unknown or other subscription's message is a 404", async () => {
      const queue = await bus.subscribe();
      const other = await bus.subscribe({}, { type: queue.type });
      const { id } = (await queue.publish()).body;
      await queue.drain();
      await find(other, id).expect(200);
      for (const each of [id, crypto.randomUUID(), 'nonsense']) await find(queue, each).expect(404);
      expect(await bus.sql('select from weir.done where id = $1', [id])).toEqual([]);
    });

    test('a search finds text in bodies and tags, and takes it literally', async () => {
      const queue = await bus.subscribe();
      await queue.batch([
        { body: 'заказ 100%' },
        { body: 'tagged', tags: { note: 'a "заказ" \\' } },
        { body: 'neither', contentType: 'text/plain' },
      ]);
      const search = async (text) => bodiesOf((await queue.peek({ search: text })).messages);
      expect(await search('заказ')).toEqual(['заказ 100%', 'tagged']);
      expect([await search('%'), await search('" \\'), await search('text/plain')]).toEqual([
        ['заказ 100%'],
        ['tagged'],
        [],
      ]);
      await queue.nack(await queue.pull({ max: 3 }), { dead: true });
      expect(bodiesOf((await queue.deadLetters({ search: 'note' })).messages)).toEqual(['tagged']);
    });

    test('a search ignores case, in any script and in bodies that are not text', async () => {
      const queue = await bus.subscribe();
      const bytes = Buffer.concat([Buffer.from([0, 0xd0, 0x5c, 0]), Buffer.from('ORDER \\000 Straße')]);
      const { body } = await queue.batch([
        { body: 'Заказ Order-7 ΟΔΟΣ' },
        { body: 'tagged', tags: { Note: 'ЗАКАЗ' } },
        { bodyBase64: bytes.toString('base64') },
      ]);
      const search = async (text) =>
        (await queue.peek({ search: text })).messages.map(({ id }) => body.ids.indexOf(id)).join('');
      const texts = ['зАкаЗ', 'order', 'nOTE', '\\000 STRAßE', '\0order', '320', 'οδος'];
      expect(await Promise.all(texts.map(search))).toEqual(['01', '02', '1', '2', '2', '', '0']);
    });

    test('a search looks through a bounded stretch, and goes on by next', async () => {
      const queue = await bus.subscribe();
      for (let n = 0; n < 5; n++)
        await queue.batch(times(7, () => ({ body: 'x'.repeat(1 << 20) }))).expect(202);
      await queue.publish('needle');
      const first = await queue.peek({ search: 'needle' });
      expect(first).toEqual({ messages: [], next: expect.any(String) });
      expect(await queue.peek({ search: 'needle', after: first.next })).toMatchObject({
        messages: [{ body: 'needle' }],
        next: null,
      });
      await queue.purge();
    });

    test('a traceparent reaches the receiver, is no part of idempotency, and is dropped if malformed', async () => {
      const queue = await bus.subscribe();
      const { id } = (
        await queue.publish('a').set({ traceparent: TRACEPARENT, 'idempotency-key': queue.type })
      ).body;
      await queue.publish('a').set('idempotency-key', queue.type).expect(202, { id });
      await queue.publish('b').set('traceparent', 'x"y').expect(202);
      await queue
        .batch([{ body: 'c' }])
        .set('traceparent', TRACEPARENT)
        .expect(202);
      expect((await queue.drain()).map(({ traceparent }) => traceparent)).toEqual([
        TRACEPARENT,
        undefined,
        TRACEPARENT,
      ]);
    });
  });

  describe('replay', () => {
    afterAll(async () => expect(await counterMismatches(bus.sql)).toEqual([]));

    test('done messages join the tail in their first order, with their ids and times', async () => {
      const queue = await bus.subscribe({ retainMs: HOUR_MS, orderBy: 'sender' });
      const ids = await queue.fill(3);
      const first = await queue.drain();
      await queue.publish('waiting');
      await replay(queue, { ids: [ids[2], ids[0], crypto.randomUUID()] }).expect(200, {
        replayed: 2,
        next: null,
      });
      expect(await queue.drain()).toMatchObject([
        { body: 'waiting' },
        { id: ids[0], attempt: 1, publishedAt: first[0].publishedAt, orderKey: 'admin' },
        { id: ids[2] },
      ]);
    });

    test('it takes the period asked for, over many pages', async () => {
      const queue = await bus.subscribe({ retainMs: HOUR_MS });
      const ids = [...(await queue.fill(1000)), ...(await queue.fill(500))];
      const [{ publishedAt }] = await queue.drain();
      await replay(queue, { ...always, to: new Date(Date.parse(publishedAt) - 1) }).expect(200, {
        replayed: 0,
        next: null,
      });
      await replay(queue, { ...always, from: publishedAt }).expect(200, { replayed: 1500, next: null });
      expect((await queue.drain()).map(({ id }) => id)).toEqual(ids);
    });

    test.each([
      ['after', bounded(4)],
      ['from', { groups: { by: 'sender', maxQueueLength: 4 } }],
    ])('it stops at a bound, and next as %s goes on from there', async (field, settings) => {
      const queue = await bus.subscribe({ retainMs: HOUR_MS });
      const ids = await queue.fill(6);
      await queue.drain();
      // The milliseconds start with a zero, which Date.parse drops from a long fraction.
      await bus.sql(
        'update weir.done set published_at = published_at / 1000 * 1000 + 12 where id = any($1)',
        [ids],
      );
      await queue.patch(settings);
      const { replayed, next } = (await replay(queue, always).expect(200)).body;
      expect([replayed, bodiesOf(await queue.drain())]).toEqual([4, ['0', '1', '2', '3']]);
      await replay(queue, { ...always, [field]: next }).expect(200, { replayed: 2, next: null });
      expect(bodiesOf(await queue.drain())).toEqual(['4', '5']);
    });

    test('it stops at the first message whose own group is full', async () => {
      const queue = await bus.subscribe({ retainMs: HOUR_MS, groups: { by: 'tag.tenant' } });
      const send = (bodies) => queue.batch(bodies.map((body) => ({ body, tags: { tenant: body[0] } })));
      await send(['a1', 'a2', 'b1', 'a3', 'b2', 'a4']);
      await queue.drain();
      await send(['b0']);
      await bus.admin.put(`${queue.path}/groups?name=b`).send({ maxQueueLength: 2 }).expect(200);
      const { next } = (await replay(queue, always).expect(200)).body;
      expect(bodiesOf(await queue.drain()).toSorted()).toEqual(['a1', 'a2', 'a3', 'b0', 'b1']);
      await replay(queue, { ...always, after: next }).expect(200);
      expect(bodiesOf(await queue.drain()).toSorted()).toEqual(['a4', 'b0', 'b2']);
    });

    test('it is a conflict with keepLatest', async () => {
      const queue = await bus.subscribe({ retainMs: HOUR_MS, orderBy: 'sender', keepLatest: true });
      expect((await replay(queue, always).expect(409)).body.detail).toContain('keepLatest');
    });

    test('retained messages go when their time is up, or retention is turned off', async () => {
      for (const retainMs of [100, 0]) {
        const queue = await bus.subscribe({ retainMs: HOUR_MS });
        const [id] = await queue.fill(1);
        await queue.drain();
        await find(queue, id).expect(200);
        await queue.patch({ retainMs });
        await eventually(async () => (await find(queue, id)).status === 404);
      }
    });
  });
};
