import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { WeirModule } from '../../src/index.js';
import { ADMIN_KEY, busAt, queueOn, times, uniqueName } from '../support/api.ts';
import { startBus, useBuses } from '../support/bus.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import {
  describeInBrowser,
  expectText,
  openConsole,
  page,
  press,
  region,
  save,
  useBrowser,
  visitQueue,
} from './browser.ts';

describeInBrowser('the console', () => {
  const buses = useBuses(2);
  const [bus] = buses;
  useBrowser();
  const cleanUps = [];
  afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

  /** Serves the instances in turn under `/tools/NAME/`, and notes requests for any other path. */
  async function startPathProxy(instances) {
    const proxy = { strays: [], served: new Set() };
    let turn = 0;
    const server = createServer((incoming, answer) => {
      const path = /^\/tools\/\w+(\/.*)/.exec(incoming.url)?.[1];
      if (!path) return void (proxy.strays.push(incoming.url), answer.writeHead(404).end());
      const { url } = instances[turn++ % instances.length];
      proxy.served.add(url);
      const { method, headers } = incoming;
      const onward = request(url + path, { method, headers }, (reply) =>
        reply.pipe(answer.writeHead(reply.statusCode, reply.headers)),
      );
      incoming.pipe(onward).on('error', () => answer.destroy());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanUps.push(() => server.close().closeAllConnections());
    return Object.assign(proxy, { url: `http://127.0.0.1:${server.address().port}` });
  }

  async function makeFillAndPause(admin) {
    const queue = queueOn(admin, 'billing', uniqueName('Order'));
    await press('New subscription');
    await save({ 'Message type': queue.type, 'Receiving client': queue.client, Bound: '7' }, 'Create');
    await queue.fill(2);
    await press('Pause');
    await expectText('2 of 7');
    await expectText('Nothing is delivered');
    expect(await queue.status()).toMatchObject({ paused: true });
  }

  test("works behind a proxy's path, and keeps the key to that path", async () => {
    const proxy = await startPathProxy([bus]);
    await openConsole(`${proxy.url}/tools/weir/`);
    await makeFillAndPause(bus.admin);
    await page.getByRole('link', { name: 'API' }).click();
    await expectText('Publish a message');
    await page.getByRole('link', { name: 'Console' }).click();
    await expectText('Sign out');
    expect(proxy.strays).toEqual([]);

    await page.goto(`${proxy.url}/tools/another/`);
    await expectText('Sign in to Weir');
  });

  test.each([
    ['Express', ExpressAdapter],
    ['Fastify', FastifyAdapter],
  ])('works inside an app on %s, with no link to a reference that is not there', async (_name, Adapter) => {
    const http = { prefix: 'ops/bus', console: true };
    @Module({ imports: [WeirModule.forRoot({ databaseUrl: bus.databaseUrl, adminKey: ADMIN_KEY, http })] })
    class HostModule {}
    const app = await NestFactory.create(HostModule, new Adapter(), {
      logger: false,
      forceCloseConnections: true,
    });
    cleanUps.push(() => app.close());
    await app.listen(0, '127.0.0.1');
    const url = `${await app.getUrl()}/ops/bus`;

    await openConsole(url);
    await makeFillAndPause(busAt(url).admin);
    expect(await page.getByRole('link', { name: 'API' }).count()).toBe(0);
  });

  test('adds up several instances, whichever of them answers', async () => {
    const proxy = await startPathProxy(buses);
    const queue = await bus.subscribe();
    const sender = await bus.createClient({ canSend: ['*'] });
    const through = buses.map(({ url }) => queue.via(busAt(url, sender.key).admin));
    await Promise.all(through.map((each) => each.fill(20)));
    await openConsole(`${proxy.url}/tools/weir/`);
    await visitQueue(queue);
    await expectText('40 messages in the last minute', region('Diagnosis'));
    await press('Settings');
    await save({ Bound: '40' });
    for (const each of through) await each.publish().expect(429);
    await expectText('queue full 2', page.getByRole('row', { name: sender.name }));
    expect(proxy.served.size).toBe(2);
  });

  test("counts refusals during a database outage, under the sender's name", async () => {
    const queue = await bus.subscribe();
    const sender = await bus.createClient({ canSend: ['*'] });
    const databasePort = Number(new URL(bus.databaseUrl).port || 5432);
    const wire = await startProxy(databasePort);
    const distant = await startBus({ databaseUrl: wire.inFrontOf(bus.databaseUrl) });
    cleanUps.push(() => distant.stop().finally(() => wire.stop()));
    const sending = queue.via(busAt(distant.url, sender.key).admin);
    await sending.publish().expect(202);

    wire.targetPort = undefined;
    wire.cut();
    await Promise.all(times(30, () => sending.publish().expect(503)));
    wire.targetPort = databasePort;
    await openConsole(bus.url);
    await expectText(`${sender.name} bus unavailable 30`, region('Refused senders'));
  });

  test('/docs publishes a typed message, and pulls, extends and nacks it as offered, on a phone', async () => {
    const queue = await bus.subscribe({}, { client: 'billing', type: 'OrderCreated' });
    await page.setViewportSize({ width: 360, height: 700 });
    await page.goto(`${bus.url}/docs`);
    await press('Authorize');
    await page.locator('.auth-container input').first().fill(ADMIN_KEY);
    await page.getByRole('button', { name: 'Apply credentials' }).first().click();
    await page.locator('.close-modal').click();
    const tryOut = async (id, edit) => {
      const operation = page.locator(`#operations-${id}`);
      await operation.locator('.opblock-summary-control').click();
      await press('Try it out', operation);
      const body = operation.locator('textarea.body-param__text');
      if (edit) await body.fill(edit(await body.inputValue()));
      await press('Execute', operation);
      return operation.locator('.live-responses-table');
    };

    await expectText('202', await tryOut('Publishing-publish', () => '{"typed":true}'));
    const pulled = await tryOut('Receiving-pull');
    await expectText('typed', pulled);
    const [, receipt] = /"receipt": "(.*?)"/.exec(await pulled.textContent());
    const withReceipt = (offered) => JSON.stringify({ ...JSON.parse(offered), receipts: [receipt] });
    await expectText('"settled": 1', await tryOut('Receiving-extend', withReceipt));
    expect(await queue.status()).toMatchObject({ inFlight: 1, failed: 0 });
    const nacked = await tryOut('Receiving-nack', withReceipt);
    await expectText('"settled": 1', nacked);
    await expectText('"code": "not_found"', page.locator('#operations-Receiving-nack'));
    expect(await queue.pull({ waitMs: 10_000 })).toMatchObject([{ attempt: 2 }]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(360);
    const sizes = await page
      .locator('.opblock-summary-path, .opblock pre')
      .evaluateAll((all) => all.map((text) => parseFloat(getComputedStyle(text).fontSize)));
    expect(Math.min(...sizes)).toBeGreaterThanOrEqual(14);
  });
});
