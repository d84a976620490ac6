import { Webhook } from 'standardwebhooks';
import { bodiesOf, bounded, times } from '../support/api.ts';
import { useBuses } from '../support/bus.ts';
import { eventually } from '../support/processes.ts';
import { startEndpoint } from '../support/webhook-endpoint.ts';
import {
  button,
  describeInBrowser,
  dialog,
  expectText,
  page,
  press,
  region,
  save,
  signIn,
  submit,
  useConsole,
  visit,
  visitQueue,
} from './browser.ts';

const VIEWER_KEY = 'viewer-key-for-tests';

describeInBrowser('the console in an incident', () => {
  const [bus] = useBuses(1, { viewerKey: VIEWER_KEY });
  useConsole(bus);

  let endpoint;
  beforeAll(async () => {
    endpoint = await startEndpoint();
  });
  afterAll(() => endpoint.stop());

  const find = async (text) => {
    await page.getByLabel('Find a message').fill(text);
    await page.keyboard.press('Enter');
  };

  test('blames who fills the queue, and says who is refused and why', async () => {
    const queue = await bus.subscribe({ paused: true });
    await expectText('1 queue is paused');
    const filler = await bus.createClient({ canSend: ['*'], rateLimit: { limit: 500 } });
    const limited = await bus.createClient({
      canSend: ['*'],
      rateLimit: { limit: 1, intervalMs: 3_600_000, algorithm: 'token-bucket' },
    });
    await queue.via(filler.http).fill(5);
    await Promise.all(times(21, () => queue.via(limited.http).publish()));

    await expectText(`${limited.name} rate limit 20`, region('Refused senders'));
    for (const text of [filler.name, 'Its limit is 500/s']) await expectText(text, region(queue.type));
    await visit('senders');
    await expectText('1 per 1 h', page.getByRole('row', { name: limited.name }));
  });

  test("keeps a webhook's last error on show, and rotates its secret", async () => {
    endpoint.respond = () => 410;
    const queue = await bus.subscribe({ webhook: { url: endpoint.url }, retryDelayMs: 1 });
    await queue.publish();
    await visitQueue(queue);
    await expectText('410', region('Diagnosis'));
    await queue.patch({ paused: true });
    for (const text of ['Nothing is delivered', '410']) await expectText(text, region('Diagnosis'));

    await press('Rotate secret');
    await submit('Rotate', { 'Grace, ms': '0' });
    const secret = await page.getByRole('textbox', { name: 'Webhook secret' }).inputValue();
    await press('Done');
    endpoint.respond = () => 200;
    await press('Resume', region('Diagnosis'));
    await eventually(async () => (await queue.status()).acknowledged === 1);
    const { body, headers } = endpoint.requests.at(-1);
    expect(headers['webhook-signature']).toBe(
      new Webhook(secret).sign(headers['webhook-id'], new Date(headers['webhook-timestamp'] * 1000), body),
    );
  });

  test('says that a webhook hangs', async () => {
    endpoint.respond = () => new Promise(() => {});
    const queue = await bus.subscribe({ webhook: { url: endpoint.url, timeoutMs: 100 } });
    await queue.publish();
    await visitQueue(queue);
    await expectText(/Last error: .*100 ms/, region('Diagnosis'));
  });

  test('pauses a group whose messages keep failing', async () => {
    const queue = await bus.subscribe({ groups: { by: 'tag.tenant' }, retryDelayMs: 600_000 });
    await queue.fill(1, { tags: { tenant: 'acme' } });
    await queue.nack(await queue.pull());
    await visitQueue(queue);
    const row = page.getByRole('row', { name: 'acme' });
    await expectText('A retry', row);
    await press('Pause group', row);
    await expectText('Paused', row);
  });

  test('finds a subscription by its words, keeps the search, and shows long names whole', async () => {
    const type = 'com.example.orders.v1.OrderCreated';
    for (const client of ['warehouse-north', 'warehouse-south', 'billing'])
      await bus.subscribe({}, { client, type });
    await page.getByRole('row', { name: 'billing' }).waitFor();
    await page.getByLabel('Find a client or type').fill('OrderCreated warehouse ');
    await page.getByRole('row', { name: 'billing' }).waitFor({ state: 'detached' });
    const links = page.getByRole('rowheader').getByRole('link');
    expect(await links.evaluateAll((all) => all.map((link) => link.scrollWidth <= link.clientWidth))).toEqual(
      [true, true],
    );
    await links.last().click();
    await button('Settings').waitFor();
    await page.goBack();
    expect(await page.getByLabel('Find a client or type').inputValue()).toBe('OrderCreated warehouse ');
    expect(await links.count()).toBe(2);
  });

  test('finds one message among many by text or id, with its state, and names it before a purge', async () => {
    const queue = await bus.subscribe();
    await queue.publish('a needle that died');
    await queue.nack(await queue.pull(), { dead: true, reason: 'Error: no\n    at handle (app.js:1)' });
    // More than one call of a search looks through.
    for (let batch = 0; batch < 21; batch++) await queue.fill(1000);
    const { id } = (await queue.publish('a needle that waits')).body;
    await visitQueue(queue);
    await find('needle');
    await expectText('a needle that waits');
    expect(await page.locator('summary .state').allTextContents()).toEqual(['Dead', 'Waiting']);
    expect(await button('Purge all').count()).toBe(0);
    await page.locator('summary').first().click();
    expect(await page.getByLabel('Last error').innerText()).toBe('Error: no\n    at handle (app.js:1)');

    await find(` ${id} `);
    await page.getByText('a needle that died').first().waitFor({ state: 'detached' });
    await press('Purge');
    for (const text of [id, 'a needle that waits']) await expectText(text, dialog());
    await save({}, 'Purge');
    await expectText('No message has this id or text');
  });

  test('shows bodies by their content type', async () => {
    const queue = await bus.subscribe();
    await queue.batch([
      { bodyBase64: 'x+Dq4Oc=', contentType: 'text/plain; charset=windows-1251' },
      { body: '{"id":1152921506151679042}', contentType: 'application/json' },
      { bodyBase64: 'CAESAmhp', contentType: 'application/x-protobuf' },
    ]);
    await visitQueue(queue);
    await expectText('Binary, 6 bytes');
    expect(await page.locator('details pre').allTextContents()).toEqual([
      'Заказ',
      '{\n  "id": 1152921506151679042\n}',
      expect.stringContaining('08 01 12 02 68 69'),
    ]);
  });

  test('shows which group fills a queue, and limits and pauses it alone', async () => {
    const queue = await bus.subscribe(bounded(10, { groups: { by: 'tag.tenant', maxConcurrency: 4 } }));
    await queue.fill(9, { tags: { tenant: 'acme' } });
    await queue.fill(1);
    const limits = async () => (await bus.admin.get(`${queue.path}/groups`)).body.groups[0].limits;
    await expectText('9 messages, 90% of the queue', region(queue.type));
    await bus.admin
      .put(`${queue.path}/groups?name=acme`)
      .send({ rateLimit: { limit: 99 } })
      .expect(200);
    await press('Pause group');
    await button('Resume group').waitFor();
    expect(await queue.pull({ max: 10 })).toMatchObject([{ group: '' }]);

    await visitQueue(queue);
    await expectText('(no value)', region('Groups'));
    const row = page.getByRole('row', { name: 'acme' });
    await press('Limit group', row);
    await dialog().getByLabel('Exempt from the shared concurrency').check();
    await save({ Bound: '9' });
    await expectText('Full', row);
    expect(await limits()).toMatchObject({
      paused: true,
      maxQueueLength: 9,
      maxConcurrency: null,
      rateLimit: { limit: 99 },
    });
    await press('Resume group', row);
    await button('Pause group', row).waitFor();
    expect(await queue.pull({ max: 10 })).toHaveLength(9);
  });

  test('shows a key that a dead letter holds, and frees it', async () => {
    const queue = await bus.subscribe({ orderBy: 'tag.order' });
    await queue.fill(3, { tags: { order: 'A-17' } });
    await queue.nack(await queue.pull(), { dead: true });
    await visitQueue(queue);
    await expectText('1 key held');
    await expectText(/Holds back the key .A-17/);
    await press('Redrive', region('Diagnosis'));
    await save({}, 'Redrive');
    expect(bodiesOf(await queue.drain())).toEqual(['0', '1', '2']);
  });

  test('replays one message, and a period in steps that fit the bound', async () => {
    const queue = await bus.subscribe({ retainMs: 3_600_000 });
    const ids = await queue.fill(5);
    await queue.drain();
    await queue.patch(bounded(3));
    await visitQueue(queue);
    await press('Replay…');
    await submit('Replay');
    await expectText('Replayed 3 messages, and stopped at a bound');
    expect(bodiesOf(await queue.drain())).toEqual(['0', '1', '2']);
    await save({}, 'Replay');
    expect(bodiesOf(await queue.drain())).toEqual(['3', '4']);

    await find(ids[1]);
    await expectText('Done', page.locator('summary'));
    await press('Replay');
    await save({}, 'Replay');
    expect(await queue.drain()).toMatchObject([{ id: ids[1] }]);
  });

  test('gives the viewer every page, with no content and no button that changes anything', async () => {
    const queue = await bus.subscribe(bounded(2, { groups: { by: 'tag.tenant' }, retainMs: 1000 }));
    const { id } = (await queue.publish('private', { 'tag.tenant': 'acme', 'tag.user': 'private' })).body;
    await queue.publish('private');
    await queue.nack(await queue.pull({ max: 2 }), { dead: true, reason: 'private' });
    await queue.patch({ webhook: { url: `${endpoint.url}/private` } });
    await press('Sign out');
    await signIn(VIEWER_KEY);
    await expectText('Read-only');
    await page.setViewportSize({ width: 375, height: 700 });
    await page.reload();
    const linesOfBrand = await page.locator('.brand').evaluate((brand) => {
      const range = brand.ownerDocument.createRange();
      range.selectNode(brand.lastChild);
      return range.getClientRects().length;
    });
    expect(linesOfBrand).toBe(1);
    const offered = () => page.locator('main button:not(.switch *)').allTextContents();

    await expectText('1 queue is full');
    expect(await offered()).toEqual([]);
    await visitQueue(queue);
    await expectText('acme', region('Groups'));
    await expectText(id);
    expect(await offered()).toEqual(['Refresh', 'Find']);
    expect(await page.content()).not.toContain('private');
    await find('text');
    await expectText('The viewer key cannot search for text');
    await find(id);
    await expectText('The viewer key sees no bodies');
    await visit('clients');
    await press('Keys');
    await expectText('It has no keys yet');
    expect(await dialog().getByRole('button').allTextContents()).toEqual(['Close']);
  });
});
