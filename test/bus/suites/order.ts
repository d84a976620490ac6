import { bodiesOf, bounded, times } from '../../support/api.ts';
import { counterMismatches } from '../../support/counters.ts';
import { eventually, sleep } from '../../support/processes.ts';
import { leaveUnscanned } from '../unscanned.ts';

const BY_ORDER = { orderBy: 'tag.order' };

/** "a1" is the first message of the order "a". */
const send = (queue, bodies, options) =>
  queue.batch(bodies.map((body) => ({ body, tags: { order: body[0] }, ...options }))).expect(202);
const pullAll = (queue, options) => queue.pull({ max: 1000, ...options });

export const orderSuite = (bus) => {
  describe('orderBy', () => {
    afterAll(async () => expect(await counterMismatches(bus.sql)).toEqual([]));

    test('one message of a value is out at a time, and the others carry on', async () => {
      const queue = await bus.subscribe(BY_ORDER);
      await send(queue, ['a1', 'a2', 'b1', 'a3', 'b2']);
      await queue.fill(2);
      const first = await pullAll(queue);
      expect(first.map(({ body, orderKey }) => [body, orderKey])).toEqual([
        ['a1', 'a'],
        ['b1', 'b'],
        ['0', undefined],
        ['1', undefined],
      ]);
      expect(await pullAll(queue)).toEqual([]);
      expect(await queue.status()).toMatchObject({ blockedBy: 'order', inFlight: 4 });
      await queue.ack(first);
      expect(bodiesOf(await queue.drain())).toEqual(['a2', 'b2', 'a3']);
    });

    test('an ack wakes the pull that waits for the next message of its value', async () => {
      const queue = await bus.subscribe({ orderBy: 'sender' });
      await queue.fill(2);
      const first = await pullAll(queue);
      const waiting = pullAll(queue, { waitMs: 20_000 });
      await queue.ack(first);
      expect(await waiting).toMatchObject([{ body: '1', orderKey: 'admin' }]);
    });

    test('it holds through a nack, a release and an expiry', async () => {
      const queue = await bus.subscribe(BY_ORDER);
      await send(queue, ['a1', 'a2']);
      await queue.nack(await pullAll(queue), { delayMs: 100 });
      await queue.release(await pullAll(queue, { waitMs: 20_000 }));
      await pullAll(queue, { leaseMs: 50 });
      expect(await pullAll(queue, { waitMs: 20_000 })).toMatchObject([{ body: 'a1', attempt: 3 }]);
    });

    test('neither priority nor delay lets a message pass an earlier one of its value', async () => {
      const queue = await bus.subscribe(BY_ORDER);
      await send(queue, ['a1'], { delayMs: 600_000 });
      await send(queue, ['b1', 'c1']);
      await send(queue, ['a2', 'b2', 'd1'], { priority: 9 });
      await send(queue, ['c2'], { delayMs: 600_000 });
      const order = [];
      for (let next; (next = await queue.pull()).length > 0; await queue.ack(next)) order.push(next[0].body);
      expect(order).toEqual(['d1', 'b1', 'b2', 'c1']);
    });

    test('the message that has been ready longest goes first, even behind a flood of one value', async () => {
      const queue = await bus.subscribe(BY_ORDER);
      for (let n = 0; n < 3; n++) await queue.fill(1000, { tags: { order: 'flood' } });
      await send(queue, ['b1']);
      await queue.ack(await queue.pull());
      expect(bodiesOf(await queue.pull())).toEqual(['b1']);
    });

    test.each([
      ['redriven', (queue) => queue.redrive(), ['a1', 'a2']],
      ['purged', (queue) => queue.purge({ what: 'dead-letters' }), ['a2']],
    ])('a dead letter holds back its value until it is %s', async (_, free, expected) => {
      const queue = await bus.subscribe(BY_ORDER);
      await send(queue, ['a1', 'a2']);
      await queue.nack(await pullAll(queue), { dead: true });
      await send(queue, ['b1']);
      expect(bodiesOf(await queue.drain())).toEqual(['b1']);
      expect(await queue.status()).toMatchObject({ blockedBy: 'order', heldKeys: 1 });
      await free(queue);
      expect(bodiesOf(await queue.drain())).toEqual(expected);
      expect(await queue.status()).toMatchObject({ blockedBy: null, heldKeys: 0, queueLength: 0 });
    });

    test('purging the message that is next frees its value, and purging one behind it does not', async () => {
      const queue = await bus.subscribe(BY_ORDER);
      const { ids } = (await send(queue, ['a1', 'a2', 'a3', 'a4'])).body;
      await queue.nack(await pullAll(queue), { delayMs: 600_000 });
      await queue.purge({ what: 'messages', ids: [ids[2]] });
      expect(await pullAll(queue)).toEqual([]);
      await queue.purge({ what: 'messages', ids: [ids[0]] });
      expect(bodiesOf(await queue.drain())).toEqual(['a2', 'a4']);
    });

    test('values are told apart exactly, whatever they hold', async () => {
      const queue = await bus.subscribe({ orderBy: 'tag.заказ\\"' });
      const values = [
        '',
        '\0',
        '\\0',
        '\\u0000',
        '\\',
        '\uFFFD',
        '"',
        'x'.repeat(4000),
        `${'x'.repeat(3999)}y`,
      ];
      const messages = values.map((value) => ({ body: 'x', tags: { 'заказ\\"': value } }));
      await queue.batch([...messages, ...messages]).expect(202);
      expect((await pullAll(queue)).map(({ orderKey }) => orderKey)).toEqual(values);
    });

    test('messages stored before it was turned on have no value, and it cannot change under those that have one', async () => {
      const queue = await bus.subscribe();
      await send(queue, ['a1', 'a2']);
      await send(queue, ['a3'], { delayMs: 50 });
      const leased = await queue.pull();
      await queue.patch(BY_ORDER);
      await send(queue, ['a4', 'a5']);
      await sleep(50);
      const messages = await pullAll(queue);
      expect(messages.map(({ body, orderKey }) => `${body} ${orderKey}`).toSorted()).toEqual([
        'a2 undefined',
        'a3 undefined',
        'a4 a',
      ]);
      for (const change of [{ orderBy: null }, { orderBy: 'sender' }, { groups: { by: 'sender' } }])
        await bus.admin.patch(queue.path).send(change).expect(409);
      await queue.ack([...leased, ...messages]);
      await queue.drain();

      await queue.fill(1);
      await queue.publish('later', { delayMs: 100 });
      await queue.patch({ orderBy: null });
      const last = [...(await queue.pull()), ...(await queue.pull({ waitMs: 20_000 }))];
      expect(bodiesOf(last).toSorted()).toEqual(['0', 'later']);
    });
  });

  describe('keepLatest', () => {
    const LATEST = { ...BY_ORDER, keepLatest: true };
    afterAll(async () => expect(await counterMismatches(bus.sql)).toEqual([]));

    test('a new message replaces those of its value that wait', async () => {
      const queue = await bus.subscribe(LATEST);
      await send(queue, ['a1'], { priority: 9 });
      await send(queue, [...times(900, (n) => `a${n + 2}`), 'b1']);
      await queue.fill(2);
      expect(bodiesOf(await queue.drain())).toEqual(['a901', 'b1', '0', '1']);
      expect(await queue.status()).toMatchObject({ replaced: 900, acknowledged: 4 });
    });

    test.each([
      ['retrying', (queue, messages) => queue.nack(messages, { delayMs: 600_000 })],
      ['dead', (queue, messages) => queue.nack(messages, { dead: true })],
      ['released', (queue, messages) => queue.release(messages)],
    ])('it replaces a %s message, whether that was so before or after it came', async (_, end) => {
      const queue = await bus.subscribe(LATEST);
      await send(queue, ['a1']);
      await end(queue, await pullAll(queue));
      await send(queue, ['a2']);
      const inFlight = await pullAll(queue);
      await send(queue, ['a3', 'a4']);
      expect([bodiesOf(inFlight), await pullAll(queue)]).toEqual([['a2'], []]);
      await end(queue, inFlight);
      expect(await queue.status()).toMatchObject({ queueLength: 1, deadLetters: 0, replaced: 3 });
      expect(await queue.drain()).toMatchObject([{ body: 'a4', attempt: 1 }]);
    });

    test('turned on over a long sequence, it replaces that in bounded steps and delivers only the newest', async () => {
      const queue = await bus.subscribe(BY_ORDER);
      for (let n = 0; n < 12; n++) await queue.fill(1000, { tags: { order: 'a' } });
      await queue.release(await pullAll(queue));
      await queue.patch({ keepLatest: true });
      const [{ replaced }] = await bus.sql(
        `select weir.write_delivery(state), state.replaced
         from weir.open_queue($1, $2) sub, weir.replace_older(sub, weir.read_delivery(sub.id), array['0:a'::bytea]) state`,
        [queue.client, queue.type],
      );
      expect(Number(replaced)).toBeLessThanOrEqual(10_000);
      await send(queue, ['a-newest']);
      expect(bodiesOf(await queue.drain())).toEqual(['a-newest']);
      expect(await queue.status()).toMatchObject({ replaced: 12_000, queueLength: 0 });
    });

    test('a message is replaced even if the newer one lies behind more than a claim scans', async () => {
      const queue = await bus.subscribe(LATEST);
      await send(queue, ['a-old']);
      await queue.release(await queue.pull());
      await leaveUnscanned(bus, queue);
      for (let n = 0; n < 5; n++) await queue.fill(1000);
      await send(queue, ['a-new']);
      expect(bodiesOf(await queue.pull())).toEqual(['0']);
      expect(await queue.status()).toMatchObject({ replaced: 1 });
    });

    test('turned on over stored messages, it delivers only the newest of each value', async () => {
      const queue = await bus.subscribe(BY_ORDER);
      await send(queue, ['a1', 'a2', 'a3', 'b1']);
      await queue.release(await pullAll(queue));
      await queue.patch({ keepLatest: true });
      expect(bodiesOf(await queue.drain()).toSorted()).toEqual(['a3', 'b1']);
    });

    test('each message brings its own delay', async () => {
      const queue = await bus.subscribe(LATEST);
      await send(queue, ['a1']);
      await send(queue, ['a2', 'b1'], { delayMs: 600_000 });
      await send(queue, ['b2']);
      expect(bodiesOf(await queue.drain())).toEqual(['b2']);
      expect((await queue.peek()).messages).toMatchObject([{ body: 'a2', state: 'delayed' }]);
    });

    test('replaced messages stop counting with no receiver, in a paused group too', async () => {
      const queue = await bus.subscribe(bounded(50, { ...LATEST, groups: { by: 'sender' }, paused: true }));
      await bus.admin.put(`${queue.path}/groups?name=admin`).send({ paused: true }).expect(200);
      await queue.fill(50, { tags: { order: 'a' } });
      await eventually(async () => (await queue.status()).queueLength === 1);
      await queue.fill(49, { tags: { order: 'a' } });
    });

    test('10,000 replaced messages that are still in flight hold up no other key', async () => {
      const queue = await bus.subscribe({ ...LATEST, leaseMs: 600_000 });
      const sendToAll = async () => {
        for (let from = 0; from < 10_000; from += 1000)
          await queue.batch(times(1000, (n) => ({ body: '', tags: { order: `${from + n}` } }))).expect(202);
      };
      await sendToAll();
      for (let leased = 0; leased < 10_000;) leased += (await pullAll(queue)).length;
      await sendToAll();
      await send(queue, ['x1']);
      expect(bodiesOf(await pullAll(queue, { waitMs: 5000 }))).toEqual(['x1']);
    });
  });

  describe('maxAgeMs', () => {
    const makeOlder = (queue, ms) =>
      bus.sql(
        `update weir.message set published_at = published_at - $2, ready_at = ready_at - $2
         where subscription = (select id from weir.subscription where client = $1)`,
        [queue.client, ms],
      );
    const HOUR_MS = 3_600_000;
    afterAll(async () => expect(await counterMismatches(bus.sql)).toEqual([]));

    test('no message that is too old is delivered, however many there are', async () => {
      const queue = await bus.subscribe();
      for (const options of [{}, {}, {}, { priority: 5 }, { delayMs: 1 }]) await queue.fill(1000, options);
      await makeOlder(queue, 2 * HOUR_MS);
      await queue.publish('new');
      await queue.patch({ maxAgeMs: HOUR_MS });
      expect(bodiesOf(await queue.drain())).toEqual(['new']);
      expect(await queue.status()).toMatchObject({ agedOut: 5000, queueLength: 0 });
    });

    test('age runs from the end of the delay, also while paused and with no receiver', async () => {
      const queue = await bus.subscribe({ maxAgeMs: 100, paused: true });
      await queue.publish('now');
      await queue.publish('soon', { delayMs: 100 });
      await queue.publish('later', { delayMs: HOUR_MS });
      await eventually(async () => (await queue.status()).agedOut === 2);
      expect(bodiesOf((await queue.peek()).messages)).toEqual(['later']);
    });

    test('a message that has spent an attempt stays, and a released one goes and frees its value', async () => {
      const queue = await bus.subscribe({ ...BY_ORDER, maxAgeMs: HOUR_MS });
      await send(queue, ['a1', 'b1', 'c1']);
      const [failed, released, inFlight] = await pullAll(queue);
      await queue.nack([failed], { delayMs: 0 });
      await makeOlder(queue, 2 * HOUR_MS);
      await send(queue, ['b2']);
      expect(bodiesOf(await queue.drain())).toEqual(['a1']);
      await queue.release([released]);
      expect(bodiesOf(await queue.drain())).toEqual(['b2']);
      expect(await queue.ack([inFlight])).toMatchObject({ settled: 1 });
      expect(await queue.status()).toMatchObject({ agedOut: 1, queueLength: 0 });
    });

    test('a redrive starts the age again', async () => {
      const queue = await bus.subscribe({ maxAgeMs: HOUR_MS });
      await queue.fill(2);
      const messages = await pullAll(queue);
      await makeOlder(queue, 2 * HOUR_MS);
      await queue.nack(messages, { dead: true });
      await queue.redrive();
      expect(bodiesOf(await queue.pull())).toEqual(['0']);
      await queue.patch({ maxAgeMs: 1 });
      await eventually(async () => (await queue.status()).agedOut === 1);
    });
  });
};
