import { bodiesOf, times } from '../../support/api.ts';
import { counterMismatches } from '../../support/counters.ts';
import { eventually } from '../../support/processes.ts';
import { leaveUnscanned } from '../unscanned.ts';

const HOUR_MS = 3_600_000;
const byTenant = (limits, settings) => ({ groups: { by: 'tag.tenant', ...limits }, ...settings });
const messagesOf = (tenant, count, options) =>
  times(count, (n) => ({ body: `${tenant}${n}`, tags: { tenant }, ...options }));
const send = (queue, ...messages) => queue.batch(messagesOf(...messages)).expect(202);
const groupsOf = (messages) => messages.map(({ group }) => group).join('');
const pullAll = (queue, options) => queue.pull({ max: 1000, ...options });

export const groupsSuite = (bus) => {
  const list = async (queue, query) =>
    (await bus.admin.get(`${queue.path}/groups`).query(query).expect(200)).body;
  const limit = (queue, name, limits) => bus.admin.put(`${queue.path}/groups`).query({ name }).send(limits);

  describe('groups', () => {
    afterAll(async () => expect(await counterMismatches(bus.sql)).toEqual([]));

    test('take turns, one pull after another and within a pull', async () => {
      const queue = await bus.subscribe(byTenant());
      await send(queue, 'a', 1000);
      await send(queue, 'b', 5);
      await send(queue, 'c', 2);
      const singly = [];
      for (let n = 0; n < 4; n++) singly.push(...(await queue.pull()));
      expect(bodiesOf(singly)).toEqual(['a0', 'b0', 'c0', 'a1']);
      expect(groupsOf(await queue.pull({ max: 12 }))).toBe('abcababab' + 'aaa');
    });

    test('a group keeps its turn when the one before it proves to have nothing ready', async () => {
      const queue = await bus.subscribe(byTenant());
      await leaveUnscanned(bus, queue);
      await send(queue, 'a', 1, { delayMs: HOUR_MS });
      await send(queue, 'b', 1);
      await send(queue, 'c', 5);
      expect(bodiesOf(await queue.pull())).toEqual(['b0']);
    });

    test('with keepLatest, such a group delivers its newest message, and its sequence goes on', async () => {
      const queue = await bus.subscribe(
        byTenant({}, { orderBy: 'tag.tenant', keepLatest: true, maxConcurrency: 1 }),
      );
      await leaveUnscanned(bus, queue);
      await send(queue, 'c', 1, { body: 'old' });
      const old = await queue.pull();
      for (const tenant of 'ab') await send(queue, tenant, 1, { delayMs: HOUR_MS });
      expect(await queue.pull()).toEqual([]);
      await queue.release(old);
      await queue.patch({ maxConcurrency: null });
      await send(queue, 'c', 1, { body: 'new' });
      const messages = await queue.pull({ max: 2 });
      await queue.ack(messages);
      expect([bodiesOf(messages), await queue.status()]).toMatchObject([
        ['new'],
        { queueLength: 2, inFlight: 0, replaced: 1 },
      ]);
    });

    test('priority applies within a group, and a message without the tag is in the group ""', async () => {
      const queue = await bus.subscribe(byTenant());
      await send(queue, 'a', 500);
      await send(queue, 'a', 2, { priority: 9, body: 'urgent' });
      await queue.publish('untagged');
      const singly = [];
      for (let n = 0; n < 4; n++) singly.push(...(await queue.pull()));
      expect(singly.map(({ group, body }) => `${group}:${body}`)).toEqual([
        'a:urgent',
        ':untagged',
        'a:urgent',
        'a:a0',
      ]);
    });

    test("each has its own concurrency, under the subscription's", async () => {
      const queue = await bus.subscribe(byTenant({ maxConcurrency: 2 }, { maxConcurrency: 5 }));
      await send(queue, 'a', 10);
      await send(queue, 'b', 10);
      const first = await pullAll(queue);
      expect(groupsOf(first)).toBe('abab');
      expect(await queue.status()).toMatchObject({ blockedBy: 'groups', heldGroups: 2 });
      await send(queue, 'c', 10);
      expect(groupsOf(await pullAll(queue))).toBe('c');
      await queue.patch({ maxConcurrency: null });
      await pullAll(queue);
      const waiting = pullAll(queue, { waitMs: 20_000 });
      await queue.ack([first[1]]);
      expect(bodiesOf(await waiting)).toEqual(['b2']);
    });

    test.each(['fixed-window', 'token-bucket', 'sliding-window'])(
      'each has its own %s rate, which an idle spell does not refill',
      async (algorithm) => {
        const queue = await bus.subscribe(
          byTenant({ rateLimit: { limit: 3, intervalMs: HOUR_MS, algorithm } }),
        );
        await send(queue, 'a', 3);
        await send(queue, 'b', 10);
        expect(groupsOf(await queue.drain())).toBe('ababab');
        await send(queue, 'a', 1);
        await send(queue, 'c', 1);
        expect(groupsOf(await queue.drain())).toBe('c');
        expect((await list(queue)).groups).toMatchObject([
          { name: 'b', queueLength: 7, blockedBy: 'rate' },
          { name: 'a', queueLength: 1, blockedBy: 'rate' },
        ]);
      },
    );

    test("a waiting pull gets a group's next permit when it falls due", async () => {
      const queue = await bus.subscribe(byTenant({ rateLimit: { limit: 10, algorithm: 'uniform' } }));
      await send(queue, 'a', 4);
      const startedAt = Date.now();
      for (let n = 0; n < 4; n++) expect(await pullAll(queue, { waitMs: 20_000 })).toHaveLength(1);
      expect(Date.now() - startedAt).toBeGreaterThanOrEqual(290);
    });

    test('new limits reach groups that the old ones had stopped', async () => {
      const queue = await bus.subscribe(
        byTenant({ maxConcurrency: 1, rateLimit: { limit: 1, intervalMs: HOUR_MS } }),
      );
      const tenants = times(300, (n) => `t${n}-`);
      await queue.batch(tenants.flatMap((tenant) => messagesOf(tenant, 2))).expect(202);
      let taken = 0;
      for (let messages; (messages = await pullAll(queue)).length > 0;) taken += messages.length;
      expect(taken).toBe(300);
      await queue.patch(byTenant());
      expect(await queue.drain()).toHaveLength(300);
    });

    test('a full group overflows alone and exactly, and a batch that overflows one is refused whole', async () => {
      const queue = await bus.subscribe(byTenant({ maxQueueLength: 5 }));
      const answers = await Promise.all(times(20, () => queue.publish('x', { 'tag.tenant': 'a\\\0' })));
      expect(answers.filter(({ status }) => status === 202)).toHaveLength(5);
      expect(answers.find(({ status }) => status === 429).body).toMatchObject({
        code: 'queue_overflow',
        client: queue.client,
        group: 'a\\\0',
        maxQueueLength: 5,
      });
      await queue.batch([...messagesOf('b', 1), ...messagesOf('a\\\0', 1)]).expect(429);
      expect((await queue.batch(messagesOf('b', 6)).expect(422)).body).toMatchObject({
        code: 'never_fits',
        group: 'b',
      });
      await queue.batch([...messagesOf('b', 5), ...messagesOf('c', 5)]).expect(202);
      await queue.ack(await queue.pull());
      await send(queue, 'a\\\0', 1);
      expect(await queue.status()).toMatchObject({ queueLength: 15, rejected: 23 });
    });

    test('with onOverflow drop, only that subscription misses the batch', async () => {
      const dropping = await bus.subscribe(byTenant({ maxQueueLength: 1 }, { onOverflow: 'drop' }));
      const other = await bus.subscribe({}, { type: dropping.type });
      await send(dropping, 'a', 1);
      const { body } = await dropping.batch([...messagesOf('a', 1), ...messagesOf('b', 1)]).expect(202);
      expect(body.dropped).toEqual([dropping.client]);
      expect([await dropping.status(), await other.status()]).toMatchObject([
        { queueLength: 1, dropped: 2 },
        { queueLength: 3 },
      ]);
    });

    test("a group's own limits replace those that they name, and go when they are deleted", async () => {
      const queue = await bus.subscribe(byTenant({ maxConcurrency: 1, maxQueueLength: 3 }));
      expect((await limit(queue, 'big', { maxQueueLength: null }).expect(200)).body).toEqual({
        name: 'big',
        queueLength: 0,
        inFlight: 0,
        blockedBy: null,
        limits: { maxQueueLength: null },
      });
      await send(queue, 'big', 10);
      await send(queue, 'p', 3);
      await limit(queue, 'p', { paused: true }).expect(200);
      expect(bodiesOf(await pullAll(queue))).toEqual(['big0']);
      expect((await list(queue)).groups).toMatchObject([
        { name: 'big', queueLength: 10, inFlight: 1, blockedBy: 'concurrency' },
        { name: 'p', blockedBy: 'paused' },
      ]);
      await limit(queue, 'big', { maxConcurrency: 3 }).expect(200);
      await bus.admin.delete(`${queue.path}/groups?name=p`).expect(204);
      expect(bodiesOf(await pullAll(queue))).toEqual(['big1', 'p0', 'big2']);
      await queue.batch(messagesOf('big', 1)).expect(429);
    });

    test('are listed longest first, in pages, and only where there are groups', async () => {
      const queue = await bus.subscribe(byTenant());
      for (const [tenant, count] of Object.entries({ a: 1, b: 3, c: 2, d: 2 }))
        await send(queue, tenant, count);
      const first = await list(queue, { limit: 2 });
      const second = await list(queue, { limit: 2, after: first.next });
      expect([...first.groups, ...second.groups].map(({ name }) => name).join('')).toBe('bcda');
      expect(second.next).toBeNull();
      const ungrouped = await bus.subscribe({ orderBy: 'sender' });
      await ungrouped.publish();
      expect(await list(ungrouped)).toEqual({ groups: [], next: null });
      await limit(ungrouped, 'a', {}).expect(409);
    });

    test('with order, one value in two groups is two sequences', async () => {
      const queue = await bus.subscribe(byTenant({}, { orderBy: 'tag.order' }));
      const message = (tenant, order) => ({ body: `${tenant}/${order}`, tags: { tenant, order } });
      await queue.batch([message('a', 'bc'), message('a', 'bc'), message('ab', 'c'), message('b', 'bc')]);
      expect(bodiesOf(await pullAll(queue))).toEqual(['a/bc', 'ab/c', 'b/bc']);
      expect((await list(queue)).groups[0]).toMatchObject({ name: 'a', blockedBy: 'order' });
    });

    test('messages stored before they were turned on are in the group "", under its limits', async () => {
      const queue = await bus.subscribe();
      await send(queue, 'a', 4);
      const leased = await queue.pull();
      await queue.patch(byTenant({ maxConcurrency: 2 }));
      await send(queue, 'a', 1, { body: 'grouped' });
      await queue.publish('untagged');
      const messages = await pullAll(queue);
      expect(messages.map(({ group, body }) => `${group}:${body}`)).toEqual([':a1', 'a:grouped']);
      await bus.admin.patch(queue.path).send({ groups: null }).expect(409);
      await bus.admin
        .patch(queue.path)
        .send({ groups: { by: 'sender' } })
        .expect(409);
      await queue.ack([...leased, ...messages]);
      await queue.patch({ groups: null });
      expect(bodiesOf(await queue.drain())).toEqual(['a2', 'a3', 'untagged']);
    });

    test('a release can hold its group, until paused: false lifts that', async () => {
      const queue = await bus.subscribe(byTenant());
      await send(queue, 'a', 3);
      await send(queue, 'b', 1);
      await queue.release(await queue.pull(), { delayMs: 24 * HOUR_MS, hold: 'group' });
      expect(bodiesOf(await queue.drain())).toEqual(['b0']);
      expect((await list(queue)).groups).toMatchObject([{ name: 'a', blockedBy: 'backoff' }]);
      const [{ ms }] = await bus.sql('select max(held_until) - weir.now_ms() as ms from weir.group_state');
      expect(Number(ms)).toBeLessThanOrEqual(HOUR_MS);
      await limit(queue, 'a', { paused: false }).expect(200);
      expect(await queue.pull()).toMatchObject([{ body: 'a0', attempt: 1 }]);
    });

    test('the rows of idle keys and groups are removed, and a group comes back whole', async () => {
      const queue = await bus.subscribe(byTenant({ maxQueueLength: 2 }, { orderBy: 'tag.tenant' }));
      await queue.batch(times(300, (n) => messagesOf(`t${n}`, 1)[0])).expect(202);
      await queue.drain();
      const ofQueue = 'where subscription = (select id from weir.subscription where client = $1)';
      await bus.sql(`update weir.delivery_state set clock_offset = 60000 ${ofQueue}`, [queue.client]);
      const rows = ['order_state', 'group_state', 'group_intake'].map(
        (table) => `select from weir.${table} ${ofQueue} and key <> ''`,
      );
      await eventually(async () => (await bus.sql(rows.join(' union all '), [queue.client])).length === 0);
      await send(queue, 't1', 2);
      await queue.batch(messagesOf('t1', 1)).expect(429);
      expect(bodiesOf(await queue.drain())).toEqual(['t10', 't11']);
    });
  });

  describe('filters', () => {
    const forTenants = (...tenants) => ({ filter: { 'tag.tenant': tenants } });

    test('a subscription gets a message only if each selector has one of its values', async () => {
      const all = await bus.subscribe();
      const { type } = all;
      const some = await bus.subscribe(forTenants('a', 'b\\'), { type });
      const both = await bus.subscribe({ filter: { 'tag.tenant': ['a'], sender: ['shop'] } }, { type });
      const shop = await bus.createClient({ canSend: [type] }, 'shop');
      await all.batch([
        ...messagesOf('a', 1),
        ...messagesOf('b\\', 1),
        ...messagesOf('c', 1),
        { body: 'none' },
      ]);
      await all.via(shop.http).batch([...messagesOf('c', 1), ...messagesOf('a', 1, { body: 'from shop' })]);
      expect(await all.drain()).toHaveLength(6);
      expect(bodiesOf(await some.drain())).toEqual(['a0', 'b\\0', 'from shop']);
      expect(bodiesOf(await both.drain())).toEqual(['from shop']);
    });

    test('each selector tells a backslash and a zero from NUL', async () => {
      const queue = await bus.subscribe({ filter: { 'tag.a': ['\\0'], 'tag.b': ['\\0'] } });
      const values = ['\\0', '\0', '\\\\0', '\\\0'];
      const messages = values.flatMap((a) => values.map((b) => ({ body: a + b, tags: { a, b } })));
      await bus.admin
        .post(`${queue.publishPath}/batch`)
        .send({ messages, ifNoSubscribers: 'ignore' })
        .expect(202);
      expect(bodiesOf(await queue.drain())).toEqual(['\\0\\0']);
    });

    test('a full queue refuses only what it would get', async () => {
      const full = await bus.subscribe({ ...forTenants('a'), restrictQueueLength: true, maxQueueLength: 2 });
      const other = await bus.subscribe(forTenants('b'), { type: full.type });
      await full.batch([...messagesOf('a', 2), ...messagesOf('b', 3)]).expect(202);
      const answers = await Promise.all(times(10, (n) => full.publish('x', { 'tag.tenant': 'ab'[n % 2] })));
      expect(answers.map(({ status }) => status)).toEqual(times(10, (n) => [429, 202][n % 2]));
      expect(await other.status()).toMatchObject({ queueLength: 8 });
    });

    test('a message that nobody would get is refused, with its batch, unless its sender does not mind', async () => {
      const queue = await bus.subscribe(forTenants('a'));
      const messages = [...messagesOf('a', 1), ...messagesOf('b', 1)];
      expect((await queue.batch(messages).expect(404)).body.code).toBe('no_subscribers');
      await queue.publish().expect(404);
      expect((await queue.publish('x', { ifNoSubscribers: 'ignore' }).expect(202)).body).toEqual({
        id: expect.any(String),
      });
      await bus.admin
        .post(`${queue.publishPath}/batch`)
        .send({ messages, ifNoSubscribers: 'ignore' })
        .expect(202);
      await bus.admin.post('/v1/messages/Unheard?ifNoSubscribers=ignore').send('x').expect(202);
      expect(bodiesOf(await queue.drain())).toEqual(['a0']);
    });

    test('a change applies to the next publish, and wakes a waiting pull', async () => {
      const queue = await bus.subscribe(forTenants('a'));
      await queue.patch(forTenants('b'));
      const waiting = queue.pull({ waitMs: 20_000 });
      await queue.batch(messagesOf('a', 1)).expect(404);
      await send(queue, 'b', 1);
      expect(bodiesOf(await waiting)).toEqual(['b0']);
      await queue.patch({ filter: null });
      await send(queue, 'c', 1);
      await bus.admin.delete(`${queue.path}?force=true`).expect(204);
      expect(await bus.sql('select from weir.route where message_type = $1', [queue.type])).toEqual([]);
    });
  });
};
