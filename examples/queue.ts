import { readFileSync } from 'node:fs';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { WeirClient } from 'weir-bus/client';
import type { MessageSource } from 'weir-bus/nest';
import { SqsSource } from 'weir-bus/sqs';

export interface Order {
  number: number;
  /** How long the handler pretends to work. */
  workMs: number;
}

export interface OrderQueue {
  source: MessageSource;
  send(order: Order): Promise<unknown>;
}

export async function openQueue(): Promise<OrderQueue> {
  const { SQS_QUEUE_URL } = process.env;
  return SQS_QUEUE_URL ? sqsQueue(SQS_QUEUE_URL) : weirQueue();
}

async function weirQueue(): Promise<OrderQueue> {
  const weir = new WeirClient<{ OrderCreated: Order }>({
    url: process.env.WEIR_URL ?? 'http://127.0.0.1:3000',
    // The admin key keeps the example short. A real receiver gets a key of its own.
    key: process.env.WEIR_ADMIN_KEY ?? readFileSync('data/admin-key', 'utf8').trim(),
  });
  await weir.putSubscription({ client: 'example', messageType: 'OrderCreated' });
  return {
    source: weir.source('example', 'OrderCreated'),
    send: (order) => weir.publish('OrderCreated', order),
  };
}

function sqsQueue(queueUrl: string): OrderQueue {
  const client = new SQSClient();
  return {
    source: new SqsSource({ client, queueUrl }),
    send: (order) =>
      client.send(new SendMessageCommand({ QueueUrl: queueUrl, MessageBody: JSON.stringify(order) })),
  };
}
