import { bullOnRedis, postgresPeers, rabbit, weir } from '../contenders.js';
import { options } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { checkStored } from '../harness/tally.js';

const unit = 'messages/s';
const onPostgres = [weir, ...postgresPeers];

/** RabbitMQ is a server itself, so nothing is put in front of it. */
const rabbitOverAmqp = { ...rabbit, name: 'RabbitMQ over AMQP', publisher: amqpPublisher };

const MANY = {
  work: 'Publish over HTTP, 64 connections',
  load: { connections: 64 },
  contenders: [...onPostgres, bullOnRedis],
};
const ONE = {
  work: 'Publish over HTTP, one connection',
  load: { connections: 1, ms: options.sampleMs / 2 },
  contenders: onPostgres,
};
const BATCHES = {
  work: 'Publish over HTTP, batches of 100',
  load: { connections: 8, batch: 100 },
  contenders: [...onPostgres, rabbitOverAmqp],
};

async function amqpPublisher(scope, store) {
  const { call } = await rabbit.inProcess(scope, store);
  let confirmed = 0;
  return {
    async publish(load) {
      const { count, rate } = await call('publishBatches', load);
      confirmed += count;
      return rate;
    },
    verify: async () => checkStored(confirmed, await call('stored')),
  };
}

/** One turn of a contender: each of its workloads in order, on one process and one store. */
async function measure(scope, contender, workloads) {
  const publisher = await (contender.publisher ?? contender.overHttp)(scope, await contender.store(scope));
  const figures = [];
  for (const { work, load } of workloads) {
    // One connection alone would not make enough calls to warm the compiler.
    const connections = Math.max(8, load.connections);
    await publisher.publish({ ...load, connections, ms: options.warmUpMs / (figures.length > 0 ? 4 : 1) });
    figures.push({ work, unit, value: await publisher.publish({ ms: options.sampleMs, ...load }) });
  }
  await publisher.verify();
  return figures;
}

function comparison(...workloads) {
  const workloadsOf = (contender) => workloads.filter(({ contenders }) => contenders.includes(contender));
  const everyone = [...new Set(workloads.flatMap(({ contenders }) => contenders))].map((contender) => ({
    ...contender,
    workloads: workloadsOf(contender),
    works: workloadsOf(contender).map(({ work }) => work),
  }));
  return (scope) =>
    interleave(scope, everyone, (turn, contender) => measure(turn, contender, contender.workloads));
}

export const publishing = comparison(MANY, ONE, BATCHES);
export const publish = comparison(MANY);
export const single = comparison(ONE);
export const batch = comparison(BATCHES);
