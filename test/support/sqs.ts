import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  CreateQueueCommand,
  GetQueueAttributesCommand,
  ListQueuesCommand,
  SendMessageBatchCommand,
  SQSClient,
} from '@aws-sdk/client-sqs';
import { describeIf, eventually, findProgram, freePort, stopProcess } from './processes.ts';

const moto = findProgram('moto_server');

export const describeWithSqs = describeIf(moto, 'moto_server');

/** Nothing but the loopback server is ever asked for anything. */
export function sqsEnvironment(endpoint) {
  return {
    AWS_ENDPOINT_URL_SQS: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
}

export function sqsClient(endpoint, options) {
  Object.assign(process.env, sqsEnvironment(endpoint));
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  return new SQSClient({ endpoint, region: 'us-east-1', credentials, ...options });
}

/** A throwaway SQS server on loopback. */
export async function startSqs() {
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}`;
  const env = { ...process.env, ...sqsEnvironment(endpoint) };
  const pythonWithMoto = join(dirname(realpathSync(moto)), 'python3');
  const args = ['test/support/moto-server.py', '-H', '127.0.0.1', '-p', String(port)];
  const child = spawn(pythonWithMoto, args, { stdio: 'ignore', env });
  const client = sqsClient(endpoint, { maxAttempts: 1 });
  const stop = async () => {
    client.destroy();
    await stopProcess(child, 'SIGKILL');
  };
  await eventually(() => client.send(new ListQueuesCommand({})), 50_000).catch(async (error) => {
    await stop();
    throw error;
  });
  return { endpoint, stop, createQueue: (attributes) => createQueue(client, attributes) };
}

async function createQueue(client, Attributes = {}) {
  const QueueName = randomUUID() + (Attributes.FifoQueue ? '.fifo' : '');
  const { QueueUrl } = await client.send(new CreateQueueCommand({ QueueName, Attributes }));
  const attributes = async () =>
    (await client.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }))).Attributes;
  return {
    url: QueueUrl,
    arn: (await attributes()).QueueArn,
    /** Each message is a body, or an entry of `SendMessageBatch`. */
    async send(messages) {
      const entries = messages.map((message, index) => ({
        Id: String(index),
        ...(typeof message === 'string' ? { MessageBody: message } : message),
      }));
      while (entries.length > 0) {
        await client.send(new SendMessageBatchCommand({ QueueUrl, Entries: entries.splice(0, 10) }));
      }
    },
    async counts() {
      const { ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible } = await attributes();
      return {
        waiting: Number(ApproximateNumberOfMessages),
        inFlight: Number(ApproximateNumberOfMessagesNotVisible),
      };
    },
    async isEmpty() {
      const { waiting, inFlight } = await this.counts();
      return waiting + inFlight === 0;
    },
  };
}
