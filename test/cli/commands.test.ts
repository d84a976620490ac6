import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findBus } from '../../src/cli/connection.js';
import { ADMIN_KEY, api, bounded, queueOn } from '../support/api.ts';
import { spawnWeir } from '../support/bus-process.ts';
import { eventually, freePort } from '../support/processes.ts';
import { startEndpoint } from '../support/webhook-endpoint.ts';
import { useCliBus } from './cli-bus.ts';

const bus = useCliBus();
const json = async (...args) => JSON.parse((await bus.run([...args, '--json'])).stdout);

test('--version and --help', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await bus.run(['--version'])).toMatchObject({ code: 0, stdout: `${version}\n` });
  expect(await bus.run(['keys', 'create', '--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('--can-send'),
  });
});

test.each([
  [2, 'status --nonsense', 'unknown option'],
  [2, 'subscribe a b --max-queue-length 1e3', 'whole number'],
  [2, 'subscribe a/b c', 'must not contain'],
  [2, 'redrive a b', 'or --all'],
  [2, 'publish T', 'Give one of'],
  [2, 'publish T --lines missing.txt', 'Cannot read missing.txt'],
  [4, 'status --key wrong', 'not valid'],
  [5, 'pull nobody Nothing', 'nobody'],
  [5, 'publish Unheard hello', 'Nobody subscribes'],
])('exits with %i for `weir %s`', async (code, command, words) => {
  expect(await bus.run(command.split(' '))).toEqual({
    code,
    stdout: '',
    stderr: expect.stringContaining(words),
  });
});

test.each(['status', 'publish T hello', 'pull a b'])(
  '`weir %s` exits with 3 if no bus is there',
  async (command) => {
    const { code, stderr } = await bus.run([
      ...command.split(' '),
      '--url',
      `http://127.0.0.1:${await freePort()}`,
    ]);
    expect({ code, stderr }).toEqual({ code: 3, stderr: expect.stringContaining('ECONNREFUSED') });
  },
);

describe('finding the bus', () => {
  let cwd;
  beforeAll(() => {
    cwd = mkdtempSync(join(bus.folder, 'beside-'));
    mkdirSync(join(cwd, 'data'));
    writeFileSync(join(cwd, 'data/admin-key'), `${ADMIN_KEY}\n`);
  });

  test('beside a server, the port comes from .env and the key from the data folder', async () => {
    writeFileSync(join(cwd, '.env'), `HOST=0.0.0.0\nPORT=${new URL(bus.url).port}\nWEIR_ADMIN_KEY=\n`);
    expect(await spawnWeir(['status'], {}, { cwd }).exited).toBe(0);
  });

  test("the data folder's key is for loopback URLs only", () => {
    const find = (url) => findBus({ url }, { WEIR_DATA_DIR: join(cwd, 'data') });
    for (const host of ['localhost', '127.0.0.2', '[::1]'])
      expect(find(`http://${host}:1`).key).toBe(ADMIN_KEY);
    for (const host of ['192.0.2.1', '127.0.0.1.example', 'localhost.example', '127.0.0.1@a.example']) {
      expect(() => find(`http://${host}`)).toThrow('only to loopback');
    }
  });

  test('flags come before the environment', () => {
    const environment = { WEIR_URL: 'u', WEIR_KEY: 'k', WEIR_ADMIN_KEY: 'a' };
    expect(findBus({}, environment)).toEqual({ url: 'u', key: 'k' });
    expect(findBus({ url: 'f', key: 'g' }, environment)).toEqual({ url: 'f', key: 'g' });
    expect(findBus({}, { HOST: '::', WEIR_ADMIN_KEY: 'a' })).toEqual({ url: 'http://[::1]:3000', key: 'a' });
  });
});

test('subscribe changes only what is named', async () => {
  const subscribe = (flags) => json('subscribe', 'склад', 'Заказ', ...flags.split(' '));
  const created = await subscribe(
    `--max-queue-length 5 --rate-limit 2 --interval-ms 60000 --pause --webhook ${bus.url} --webhook-timeout-ms 7`,
  );
  expect(created).toMatchObject({
    ...bounded(5),
    paused: true,
    webhook: { secret: expect.stringMatching(/^whsec_/) },
  });
  expect(await subscribe(`--rate-limit 3 --webhook ${bus.url}/other`)).toMatchObject({
    ...bounded(5),
    paused: true,
    rateLimit: { limit: 3, intervalMs: 60_000 },
    webhook: { url: `${bus.url}/other`, timeoutMs: 7, headerNames: [] },
  });
  expect(await subscribe('--max-queue-length none --rate-limit none --webhook none --resume')).toMatchObject({
    restrictQueueLength: false,
    rateLimit: null,
    webhook: null,
    paused: false,
  });
});

test('status puts the fullest queue first', async () => {
  await (await bus.subscribe({}, { client: 'shop', type: 'A' })).fill(9);
  await (await bus.subscribe(bounded(2, { paused: true }), { client: 'shop', type: 'B' })).fill(2);
  const rows = (await bus.run(['status', 'shop'])).stdout
    .trimEnd()
    .split('\n')
    .map((row) => row.split(/ {2,}/));
  expect(rows.slice(1)).toEqual([
    ['2', '2', '0', '0', expect.stringMatching(/^\d+ s$/), '0', 'full, paused', 'shop/B'],
    ['9', '-', '0', '0', expect.stringMatching(/^\d+ s$/), '0', 'ok', 'shop/A'],
  ]);
  expect(await json('status', 'shop', 'A')).toMatchObject({ queueLength: 9 });
});

test("a dead letter's reason is shown as text, and redrive brings it back", async () => {
  const queue = await bus.subscribe({ maxAttempts: 1 });
  const [first] = await queue.fill(3);
  await queue.nack(await queue.pull({ max: 3 }), { reason: '\x1b[2J\x9b\u202e' });
  expect((await bus.run(['status', queue.client, queue.type])).stdout).toContain(
    String.raw`\u001b[2J\u009b\u202e`,
  );
  expect(await json('redrive', queue.client, queue.type, first)).toEqual({ moved: 1 });
  expect((await bus.run(['redrive', queue.client, queue.type, '--all'])).stdout).toBe(
    'Redrove 2 dead letters\n',
  );
});

test('a command keeps what somebody else writes between its read and its write', async () => {
  let interference;
  const proxy = await startEndpoint(async ({ url, body }, response) => {
    const method = response.req.method.toLowerCase();
    if (method !== 'get' && interference) await bus.admin.put(url).send(interference).expect(200);
    if (method !== 'get') interference = undefined;
    const answer = await bus.admin[method](url).type('json').send(body.toString());
    response.writeHead(answer.status, { 'content-type': answer.type }).end(answer.text);
  });
  const race = async (command, theirs) => {
    interference = theirs;
    const { code } = await bus.run(command.split(' '), undefined, { WEIR_URL: new URL(proxy.url).origin });
    expect(code).toBe(0);
  };
  const read = async (path) => (await bus.admin.get(path)).body;
  try {
    await race('keys create racer --can-send A', { canSend: ['B'] });
    expect((await read('/v1/clients/racer')).canSend).toEqual(['B', 'A']);
    await race('keys create racer --can-send C', { canSend: ['D'] });
    expect((await read('/v1/clients/racer')).canSend).toEqual(['D', 'C']);

    const path = '/v1/subscriptions/racer/A';
    await race('subscribe racer A --rate-limit 5', { leaseMs: 1234 });
    expect(await read(path)).toMatchObject({ leaseMs: 1234, rateLimit: { limit: 5 } });
    await race('subscribe racer A --rate-limit 6', { rateLimit: { limit: 5, algorithm: 'uniform' } });
    expect((await read(path)).rateLimit).toMatchObject({ limit: 6, algorithm: 'uniform' });
  } finally {
    proxy.stop();
  }
});

test('keys are created, listed and revoked', async () => {
  const queue = await bus.subscribe();
  const key = (await bus.run(['keys', 'create', 'till', '--can-send', queue.type])).stdout.trim();
  const second = await json('keys', 'create', 'till', '--can-send', 'Other', '--label', 'spare');
  expect((await bus.run(['keys', 'list', 'till'])).stdout).toMatch(new RegExp(`${second.id} .* spare`));
  const publish = (using) => queueOn(api(bus.url, using), queue.client, queue.type).publish();
  await publish(key).expect(202);
  await publish(second.key).expect(202);

  expect((await bus.run(['keys', 'revoke', 'till', second.id])).code).toBe(0);
  await eventually(async () => (await publish(second.key)).status === 401);
  expect((await json('keys', 'list', 'till')).keys).toHaveLength(1);
});

test('demo fills, refuses and drains a queue of its own, and cleans up', async () => {
  const cwd = mkdtempSync(join(bus.folder, 'demo-'));
  const env = { TMPDIR: cwd, DATABASE_URL: `postgres://127.0.0.1:${await freePort()}/unused` };
  const run = spawnWeir(['demo'], env, { cwd });
  expect(await run.exited).toBe(0);
  expect(run.stdout).toMatch(/429: The queue .* is full.* {2}0\/100.*kiosk's got through.*Nothing was lost/s);
  expect(readdirSync(cwd)).toEqual([]);
}, 120_000);
