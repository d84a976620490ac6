import { setTimeout as sleep } from 'node:timers/promises';
import { Consumer } from 'sqs-consumer';
import { SqsSource } from '../../dist/src/sqs.js';
import { eventually, findProgram } from '../../test/support/processes.ts';
import { sqsClient, startSqs } from '../../test/support/sqs.ts';
import { options } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { Tally } from '../harness/tally.js';
import { startConsumer } from '../libraries/nest-consumer.js';
import { numberedOrders } from '../load/bodies.js';

const COUNT = options.quick ? 50 : 200;
const AT_ONCE = 10;
const WAIT_SECONDS = 20;
const HANDLER_MS = 5;
const missing = findProgram('moto_server') ? undefined : 'moto_server';

function sqsConsumer(sqs, queueUrl, handlers) {
  const consumer = Consumer.create({
    sqs,
    queueUrl,
    batchSize: AT_ONCE,
    waitTimeSeconds: WAIT_SECONDS,
    ...handlers,
  });
  consumer.on('error', (error) => error.code === 'AbortError' || console.error(error)).start();
  return () => consumer.stop({ abort: true });
}

/** To sqs-consumer, returning a message acknowledges it. */
const acknowledging = (handler) => (message) => handler(JSON.parse(message.Body)).then(() => message);

const contenders = [
  {
    name: 'Weir',
    consume: (client, queueUrl, handler) =>
      startConsumer(new SqsSource({ client, queueUrl, waitMs: 1000 * WAIT_SECONDS }), AT_ONCE, handler),
  },
  {
    name: 'sqs-consumer, handleMessage',
    peer: true,
    consume: (client, url, handler) => sqsConsumer(client, url, { handleMessage: acknowledging(handler) }),
  },
  {
    name: 'sqs-consumer, handleMessageBatch',
    peer: true,
    consume: (client, url, handler) =>
      sqsConsumer(client, url, {
        handleMessageBatch: (messages) => Promise.all(messages.map(acknowledging(handler))),
      }),
  },
].map((contender) => ({ ...contender, missing }));

/** Counts every call from the consumer's start until the queue is empty. */
async function callsPerMessage(scope, { consume }) {
  const server = await scope.shared(startSqs);
  const queue = await server.createQueue();
  await queue.send(numberedOrders(0, COUNT).map((order) => JSON.stringify(order)));

  let calls = 0;
  const { client } = await scope.start(() => {
    const opened = sqsClient(server.endpoint);
    return { client: opened, stop: () => opened.destroy() };
  });
  client.middlewareStack.add((next) => (call) => {
    calls++;
    return next(call);
  });
  const tally = new Tally(COUNT);
  const handler = (order) => sleep(HANDLER_MS).then(() => tally.mark(order));
  await scope.start(async () => ({ stop: await consume(client, queue.url, handler) }));
  await tally.complete;
  await eventually(() => queue.isEmpty());
  return { work: 'Consume from SQS, 10 at once', unit: 'calls a message', value: calls / COUNT };
}

export const sqs = (scope) => interleave(scope, contenders, callsPerMessage);
