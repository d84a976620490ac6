import { startBus } from '../support/bus.ts';
import { createDatabase, describeWithPostgres, query } from '../support/postgres.ts';
import { eventually, sleep } from '../support/processes.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { startEndpoint } from '../support/webhook-endpoint.ts';

describeWithPostgres('an instance whose link to the database stalls', () => {
  let database, link, bus;
  beforeAll(async () => {
    database = await createDatabase();
    link = await startProxy(Number(new URL(database.url).port));
    bus = await startBus({ databaseUrl: link.inFrontOf(database.url) });
  });
  afterAll(async () => {
    await bus.stop();
    link.stop();
    await database.drop();
  });

  it('sends no webhook request on a lease that ran out on the way', async () => {
    const endpoint = await startEndpoint();
    const queue = await bus.subscribe({ webhook: { url: endpoint.url }, leaseMs: 1000 });
    const leases = () => query(database.url, 'select from weir.lease');
    // A message falls due while answers are held back. If the claim was not the first to be held, try again.
    await eventually(async () => {
      await queue.fill(1, { delayMs: 300 });
      await sleep(200);
      const release = link.stall('answers');
      await sleep(1300);
      const claimed = (await leases()).length > 0;
      endpoint.requests.length = 0;
      release();
      await eventually(async () => (await queue.status()).queueLength === 0);
      return claimed && endpoint.requests.length > 0;
    }, 45_000).finally(() => endpoint.stop());

    expect(endpoint.requests.map(({ headers }) => headers['weir-attempt'])).not.toContain('1');
  });
});
