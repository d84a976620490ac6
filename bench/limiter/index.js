import { fork } from 'node:child_process';
import { stopProcess } from '../../test/support/processes.ts';
import { redisProgram, startRedis } from '../../test/support/redis-server.ts';
import { options } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { httpRequest, withConnections } from '../load/connection.js';
import { closedLoop } from '../load/loops.js';
import { portAtDistance, urlAtDistance } from '../servers/distance.js';
import { freshDatabase } from '../servers/postgres.js';
import { startWeir } from '../servers/weir.js';

const KEYS = 10_000;
const PEER = 'rate-limiter-flexible';
const missing = redisProgram ? undefined : 'redis-server';

const inMemory = [
  { name: 'Weir, tryAcquireSync', limiter: 'weirSync' },
  { name: 'Weir, tryAcquire', limiter: 'weirMemory' },
  { name: PEER, limiter: 'peerMemory', peer: true },
];

const sharedStores = {
  Redis: {
    async open(scope) {
      const { host, port } = await scope.start(startRedis);
      return { host, port };
    },
    contenders: [
      { name: 'Weir', limiter: 'weirRedis', missing },
      { name: PEER, limiter: 'peerRedis', peer: true, missing },
      { name: `${PEER}, auto-pipelining`, limiter: 'peerPipelined', peer: true, missing },
    ],
  },
  PostgreSQL: {
    open: async (scope) => ({ url: (await freshDatabase(scope)).url }),
    contenders: [
      { name: 'Weir', limiter: 'weirPostgres' },
      { name: PEER, limiter: 'peerPostgres', peer: true },
    ],
  },
};

/** A child that says when it is ready, and then answers each task by name. */
async function startChild(scope, file, settings) {
  const { child } = await scope.start(() => {
    const child = fork(new URL(file, import.meta.url), [JSON.stringify(settings)], {
      execArgv: ['--expose-gc'],
    });
    return { child, stop: () => stopProcess(child) };
  });
  const answer = () =>
    new Promise((resolve, reject) => {
      child
        .once('message', ({ result }) => resolve(result))
        .once('exit', () => reject(new Error(`${file} ended`)));
    });
  return { ready: await answer(), run: (task) => (child.send(task), answer()) };
}

const startCaller = (scope, settings) =>
  startChild(scope, 'caller-process.js', {
    warmUpMs: options.warmUpMs / 3,
    sampleMs: options.sampleMs / 2,
    ...settings,
  });

/** Decisions a second in each of `processes`, after a check that the store recorded every one. */
async function rates(scope, settings, processes = 1) {
  // V8 compiles a function after thousands of calls, which take seconds if each waits for a store.
  const warmUpMs = settings.address ? 2 * options.warmUpMs : options.warmUpMs / 3;
  const children = [];
  while (children.length < processes) children.push(await startCaller(scope, { ...settings, warmUpMs }));
  const all = (task) => Promise.all(children.map((child) => child.run(task)));
  await all('warmUp');
  const samples = await all('sample');
  const audits = await all('audit');
  const made = audits.reduce((sum, audit) => sum + audit.made, 0);
  if (audits[0].recorded !== made)
    throw new Error(`${made} decisions were made, and ${audits[0].recorded} recorded`);
  return samples;
}

function memory(scope) {
  return interleave(scope, inMemory, async (turn, { limiter }) => {
    const settings = { limiter, keyCount: KEYS, callers: 1 };
    const [value] = await rates(turn, settings);
    const bytes = await (await startCaller(turn, settings)).run('bytesPerKey');
    return [
      { work: 'Limiter in memory, 10,000 keys', unit: 'decisions/s', value },
      { work: 'Limiter in memory, size of a key', unit: 'bytes', value: bytes },
    ];
  });
}

async function shared(scope, title, { open, contenders }) {
  const rows = [];
  for (const callers of [64, 1]) {
    const work = `Limiter on ${title}, 10,000 keys, ${callers === 1 ? 'one caller' : `${callers} callers`}`;
    const measure = async (turn, { limiter }) => {
      const [value] = await rates(turn, { limiter, address: await open(turn), keyCount: KEYS, callers });
      return { work, unit: 'decisions/s', value };
    };
    rows.push(...(await interleave(scope, contenders, measure)));
  }
  const onHotKey = async (turn, { limiter }) => {
    const each = await rates(turn, { limiter, address: await open(turn), keyCount: 1, callers: 16 }, 4);
    const work = `Limiter on ${title}, one key, 4 processes of 16 callers`;
    return [
      { work, unit: 'decisions/s', value: each.reduce((sum, rate) => sum + rate) },
      { work: `${work}: the slowest process`, unit: 'decisions/s', value: Math.min(...each) },
    ];
  };
  return [...rows, ...(await interleave(scope, contenders, onHotKey))];
}

function distantKey(scope) {
  return interleave(scope, sharedStores.Redis.contenders, async (turn, { limiter }) => {
    const { host, port } = await sharedStores.Redis.open(turn);
    const address = { host, port: await portAtDistance(turn, port, 20) };
    const each = await rates(turn, { limiter, address, keyCount: 1, callers: 16 }, options.quick ? 4 : 16);
    const work = `Limiter on Redis 20 ms away, one key, ${each.length} processes of 16 callers`;
    return { work, unit: 'decisions/s', value: each.reduce((sum, rate) => sum + rate) };
  });
}

async function distantSenderLimit(scope) {
  const contenders = [
    { name: 'Weir, a sender limit that is never reached', sender: { rateLimit: { limit: 1_000_000_000 } } },
    { name: 'Weir, no sender limit' },
  ];
  const at =
    (roundTripMs) =>
    async (turn, { sender }) => {
      const near = await freshDatabase(turn);
      const database = { ...near, url: await urlAtDistance(turn, near.url, roundTripMs) };
      const weir = await startWeir(turn, { instances: 3, sender, database });
      const queue = await weir.subscribe();
      await queue.publish({ connections: 64, ms: options.warmUpMs });
      const value = await queue.publish({ connections: 64, ms: options.sampleMs });
      await weir.verify();
      return {
        work: `Publish to 3 instances, 64 connections, database ${roundTripMs} ms away`,
        unit: 'messages/s',
        value,
      };
    };
  return [...(await interleave(scope, contenders, at(5))), ...(await interleave(scope, contenders, at(10)))];
}

function route(scope) {
  const contenders = [
    { name: 'Weir, @RateLimit()', setUp: 'weir' },
    { name: '@nestjs/throttler, ThrottlerGuard', setUp: 'throttler', peer: true },
    { name: '@joint-ops/hitlimit, HitLimitGuard', setUp: 'hitlimit', peer: true },
    { name: 'No limit', setUp: 'bare', peer: true },
  ];
  const request = httpRequest({ method: 'GET', path: '/', key: 'none' });
  return interleave(scope, contenders, async (turn, { setUp }) => {
    const { ready: port } = await startChild(turn, 'route-process.js', setUp);
    return withConnections([port], 64, async (connections) => {
      const load = (ms) =>
        closedLoop(connections, { ms }, (connection) => connection.send(request, 200).then(() => 1));
      await load(options.warmUpMs);
      const { rate } = await load(options.sampleMs);
      return { work: 'A limited route on Fastify, one key, 64 connections', unit: 'requests/s', value: rate };
    });
  });
}

/** The limiter's scenarios, each a function from a scope to rows `{work, unit, contender, samples}`. */
export const limiterScenarios = {
  'limiter-memory': memory,
  'limiter-redis': (scope) => shared(scope, 'Redis', sharedStores.Redis),
  'limiter-postgres': (scope) => shared(scope, 'PostgreSQL', sharedStores.PostgreSQL),
  'limiter-route': route,
  'limiter-distance': distantKey,
  'sender-limit-distance': distantSenderLimit,
};

export async function limiter(scope) {
  const rows = [];
  for (const scenario of Object.values(limiterScenarios)) rows.push(...(await scenario(scope)));
  return rows;
}
