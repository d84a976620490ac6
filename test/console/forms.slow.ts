import { bounded, times } from '../support/api.ts';
import { useBuses } from '../support/bus.ts';
import { eventually } from '../support/processes.ts';
import {
  button,
  describeInBrowser,
  dialog,
  expectText,
  field,
  page,
  press,
  save,
  submit,
  useConsole,
  visit,
  visitQueue,
} from './browser.ts';

describeInBrowser("the console's forms", () => {
  const [bus] = useBuses(1);
  useConsole(bus);

  const hook = (path = 'hook') => `${bus.url}/${path}`;
  const subscribeAndVisit = async (settings) => {
    const queue = await bus.subscribe(settings);
    await visitQueue(queue);
    return queue;
  };
  const edit = (fields) => press('Settings').then(() => save(fields));
  /** The second click comes after the first has had its effect, as it does when the bus is quick. */
  const clickTwice = async (name, effect, nextTarget = name) => {
    await press(name);
    await effect.waitFor();
    await button(nextTarget).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  };
  /** Holds the page's PATCH requests. Resolves to the list that they join. */
  const holdPatches = async () => {
    const held = [];
    await page.route('**/v1/subscriptions/**', (route) =>
      route.request().method() === 'PATCH' ? held.push(route) : route.continue(),
    );
    return held;
  };

  test("does not save a webhook's default concurrency as a setting", async () => {
    const queue = await subscribeAndVisit({ webhook: { url: hook() } });
    await edit({ URL: '' });
    expect(await queue.status()).toMatchObject({ webhook: null, maxConcurrency: null });
  });

  test("saves only what was edited, and leaves another person's changes alone", async () => {
    const queue = await subscribeAndVisit({ rateLimit: { limit: 5 } });
    await press('Settings');
    await queue.patch({ ...bounded(9), webhook: { url: hook() }, rateLimit: { limit: 70 } });
    await save({ 'Most attempts': '4', 'Lease, ms': '30000' });
    expect(await queue.status()).toMatchObject({
      ...bounded(9),
      maxAttempts: 4,
      webhook: { url: hook() },
      rateLimit: { limit: 70 },
    });

    await expectText('Webhook to');
    await press('Settings');
    await queue.patch({ webhook: { url: hook('moved') } });
    await save({ 'Timeout, ms': '700' });
    expect((await queue.status()).webhook).toMatchObject({ url: hook('moved'), timeoutMs: 700 });

    await press('Settings');
    await queue.patch({ webhook: null });
    await submit('Save', { 'Timeout, ms': '800' });
    await expectText('Somebody has removed a setting that you edited');
    expect((await queue.status()).webhook).toBeNull();
  });

  test("merges an edit of a client with another person's, and does not bring a deleted one back", async () => {
    const client = await bus.createClient({ canSend: ['A', 'B'] });
    await visit('clients');
    await press('Edit');
    await bus.admin.patch(client.path).send({ canSend: ['A', 'B', 'C'], rateLimit: { limit: 3 } });
    await save({ 'May send': 'B\nD' });
    expect((await bus.admin.get(client.path)).body).toMatchObject({
      canSend: ['B', 'C', 'D'],
      rateLimit: { limit: 3 },
    });

    await press('Edit');
    await bus.admin.delete(client.path).expect(204);
    await submit('Save', { 'May send': 'E' });
    await dialog().getByRole('alert').waitFor();
    await bus.admin.get(client.path).expect(404);
  });

  test('keeps a change that somebody makes inside the same setting, between its read and its write', async () => {
    const queue = await subscribeAndVisit({ webhook: { url: hook() }, groups: { by: 'sender' } });
    const sender = await bus.createClient({ canSend: ['*'], rateLimit: { limit: 5 } });
    await queue.via(sender.http).fill(1, { delayMs: 3_600_000 });
    const beforeNextWrite = (interfere) => {
      let interfered;
      return page.route('**/v1/**', async (route) => {
        if (route.request().method() !== 'GET') await (interfered ??= Promise.resolve(interfere()));
        await route.fallback();
      });
    };

    await beforeNextWrite(() => queue.patch({ webhook: { url: hook('moved') } }));
    await edit({ 'Timeout, ms': '700' });
    expect((await queue.status()).webhook).toMatchObject({ url: hook('moved'), timeoutMs: 700 });

    await beforeNextWrite(() => bus.admin.patch(sender.path).send({ rateLimit: { limit: 6 } }));
    await press('Limit the sender');
    await save({ 'Longest wait, ms': '9' });
    expect((await bus.admin.get(sender.path)).body.rateLimit).toMatchObject({ limit: 6, maxWaitMs: 9 });

    const groups = `${queue.path}/groups`;
    await beforeNextWrite(() => bus.admin.put(`${groups}?name=${sender.name}`).send({ maxConcurrency: 2 }));
    await button('Pause group').first().click();
    await expectText('Paused the group');
    expect((await bus.admin.get(groups)).body.groups[0].limits).toEqual({ maxConcurrency: 2, paused: true });
  });

  test('marks and focuses the field at fault, names it by its label, and saves nothing', async () => {
    const queue = await subscribeAndVisit();
    const before = await queue.status();
    await press('Settings');
    for (const [name, typed, blamed, complaint] of [
      ['rateLimit.intervalMs', '500', 'Deliveries', 'is needed'],
      ['webhook.timeoutMs', '500', 'URL', 'is needed'],
      ['groups.rateLimit.limit', '5', 'Group by', 'is needed'],
      ['maxQueueLength', 'many', 'Bound', 'must be a whole number, in digits only'],
      ['maxQueueLength', '0', 'Bound', 'must be a whole number from 1'],
      ['leaseMs', '', 'Lease, ms', 'must be filled in'],
      ['orderBy', 'order', 'Order by', 'must be "sender" or "tag.NAME"'],
      ['filter', 'acme', 'Filter', 'needs a name'],
    ]) {
      const input = dialog().locator(`[name="${name}"]`);
      const valid = await input.inputValue();
      await input.fill(typed);
      await submit('Save');
      await expectText(`“${blamed}” ${complaint}`);
      await field(blamed).and(page.locator('[aria-invalid=true]:focus')).waitFor();
      await input.fill(valid);
    }
    await field('Keep only the latest').check();
    await submit('Save');
    await expectText('“Keep only the latest” needs “Order by”');
    expect(await queue.status()).toEqual(before);
  });

  test('sets order, groups, a filter, ages, a sliding window and headers', async () => {
    const queue = await subscribeAndVisit();
    await press('Settings');
    await field('Keep only the latest').check();
    await field('Algorithm').first().selectOption('Sliding window');
    await submit('Save', {
      Deliveries: '8',
      'Order by': 'tag.order',
      'Group by': 'tag.tenant',
      "Each group's bound": '50',
      "Each group's deliveries": '2',
      Filter: 'tag.tenant = acme\ntag.tenant=a=b\nsender = shop',
      'Longest age, ms': '60000',
      'Keep done, ms': '1000',
      URL: hook(),
      Headers: 'Authorization: Bearer a:b',
    });
    await press('Done');
    expect(await queue.status()).toMatchObject({
      rateLimit: { limit: 8, algorithm: 'sliding-window' },
      orderBy: 'tag.order',
      keepLatest: true,
      groups: { by: 'tag.tenant', maxQueueLength: 50, rateLimit: { limit: 2 } },
      filter: { 'tag.tenant': ['acme', 'a=b'], sender: ['shop'] },
      maxAgeMs: 60_000,
      retainMs: 1000,
    });
    await expectText('Webhook to');
    await edit({ 'Timeout, ms': '900', Filter: 'sender = shop' });
    expect((await queue.status()).filter).toEqual({ sender: ['shop'] });
    expect((await queue.status()).webhook.headerNames.join()).toMatch(/^authorization$/i);
    await press('Settings');
    await field('Remove the headers').check();
    await save();
    expect((await queue.status()).webhook.headerNames).toEqual([]);
  });

  test('counts all that a deletion would lose before the first click, and keeps counting', async () => {
    await (await bus.subscribe({}, { client: 'billing' })).fill(3);
    const long = await bus.subscribe({}, { client: 'billing' });
    await long.fill(900);
    await visit('clients');
    await press('Delete');
    await expectText('It holds 903 messages in 2 queues', dialog());
    await long.fill(7);
    await expectText('It holds 910 messages', dialog());
  });

  test('takes a double click as one click', async () => {
    const queue = await subscribeAndVisit();
    const sender = await bus.createClient({ canSend: ['*'] });
    await queue.via(sender.http).fill(1);
    const held = await holdPatches();
    await button('Pause').evaluate((pause) => [pause.click(), pause.click()]);
    await eventually(() => held.length > 0);
    await held[0].continue();
    await button('Resume').first().dblclick();
    await eventually(() => held.length > 1);
    await held[1].continue();
    await expectText('Resumed');
    expect(held).toHaveLength(2);
    await page.unrouteAll();

    await button('Limit the sender').dblclick();
    await press('Cancel');
    await dialog().waitFor({ state: 'detached' });

    await visit('clients');
    await press('Keys', page.getByRole('row', { name: sender.name }));
    await clickTwice('Make a key', page.getByRole('textbox', { name: 'New key' }), 'Done');
    expect(await page.getByRole('textbox', { name: 'New key' }).isVisible()).toBe(true);
  });

  test('tells the truth about a request that is under way, hangs or is cut off', async () => {
    await page.clock.install();
    const queue = await subscribeAndVisit();
    const held = await holdPatches();
    const send = async (bound) => {
      await submit('Save', { Bound: bound });
      return eventually(() => held.shift());
    };

    await press('Settings');
    const refused = await send('0');
    expect(await button('Cancel').count()).toBe(0);
    await page.keyboard.press('Escape');
    await expectText('The request was already sent');
    await refused.continue();
    await expectText('“Bound” must be a whole number', page.getByRole('alert'));

    await press('Settings');
    await (await send('5')).abort();
    await expectText('The change may have been made', dialog());
    const hanging = await send('6');
    await page.clock.fastForward(15_000);
    await expectText('has not answered in 15 seconds', dialog());
    await button('Save').waitFor();
    await hanging.continue();
    await expectText('Saved');
    expect(await queue.status()).toMatchObject(bounded(6));
  });

  test('shows which key is which, keeps the focus after a revoke, and says if copying fails', async () => {
    const client = await bus.createClient();
    await visit('clients');
    await press('Keys');
    await submit('Make a key', { Label: 'staging' });
    const key = await page.getByRole('textbox', { name: 'New key' }).inputValue();
    await page.evaluate(`navigator.clipboard.writeText = () => Promise.reject(new Error('denied')); 0`);
    await press('Copy');
    await expectText('The browser refused to copy it');
    await press('Done');
    await expectText('staging');
    const prefixes = await dialog().locator('.key code').allTextContents();
    expect([client.key, key].map((whole, at) => whole.startsWith(prefixes[at].slice(0, -1)))).toEqual([
      true,
      true,
    ]);

    await button('Revoke').last().press('Enter');
    await expectText('staging', page.getByRole('dialog', { name: 'Revoke this key?' }));
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await page.getByText('staging').first().waitFor({ state: 'detached' });
    await dialog().locator(':focus').waitFor();
  });

  test('turns back from a page that a deletion has emptied', async () => {
    await Promise.all(times(101, (n) => bus.admin.put(`/v1/clients/c${1000 + n}`).expect(200)));
    await visit('clients');
    await press('Next');
    await press('Delete', page.getByRole('row', { name: 'c1100' }));
    await save({}, 'Delete');
    await expectText('c1000');
  });
});
