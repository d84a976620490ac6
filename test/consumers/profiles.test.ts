import { execFile, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { ADMIN_KEY, times } from '../support/api.ts';
import { useBuses } from '../support/bus.ts';
import { createDatabase, describeWithPostgres } from '../support/postgres.ts';
import { describeIf, eventually, stopProcess } from '../support/processes.ts';
import { redisProgram, startRedis } from '../support/redis-server.ts';
import { describeWithSqs, sqsEnvironment, startSqs } from '../support/sqs.ts';

/** Runs the built example in three processes until `count` orders are done, and returns what they printed. */
async function runExample(env, count, workMs) {
  const events = [];
  let output = '';
  const children = times(3, (instance) => {
    const child = spawn(process.execPath, ['dist/examples/consume.js'], { env });
    child.stderr.on('data', (text) => (output += text));
    createInterface(child.stdout).on('line', (line) => {
      const [, at, kind, order, attempt] =
        /^(\S+) (start|done) order (\d+)(?:, attempt (\d+))?$/.exec(line) ?? [];
      if (kind)
        events.push({ at: Date.parse(at), kind, order: Number(order), attempt: Number(attempt), instance });
      else if (line.startsWith('Consuming')) child.ready = true;
      else output += line;
    });
    return child;
  });
  try {
    await eventually(() => output || children.every(({ ready }) => ready), 40_000);
    expect(output).toBe('');
    await promisify(execFile)(process.execPath, ['dist/examples/send.js', String(count), String(workMs)], {
      env,
    });
    await eventually(() => events.filter(({ kind }) => kind === 'done').length >= count, 30_000);
  } finally {
    await Promise.all(children.map((child) => stopProcess(child)));
  }
  expect(output).toBe('');
  const starts = events.filter(({ kind }) => kind === 'start');
  expect(starts.map(({ order }) => order).sort((a, b) => a - b)).toEqual(times(count, (index) => index + 1));
  expect(starts.map(({ attempt }) => attempt)).toEqual(Array(count).fill(1));
  // Within one millisecond, a handler ends before its slot is taken again.
  return events.toSorted((a, b) => a.at - b.at || a.kind.localeCompare(b.kind));
}

function mostAtOnce(events) {
  let running = 0;
  return Math.max(...events.map(({ kind }) => (running += kind === 'start' ? 1 : -1)));
}

/** `openQueue` resolves to the settings that point the example at an empty queue, and a check that it is empty again. */
function profiles(bus, openQueue) {
  let redis;
  beforeAll(async () => {
    redis = await startRedis();
  });
  afterAll(() => redis.stop());

  async function run(PROFILE, count, workMs) {
    const { env, isEmpty } = await openQueue();
    const stores = { REDIS_URL: `redis://${redis.host}:${redis.port}`, DATABASE_URL: bus.databaseUrl };
    const events = await runExample({ PROFILE, ...stores, ...env }, count, workMs);
    expect(await isEmpty()).toBe(true);
    return events;
  }

  test('local control: 3 at once in each instance', async () => {
    const events = await run('local-control', 15, 1000);
    const mostIn = (instance) => mostAtOnce(events.filter((event) => event.instance === instance));
    expect(times(3, mostIn)).toEqual([3, 3, 3]);
  });

  test('distributed semaphore: 10 at once in all', async () => {
    expect(mostAtOnce(await run('distributed-semaphore', 20, 1500))).toBe(10);
  });

  test.each(['token-bucket-redis', 'token-bucket-postgres'])(
    '%s: 10 at once, then one every 500 ms',
    async (profile) => {
      const starts = (await run(profile, 15, 0)).filter(({ kind }) => kind === 'start');
      const offsets = starts.map(({ at }) => at - starts[0].at);
      // A start can be printed late, the first one too, but never early.
      for (let extra = 1; extra <= 5; extra++) expect(offsets[9 + extra]).toBeGreaterThan(extra * 500 - 300);
      // Without the burst the tenth would start after 4,500 ms, and the last after 7,000.
      expect(offsets[9]).toBeLessThan(3500);
      expect(offsets[14]).toBeLessThan(6000);
    },
  );
}

describeIf(redisProgram, 'redis-server')('the example in three processes', () => {
  describeWithPostgres('against Weir', () => {
    const [bus] = useBuses(1);
    profiles(bus, async () => {
      const queue = await bus.subscribe({}, { client: 'example', type: 'OrderCreated' });
      return {
        env: { WEIR_URL: bus.url, WEIR_ADMIN_KEY: ADMIN_KEY },
        isEmpty: async () => (await queue.status()).queueLength === 0,
      };
    });
  });

  describeWithPostgres('against SQS', () => {
    describeWithSqs('on moto', () => {
      const database = {};
      let sqs;
      beforeAll(async () => {
        const [{ url, drop }, server] = await Promise.all([createDatabase(), startSqs()]);
        Object.assign(database, { databaseUrl: url, drop });
        sqs = server;
      });
      afterAll(() => Promise.all([sqs.stop(), database.drop()]));
      profiles(database, async () => {
        const queue = await sqs.createQueue();
        return {
          env: { ...sqsEnvironment(sqs.endpoint), SQS_QUEUE_URL: queue.url },
          isEmpty: () => queue.isEmpty(),
        };
      });
    });
  });
});
