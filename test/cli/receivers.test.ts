import { bodiesOf, bounded, times } from '../support/api.ts';
import { useCliBus, VIEWER_KEY } from './cli-bus.ts';

const bus = useCliBus();
const run = (command, queue, rest = '') =>
  bus.run([...command.split(' '), queue.client, queue.type, ...rest.split(' ').filter(Boolean)]);
const json = async (command, queue, rest = '') =>
  JSON.parse((await run(command, queue, `${rest} --json`)).stdout);

test('subscribe sets, changes and clears order, groups, a filter and ages', async () => {
  const queue = { client: 'mail', type: 'Signup' };
  const set = `--order-by tag.user --keep-latest --group-by sender --group-rate-limit 5 --group-interval-ms 60000
    --filter tag.region=eu --filter tag.region=a=b --filter sender=shop --max-age-ms 3000000000 --retain-ms 5`;
  expect(await json('subscribe', queue, set.replace('\n', ''))).toMatchObject({
    orderBy: 'tag.user',
    keepLatest: true,
    filter: { 'tag.region': ['eu', 'a=b'], sender: ['shop'] },
    maxAgeMs: 3_000_000_000,
    retainMs: 5,
  });
  expect((await json('subscribe', queue, '--group-max-concurrency 2')).groups).toMatchObject({
    by: 'sender',
    maxConcurrency: 2,
    rateLimit: { limit: 5, intervalMs: 60_000 },
  });
  const clear = '--order-by none --group-by none --filter none --max-age-ms none --retain-ms none';
  expect(await json('subscribe', queue, clear)).toMatchObject({
    orderBy: null,
    keepLatest: false,
    groups: null,
    filter: null,
    maxAgeMs: null,
    retainMs: 0,
  });
});

test("a webhook's headers are set without being printed, and its secret is rotated", async () => {
  const queue = await bus.subscribe({ webhook: { url: bus.url } });
  const set = await run('subscribe', queue, '--webhook-header X-Token:hunter2');
  const mistyped = await run('subscribe', queue, '--webhook-header hunter2');
  expect([set.code, mistyped.code]).toEqual([0, 2]);
  expect(JSON.stringify([set, mistyped])).not.toContain('hunter2');
  expect((await queue.status()).webhook.headerNames).toEqual([expect.stringMatching(/^x-token$/i)]);
  expect((await run('rotate-secret', queue, '--grace-ms 0')).stdout).toMatch(/^whsec_\S+\n$/);
});

test('one group is paused, listed and reset', async () => {
  const queue = await bus.subscribe({ groups: { by: 'tag.tenant' } });
  await queue.fill(2, { tags: { tenant: 'acme' } });
  await queue.publish('untagged');
  await run('groups set', queue, 'acme --pause --max-concurrency 1');
  expect(bodiesOf(await queue.pull({ max: 9 }))).toEqual(['untagged']);
  const rows = (await run('groups', queue)).stdout.trimEnd().split('\n');
  expect(rows.slice(1).map((row) => row.split(/ {2,}/))).toEqual([
    ['2', '0', 'paused', expect.stringContaining('"maxConcurrency":1'), '"acme"'],
    ['1', '1', 'ok', '-', '""'],
  ]);
  await run('groups reset', queue, 'acme');
  expect(await queue.pull({ max: 9 })).toHaveLength(2);
});

test("setting a group's limits keeps those that no flag names", async () => {
  const queue = await bus.subscribe({ groups: { by: 'tag.tenant' } });
  const set = async (flags) => (await json('groups set', queue, `acme ${flags}`)).limits;
  await set('--max-concurrency 3 --rate-limit 5 --interval-ms 60000');
  const rateLimit = { limit: 5, intervalMs: 60_000 };
  expect(await set('--pause')).toMatchObject({ maxConcurrency: 3, rateLimit, paused: true });
  const changed = { maxConcurrency: 3, rateLimit: { ...rateLimit, limit: 7 } };
  expect(await set('--rate-limit 7')).toMatchObject({ ...changed, paused: true });
  expect(await set('--resume')).toMatchObject({ ...changed, paused: false });
});

test('peek and message tell the viewer why it sees no bodies', async () => {
  const queue = await bus.subscribe();
  const { id } = (await queue.publish('secret')).body;
  for (const [command, rest] of [
    ['peek', ''],
    ['message', id],
  ]) {
    const { code, stdout, stderr } = await run(command, queue, `${rest} --key ${VIEWER_KEY}`);
    expect([code, stderr]).toEqual([0, expect.stringContaining('viewer key')]);
    expect(stdout).not.toContain('secret');
  }

  const other = await bus.subscribe();
  await other.publish('');
  expect(await run('peek', other)).toMatchObject({ code: 0, stdout: '\n', stderr: '' });
});

test('a message is found by its text, however deep, and by its id', async () => {
  const queue = await bus.subscribe();
  const { id } = (await queue.publish('first')).body;
  await queue.nack(await queue.pull(), { reason: 'no\nstock', delayMs: 60_000 });
  await Promise.all(times(12, () => queue.fill(1000)));
  await queue.publish('a needle');
  expect((await run('peek', queue, '--search needle')).stdout).toBe('a needle\n');
  expect((await run('message', queue, id)).stdout).toMatch(
    /state +retrying\n.*lastError +"no\\nstock".*\n\nfirst\n$/s,
  );
});

test('a replay that fills the queue says how to go on, and then repeats nothing', async () => {
  const queue = await bus.subscribe({ retainMs: 600_000 });
  await queue.fill(5);
  await queue.drain();
  await queue.patch(bounded(3));
  const stopped = await run('replay', queue, '--from 2020-01-01T00:00+03:00');
  expect(stopped).toMatchObject({ code: 6, stdout: 'Replayed 3 messages\n' });
  const first = await queue.drain();
  await run('replay', queue, `--from 2020-01-01T00:00+03:00 ${stopped.stderr.trim().split('add: ')[1]}`);
  expect(bodiesOf([...first, ...(await queue.drain())])).toEqual(times(5, String));
  for (const time of ['2020-01-01T00:00', '2020-02-30T00:00Z'])
    expect((await run('replay', queue, `--from ${time}`)).code).toBe(2);
});
