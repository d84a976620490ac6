import { bounded, queueOn, uniqueName } from '../../support/api.ts';
import { eventually } from '../../support/processes.ts';

export const subscriptionsSuite = (bus) =>
  describe('subscriptions', () => {
    test('a new one has the documented defaults, and makes its client', async () => {
      const queue = await bus.subscribe();
      expect(await queue.status()).toEqual({
        ...queue.ref,
        restrictQueueLength: false,
        maxQueueLength: 1000,
        onOverflow: 'reject',
        maxConcurrency: null,
        maxConcurrencyIsDefault: false,
        rateLimit: null,
        leaseMs: 30_000,
        maxAttempts: null,
        retryDelayMs: 1000,
        maxRetryDelayMs: 600_000,
        webhook: null,
        paused: false,
        orderBy: null,
        keepLatest: false,
        groups: null,
        filter: null,
        maxAgeMs: null,
        retainMs: 0,
        queueLength: 0,
        inFlight: 0,
        deadLetters: 0,
        oldestAgeMs: null,
        lastError: null,
        blockedBy: null,
        accepted: 0,
        rejected: 0,
        dropped: 0,
        delivered: 0,
        acknowledged: 0,
        replaced: 0,
        agedOut: 0,
        heldKeys: 0,
        heldGroups: 0,
        failed: 0,
      });
      expect((await bus.admin.get(`/v1/clients/${queue.client}`)).body.canSend).toEqual([]);
    });

    test("subscribing keeps an existing client's settings", async () => {
      const { name, path } = await bus.createClient({ canSend: ['A'] });
      await bus.subscribe({}, { client: name });
      expect((await bus.admin.get(path)).body.canSend).toEqual(['A']);
    });

    test('PATCH keeps other settings; PUT resets them, except paused; both keep messages', async () => {
      const queue = await bus.subscribe(
        bounded(5, { maxAttempts: 3, paused: true, rateLimit: { limit: 1 } }),
      );
      await queue.publish();
      expect(await queue.patch({ leaseMs: 10, rateLimit: null })).toMatchObject({
        maxQueueLength: 5,
        maxAttempts: 3,
        leaseMs: 10,
        rateLimit: null,
      });
      await queue.put({});
      expect(await queue.status()).toMatchObject({
        restrictQueueLength: false,
        maxAttempts: null,
        leaseMs: 30_000,
        paused: true,
        queueLength: 1,
      });
    });

    test('of writes that rest on one read, ifUnchanged lets exactly one through', async () => {
      const webhook = { url: `${bus.url}/hook`, headers: { 'X-Team': 'a' } };
      const queue = await bus.subscribe({ rateLimit: { limit: 1 }, groups: { by: 'sender' }, webhook });
      const client = await bus.createClient({ rateLimit: { limit: 1 } });
      const { rateLimit, groups, webhook: shown, maxConcurrency } = await queue.status();
      const groupPath = `${queue.path}/groups?name=a`;
      for (const [method, path, ifUnchanged, readBack] of [
        ['patch', queue.path, { rateLimit, groups, webhook: shown, maxConcurrency }, (body) => body],
        ['patch', client.path, { rateLimit, canSend: [] }, (body) => body],
        ['put', groupPath, { limits: null }, (body) => body.groups[0].limits],
      ]) {
        const write = (change) => bus.admin[method](path).send(change);
        const answers = await Promise.all(
          [2, 3, 4].map((limit) => write({ rateLimit: { limit }, ifUnchanged })),
        );
        const statuses = answers.map(({ status }) => status);
        expect(statuses.toSorted((a, b) => a - b)).toEqual([200, 412, 412]);
        const stored = readBack((await bus.admin.get(path.split('?')[0])).body);
        expect(stored.rateLimit).toEqual({ limit: 2 + statuses.indexOf(200) });
        const { body } = await write({ ifUnchanged: { rateLimt: null } }).expect(400);
        expect(body.detail).toContain('ifUnchanged.rateLimt');
      }
      await bus.admin.put(queue.path).send({ ifUnchanged: {} }).expect(400);
    });

    test('of writes that make the same thing, ifAbsent lets exactly one through', async () => {
      const [client, other] = [uniqueName('client'), uniqueName('client')];
      for (const path of [`/v1/clients/${client}`, `/v1/subscriptions/${other}/Type`]) {
        const answers = await Promise.all(
          [2, 3, 4].map((limit) => bus.admin.put(path).send({ rateLimit: { limit }, ifAbsent: true })),
        );
        const statuses = answers.map(({ status }) => status);
        expect(statuses.toSorted((a, b) => a - b)).toEqual([200, 412, 412]);
        expect((await bus.admin.get(path)).body.rateLimit).toEqual({ limit: 2 + statuses.indexOf(200) });
      }
    });

    test('a group that is resumed, and has no other limits, is no longer listed', async () => {
      const { path } = await bus.subscribe({ groups: { by: 'sender' } });
      for (const paused of [true, false])
        await bus.admin.put(`${path}/groups?name=a`).send({ paused }).expect(200);
      expect((await bus.admin.get(`${path}/groups`)).body.groups).toEqual([]);
    });

    test('maxQueueLength alone is refused where it would have no effect', async () => {
      const queue = await bus.subscribe();
      expect(
        (await bus.admin.patch(queue.path).send({ maxQueueLength: 5 }).expect(400)).body.detail,
      ).toContain('restrictQueueLength');
      await queue.patch({ restrictQueueLength: true });
      expect(await queue.patch({ maxQueueLength: 5 })).toMatchObject(bounded(5));
      await bus.admin.put(queue.path).send({ maxQueueLength: 6 }).expect(400);
      await bus.admin.put(queue.path).send({ maxQueueLength: 6, restrictQueueLength: false }).expect(200);
    });

    test("no new client may take the admin key's name, by either route", async () => {
      for (const path of ['/v1/clients/admin', '/v1/subscriptions/admin/T'])
        expect((await bus.admin.put(path).expect(400)).body.detail).toContain('reserved');
      await bus.admin.get('/v1/clients/admin').expect(404);
    });

    test('a refused PUT leaves no client behind', async () => {
      const client = uniqueName('nobody');
      await bus.admin.put(`/v1/subscriptions/${client}/T`).send({ maxQueueLength: 5 }).expect(400);
      await bus.admin.get(`/v1/clients/${client}`).expect(404);
    });

    test('a made secret is shown once, and kept by PUT and PATCH', async () => {
      const queue = await bus.subscribe({ paused: true });
      const webhook = { url: 'http://127.0.0.1:1/a' };
      const made = await queue.patch({ webhook });
      expect(made).toMatchObject({
        maxConcurrency: 10,
        maxConcurrencyIsDefault: true,
        webhook: { timeoutMs: 30_000, secret: expect.stringMatching(/^whsec_/) },
      });
      for (const view of [
        await queue.put({ webhook }),
        await queue.patch({ webhook }),
        await queue.status(),
      ]) {
        expect(view.webhook).toEqual({ ...webhook, timeoutMs: 30_000, headerNames: [] });
      }
      const [row] = await bus.sql('select webhook from weir.subscription where client = $1', [queue.client]);
      expect(row.webhook.secret).toBe(made.webhook.secret);
    });

    const storedWebhook = async ({ client }) =>
      (await bus.sql('select webhook from weir.subscription where client = $1', [client]))[0].webhook;

    test("a webhook's headers are never shown, and are kept until cleared or the origin changes", async () => {
      const headers = { Authorization: 'Bearer token' };
      const url = 'http://127.0.0.1:1/a';
      const queue = await bus.subscribe({ paused: true, webhook: { url, headers } });
      const { webhook } = await queue.status();
      expect(webhook).toEqual({ url, timeoutMs: 30_000, headerNames: ['Authorization'] });
      await queue.put({ webhook: { ...webhook, url: `${url}/b` } });
      expect((await storedWebhook(queue)).headers).toEqual(headers);
      expect((await queue.patch({ webhook: { url, headers: {} } })).webhook.headerNames).toEqual([]);
      await queue.patch({ webhook: { url, headers } });
      await queue.patch({ webhook: { url: 'http://127.0.0.1:2/a' } });
      expect((await storedWebhook(queue)).headers).toBeUndefined();
    });

    test('rotating keeps the old secret for the grace, unseen and through other changes', async () => {
      const url = 'http://127.0.0.1:1/a';
      const queue = await bus.subscribe({ paused: true });
      const rotate = (body) => bus.admin.post(`${queue.path}/webhook/rotate`).send(body);
      await rotate({}).expect(409);
      const old = (await queue.patch({ webhook: { url } })).webhook.secret;
      const { secret } = (await rotate({}).expect(200)).body;
      expect(secret).not.toBe(old);
      expect(JSON.stringify(await queue.put({ webhook: { url } }))).not.toContain('whsec_');
      const stored = await storedWebhook(queue);
      expect(stored).toMatchObject({ secret, previousSecret: old });
      expect((stored.previousSecretUntil - Date.now()) / 3_600_000).toBeCloseTo(24, 1);
      await rotate({ graceMs: 0 }).expect(200);
      expect((await storedWebhook(queue)).previousSecret).toBeUndefined();
    });

    test('selectors, filters and long periods read back as they were given', async () => {
      const settings = {
        orderBy: 'tag.заказ',
        keepLatest: true,
        groups: { by: 'sender', maxConcurrency: 2, rateLimit: null },
        filter: { 'tag.tenant': ['acme', ''] },
        maxAgeMs: 2 ** 32,
        retainMs: 2 ** 33,
      };
      const queue = await bus.subscribe(settings);
      const summary = await bus.admin.get(queue.path.replace('/v1/', '/v1/statistics/'));
      for (const view of [
        await queue.patch({ paused: true }),
        await queue.status(),
        summary.body.subscription,
      ])
        expect(view).toMatchObject(settings);
      await bus.admin.patch(queue.path).send({ orderBy: null }).expect(400);
    });

    test('names are any script, compared after NFC, and stay text', async () => {
      const client = `Бухгалтерия 'x"; drop table weir.client; -- {a,b} 100% ${'𝒳'.repeat(140)}`;
      const type = uniqueName('Caf\u00e9');
      const queue = await bus.subscribe({}, { client, type });
      await queueOn(bus.admin, client, type.normalize('NFD')).publish().expect(202);
      expect(await queue.pull()).toMatchObject([{ messageType: type }]);
      expect((await bus.admin.get('/v1/subscriptions').query({ client })).body.subscriptions).toMatchObject([
        { client, inFlight: 1 },
      ]);
    });

    test('one that holds messages is deleted only by force, and a new one of that name starts empty', async () => {
      const queue = await bus.subscribe();
      await queue.fill(3);
      const leased = await queue.pull();
      await bus.admin.delete(queue.path).expect(409);
      await bus.admin.delete(`${queue.path}?force=true`).expect(204);
      await bus.admin.delete(queue.path).expect(404);
      await bus.admin.patch(queue.path).send({}).expect(404);
      await bus.admin.post(`${queue.path}/pull`).expect(404);

      await queue.put({});
      await queue.publish('new');
      expect(await queue.ack(leased)).toMatchObject({ settled: 0 });
      expect(await queue.drain()).toMatchObject([{ body: 'new' }]);
    });

    test('a long queue that was deleted is cleared away in the background', async () => {
      const queue = await bus.subscribe();
      for (let batches = 0; batches < 2; batches++) await queue.fill(1000);
      const [{ id }] = await bus.sql('select id from weir.subscription where client = $1', [queue.client]);
      await bus.admin.delete(`${queue.path}?force=true`).expect(204);
      await eventually(async () => (await bus.sql('select from weir.deleted_subscription')).length === 0);
      expect(await bus.sql('select from weir.message where subscription = $1', [id])).toEqual([]);
    });

    test('paging visits every subscription once', async () => {
      const client = uniqueName('many');
      for (const type of ['c', 'a', 'b']) await bus.subscribe({}, { client, type });
      const first = (await bus.admin.get('/v1/subscriptions').query({ client, limit: 2 })).body;
      const second = (await bus.admin.get('/v1/subscriptions').query({ client, limit: 2, after: first.next }))
        .body;
      expect([...first.subscriptions, ...second.subscriptions].map(({ messageType }) => messageType)).toEqual(
        ['a', 'b', 'c'],
      );
      expect(second.next).toBeNull();
    });
  });
