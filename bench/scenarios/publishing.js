import { bullOnRedis, postgresPeers, rabbit, weir } from '../contenders.js';
import { options } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';

async function overHttp(scope, contender, load) {
  const queue = await contender.overHttp(scope, await contender.store(scope));
  // One connection alone would not make enough calls to warm the compiler.
  await queue.publish({ ...load, connections: Math.max(8, load.connections), ms: options.warmUpMs });
  const rate = await queue.publish({ ...load, ms: options.sampleMs });
  await queue.verify();
  return rate;
}

/** RabbitMQ is a server itself, so it is also measured with no HTTP in front. */
async function overAmqp(scope, contender, load) {
  const { call } = await contender.inProcess(scope, await contender.store(scope));
  const warmUp = await call('publishBatches', { ...load, ms: options.warmUpMs });
  const { count, rate } = await call('publishBatches', { ...load, ms: options.sampleMs });
  const [confirmed, stored] = [warmUp.count + count, await call('stored')];
  if (stored !== confirmed) throw new Error(`RabbitMQ confirmed ${confirmed} messages and holds ${stored}`);
  return rate;
}

const comparison = (work, contenders, load) => (scope) =>
  interleave(scope, contenders, async (turn, contender) => ({
    work,
    unit: 'messages/s',
    value: await (contender.measure ?? overHttp)(turn, contender, load),
  }));

export const publish = comparison(
  'Publish over HTTP, 64 connections',
  [weir, ...postgresPeers, bullOnRedis],
  {
    connections: 64,
  },
);

export const single = comparison('Publish over HTTP, one connection', [weir, ...postgresPeers], {
  connections: 1,
});

export const batch = comparison(
  'Publish over HTTP, batches of 100',
  [weir, ...postgresPeers, { ...rabbit, name: 'RabbitMQ over AMQP', measure: overAmqp }],
  { connections: 8, batch: 100 },
);
