import { options } from '../harness/options.js';
import { interleave, repeat } from '../harness/rounds.js';
import { percentile } from '../harness/statistics.js';
import { checkStored } from '../harness/tally.js';
import { CALLERS, TYPES } from '../libraries/in-transactions.js';
import { numberedOrder } from '../load/bodies.js';
import { paced } from '../load/loops.js';
import { startLibrary } from '../servers/library-process.js';
import { freshDatabase, postgres } from '../servers/postgres.js';
import { STANDBY_MS, withStandby } from '../servers/standby.js';
import { startWeir } from '../servers/weir.js';

const HTTP_PAUSE_MS = 50;
const LATENCY = { warmUp: 10, count: Math.ceil(options.sampleMs / 30), pauseMs: 8 };

const CONTENDERS = [
  { name: 'Weir', library: 'weir-transactions' },
  { name: 'Weir, beside HTTP senders of both types', library: 'weir-transactions', besideHttp: true },
  { name: 'pg-boss', library: 'pg-boss-transactions', peer: true },
];

async function subscribeToBoth(scope, database) {
  const bus = await startWeir(scope, { database });
  return Promise.all(TYPES.map((messageType) => bus.subscribe({}, { messageType })));
}

/** A publish over HTTP that is refused fails the scenario. */
async function commitsASecond(scope, { library, peer, besideHttp }, startServer) {
  const database = await freshDatabase(scope, startServer);
  const queues = peer ? [] : await subscribeToBoth(scope, database);
  const { call } = await startLibrary(scope, library, { url: database.url });
  const warmUp = await call('publishSingly', { callers: CALLERS, ms: options.warmUpMs });
  const ms = options.sampleMs;
  const sendOverHttp = (queue) =>
    queue.connected((connection) =>
      paced({ ms, pauseMs: HTTP_PAUSE_MS }, (n) =>
        queue.send(connection, queue.publishRequest(numberedOrder(n))),
      ),
    );
  const [{ count, rate }] = await Promise.all([
    call('publishSingly', { callers: CALLERS, ms }),
    ...(besideHttp ? queues.map(sendOverHttp) : []),
  ]);
  checkStored(warmUp.count + count + (queues[0]?.accepted ?? 0), await call('stored'));
  return rate;
}

async function commitToHandler(scope) {
  const database = await freshDatabase(scope);
  await subscribeToBoth(scope, database);
  const { call } = await startLibrary(scope, 'weir-transactions', { url: database.url });
  await call('receive', LATENCY.warmUp + LATENCY.count);
  await call('publishStamped', LATENCY);
  const latencies = (await call('received')).latencies.slice(LATENCY.warmUp);
  return [50, 99].map((rank) => ({
    work: `Commit to a waiting handler, p${rank}`,
    unit: 'ms',
    value: percentile(latencies, rank / 100),
  }));
}

/** Each of 50 callers begins, publishes two types in random order, works for 20 ms and commits. */
export async function transactions(scope) {
  const compare = (work, startServer) =>
    interleave(scope, CONTENDERS, async (turn, contender) => ({
      work,
      unit: 'commits/s',
      value: await commitsASecond(turn, contender, startServer),
    }));
  const rows = [
    ...(await compare('Transactions of 50 callers', postgres)),
    ...(await repeat(scope, commitToHandler)),
  ];
  const replicated = await withStandby(scope);
  const work = `Transactions of 50 callers, with a standby ${STANDBY_MS} ms away`;
  return [...rows, ...(await compare(work, () => replicated))];
}
