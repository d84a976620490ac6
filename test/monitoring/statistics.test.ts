import { WeirClient } from '../../src/sdk/index.js';
import { MessageIntakeService } from '../../src/index.js';
import { ADMIN_KEY, api, bounded, queueOn, times, uniqueName } from '../support/api.ts';
import { onBothDatabases } from '../support/bus.ts';
import { eventually } from '../support/processes.ts';

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function statistics(bus) {
  const client = () => new WeirClient({ url: bus.url, key: ADMIN_KEY });
  const sendersOf = async (messageType, options) =>
    (await client().getSenderStatistics({ messageType, ...options })).senders;

  test('the overview puts the worst first, and searches in any script', async () => {
    const subscribe = (type, settings) => bus.subscribe(settings, { client: 'Склад', type });
    await subscribe('Idle');
    await subscribe('Resting', { paused: true });
    const dead = await subscribe('Dead', { maxAttempts: 1 });
    await dead.fill(1);
    await dead.nack(await dead.pull());
    await (await subscribe('Filling', bounded(10))).fill(8);
    const full = await subscribe('Full', bounded(3, { paused: true, webhook: { url: bus.url } }));
    await full.fill(3);
    await full.publish().expect(429);

    const { subscriptions, matching, totals } = await client().getOverview({ search: 'сКЛАД/' });
    expect(subscriptions.map(({ messageType, condition }) => [messageType, condition])).toEqual([
      ['Full', 'full'],
      ['Filling', 'filling'],
      ['Dead', 'failing'],
      ['Resting', 'paused'],
      ['Idle', 'ok'],
    ]);
    expect(subscriptions[0]).toMatchObject({ queueLength: 3, rejected: 1, blockedBy: 'paused' });
    expect(subscriptions[0].rates.rejected).toBeGreaterThan(0);
    expect(subscriptions[0].trend.at(-1)).toBe(3);
    expect(subscriptions[0].webhook.secret).toBeUndefined();
    expect(matching).toBe(5);
    expect((await client().getOverview({ search: ' fill  склад ' })).subscriptions).toMatchObject([
      { messageType: 'Filling' },
    ]);
    expect(totals).toMatchObject({ queueLength: 12, deadLetters: 1, conditions: { full: 1, filling: 1 } });

    const page = await client().getOverview({ search: 'склад', offset: 1, limit: 2 });
    expect(page.subscriptions.map(({ messageType }) => messageType)).toEqual(['Filling', 'Dead']);
  });

  test('history and senders account for every message, and a recreated subscription starts afresh', async () => {
    const queue = await bus.subscribe(bounded(5));
    const flooder = await bus.createClient({ canSend: [queue.type] });
    const stranger = await bus.createClient();
    await queue.via(flooder.http).fill(4);
    await bus.app.get(MessageIntakeService).publish({ messageType: queue.type, sender: 'host', body: 'x' });
    await queue
      .via(flooder.http)
      .batch(times(3, () => ({ body: '' })))
      .expect(429);
    await queue.via(flooder.http).publish('x', { priority: 10 }).expect(400);
    await queue
      .via(flooder.http)
      .batch([{ body: 1 }, { body: 2 }])
      .expect(400);
    await queue.via(stranger.http).publish().expect(403);
    await queue.via(stranger.http).publish().expect(403);
    await queue.via(api(bus.url, 'wrong')).publish().expect(401);
    await queue.ack(await queue.pull({ max: 2 }));

    const messageType = queue.type;
    const expected = [
      {
        sender: flooder.name,
        messageType,
        accepted: 4,
        refused: 6,
        refusedBy: { queue_overflow: 3, invalid_request: 3 },
        rateLimit: null,
      },
      {
        sender: stranger.name,
        messageType,
        accepted: 0,
        refused: 2,
        refusedBy: { forbidden: 2 },
        rateLimit: null,
      },
      { sender: 'host', messageType, accepted: 1, refused: 0, refusedBy: {}, rateLimit: null },
    ];
    await eventually(async () => {
      expect(await sendersOf(messageType)).toEqual(expected);
      return true;
    });
    expect(await sendersOf(messageType, { windowMs: 3_600_000, sort: 'refusals' })).toEqual(expected);

    const { history, subscription } = await eventually(async () => {
      const answer = await client().getQueueStatistics(queue.ref);
      return answer.history.queueLength.at(-1) === 3 && answer;
    });
    const total = (counter) => Math.round((sum(history.rates[counter]) * history.stepMs) / 1000);
    expect(['accepted', 'rejected', 'acknowledged'].map(total)).toEqual([5, 3, 2]);
    expect(history.at).toHaveLength(60);
    expect(subscription.topSender).toEqual(expected[0]);

    await bus.admin.delete(`${queue.path}?force=true`).expect(204);
    await queue.put({});
    const afresh = await client().getQueueStatistics(queue.ref, { windowMs: 3_600_000 });
    expect(afresh.history.queueLength).toEqual(times(120, () => 0));
  });

  test('the top sender is who fills the queue, not who is refused most, also once the queue has stood for a minute', async () => {
    const queue = await bus.subscribe();
    const rateLimit = { limit: 2, intervalMs: 3_600_000 };
    const [filler, limited] = [
      await bus.createClient({ canSend: ['*'] }),
      await bus.createClient({ canSend: ['*'], rateLimit }),
    ];
    const picky = await bus.subscribe({ filter: { sender: [limited.name] } }, { type: queue.type });
    await queue.via(filler.http).fill(3);
    for (let attempt = 0; attempt < 6; attempt++) await queue.via(limited.http).publish();
    await eventually(async () => (await sendersOf(queue.type))[0]?.refused === 4);
    const topSenderOf = async ({ ref }) => (await client().getQueueStatistics(ref)).subscription.topSender;
    expect(await topSenderOf(queue)).toMatchObject({ sender: filler.name, accepted: 3, rateLimit: null });
    expect(await topSenderOf(picky)).toMatchObject({ sender: limited.name, accepted: 2, rateLimit });

    await bus.sql(`update weir.sender_sample set at = at - 120000 where message_type = $1`, [queue.type]);
    expect(await topSenderOf(queue)).toMatchObject({ sender: filler.name, accepted: 0 });
  });

  test("the top sender is not one whose messages a queue's filter leaves out", async () => {
    const all = await bus.subscribe();
    const picky = await bus.subscribe({ filter: { 'tag.tenant': ['acme'] } }, { type: all.type });
    const [filler, other] = await Promise.all(times(2, () => bus.createClient({ canSend: ['*'] })));
    await all.via(filler.http).fill(3, { tags: { tenant: 'acme' } });
    await all.via(other.http).fill(1, { tags: { tenant: 'acme' } });
    await all.via(other.http).fill(9);
    await eventually(async () => (await sendersOf(all.type))[0]?.accepted === 10);
    expect((await client().getQueueStatistics(picky.ref)).subscription.topSender.sender).toBe(filler.name);
  });

  test('only the admin reads them, and bad options are named', async () => {
    const { http, name } = await bus.createClient({ canSend: ['*'] });
    const own = queueOn(bus.admin, name, uniqueName('Type'));
    await own.put({});
    for (const path of ['subscriptions', `subscriptions/${name}/${own.type}`, 'senders'])
      await http.get(`/v1/statistics/${path}`).expect(403);
    await bus.admin.get('/v1/statistics/subscriptions/nobody/Nothing').expect(404);
    for (const query of ['senders?sort=name', 'senders?windowMs=3600001', 'subscriptions?offset=-1']) {
      const { body } = await bus.admin.get(`/v1/statistics/${query}`).expect(400);
      expect(body.detail).toContain(/\?(\w+)/.exec(query)[1]);
    }
  });
}

onBothDatabases(statistics);
