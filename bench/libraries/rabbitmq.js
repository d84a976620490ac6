import { connect } from 'amqplib';
import { QUEUE } from './names.js';

/** A quorum queue. Each publish waits for its own confirm, and any number may be waiting. */
export async function open({ url }) {
  const channel = await (await connect(url, { noDelay: true })).createConfirmChannel();
  await channel.assertQueue(QUEUE, { durable: true, arguments: { 'x-queue-type': 'quorum' } });
  const publish = (order) =>
    new Promise((resolve, reject) =>
      channel.sendToQueue(QUEUE, Buffer.from(JSON.stringify(order)), { persistent: true }, (error) =>
        error ? reject(error) : resolve(),
      ),
    );
  return {
    publish,
    publishBatch: (orders) => Promise.all(orders.map(publish)),
    stored: async () => (await channel.checkQueue(QUEUE)).messageCount,
  };
}
