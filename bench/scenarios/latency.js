import { graphileWorker, weir } from '../contenders.js';
import { now } from '../harness/clock.js';
import { options } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { percentile } from '../harness/statistics.js';
import { HttpQueue } from '../load/http-queue.js';
import { sendStamped } from '../load/stamped.js';
import { startWeir } from '../servers/weir.js';

// The pause lets the receiver finish its acknowledgement and be waiting again.
const PLAN = { warmUp: options.warmUpMs / 5, count: Math.ceil(options.sampleMs / 10), pauseMs: 8 };
const TOTAL = PLAN.warmUp + PLAN.count;

const figures = (form, latencies) =>
  [50, 99].map((rank) => ({
    work: `${form}, p${rank}`,
    unit: 'ms',
    value: percentile(latencies.slice(PLAN.warmUp), rank / 100),
  }));

const sendOverHttp = (queue) =>
  queue.connected((connection) =>
    sendStamped(PLAN, (order) => queue.send(connection, queue.publishRequest(order))),
  );

/** From just before the publish call in one process to the start of the handler in another. */
async function toHandler(scope, contender) {
  const database = await contender.store(scope);
  const receiver = await contender.inProcess(scope, database, contender.settings);
  const [sender, queue] = await Promise.all([
    contender.inProcess(scope, database),
    contender.overHttp(scope, database),
  ]);
  async function measure(form, send) {
    await receiver.call('receive', TOTAL);
    await send();
    return figures(form, (await receiver.call('received')).latencies);
  }
  return [
    ...(await measure('Publish in process to a handler elsewhere', () =>
      sender.call('publishStamped', PLAN),
    )),
    ...(await measure('Publish over HTTP to a handler elsewhere', () => sendOverHttp(queue))),
  ];
}

/** From just before the request to one instance until a long poll on another has been answered and parsed. */
async function toLongPoll(scope) {
  const bus = await startWeir(scope, { instances: 2 });
  const queue = await bus.subscribe();
  const [sending, receiving] = bus.ports.map(
    (port) => new HttpQueue(Object.assign({}, queue, { ports: [port] })),
  );
  const latencies = [];
  const onArrival = (orders) => orders.forEach(({ seq, sentAt }) => (latencies[seq] = now() - sentAt));
  await Promise.all([
    receiving.drain(TOTAL, { connections: 1, waitMs: 5000, onArrival }),
    sendOverHttp(sending),
  ]);
  await bus.verify();
  return figures('Publish over HTTP to a long poll elsewhere', latencies);
}

export const latency = (scope) =>
  interleave(scope, [weir, graphileWorker, { name: 'Weir', measure: toLongPoll }], (turn, contender) =>
    (contender.measure ?? toHandler)(turn, contender),
  );
