import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { eventually } from '../../test/support/processes.ts';
import { options, sized } from '../harness/options.js';
import { repeat } from '../harness/rounds.js';
import { SENDER } from '../libraries/names.js';
import { numberedOrder } from '../load/bodies.js';
import { withConnections } from '../load/connection.js';
import { closedLoop } from '../load/loops.js';
import { temporaryFolder } from '../servers/temporary-folder.js';
import { startWeir } from '../servers/weir.js';

const KIB = 1024;
const SAMPLE_MS = options.sampleMs / 2;

/** Warms up, takes the samples on one server, and checks what is stored. `publish(ms)` resolves to a rate. */
async function sample(scope, weir, work, publish) {
  await publish(options.warmUpMs);
  const rows = await repeat(scope, async () => ({
    work,
    unit: 'messages/s',
    value: await publish(SAMPLE_MS),
  }));
  await weir.verify();
  return rows;
}

async function sampleQueue(scope, weir, work, load = {}) {
  const queue = await weir.subscribe();
  const request = load.requestsFor?.(queue) ?? queue.prebuilt(load);
  return sample(scope, weir, work, (ms) => queue.publish({ request, ms }));
}

/** Gives each variant a server of its own. */
async function each(scope, variants, measure) {
  const rows = [];
  for (const variant of variants)
    rows.push(...(await scope.within(async (turn) => measure(turn, await startWeir(turn), variant))));
  return rows;
}

function peakMemory(work, pid) {
  const [row, status] = [{ work, contender: 'Weir' }, `/proc/${pid}/status`];
  if (!existsSync(status)) return { ...row, missing: 'Linux' };
  const [, kibibytes] = /VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'));
  return { ...row, unit: 'MB', samples: [(kibibytes * KIB) / 1e6] };
}

export const bodies = (scope) =>
  each(
    scope,
    Object.entries({ '100 B': 100, '16 KiB': 16 * KIB, '1 MiB': KIB * KIB }),
    async (turn, weir, [size, bytes]) => [
      ...(await sampleQueue(turn, weir, `Publish bodies of ${size}`, { bytes })),
      peakMemory(`The server's peak memory with bodies of ${size}`, weir.pid),
    ],
  );

export const fanOut = (scope) =>
  each(scope, [1, 10, 100], async (turn, weir, subscribers) => {
    for (let index = 1; index < subscribers; index++)
      await weir.subscribe({}, { client: `receiver${index}` });
    return sampleQueue(turn, weir, `Publish with a fan-out of ${subscribers}`);
  });

export async function types(scope) {
  const weir = await startWeir(scope);
  const queues = await weir.subscribeToTypes(sized(1000));
  const requests = queues.map((queue, index) => queue.publishRequest(numberedOrder(index)));
  const send = (connection, index) =>
    queues[index % queues.length].send(connection, requests[index % queues.length]);
  return sample(scope, weir, 'Publish to 1,000 types at once', async (ms) => {
    const { rate } = await withConnections(weir.ports, 64, (callers) => closedLoop(callers, { ms }, send));
    return rate;
  });
}

export const idempotency = async (scope) =>
  sampleQueue(scope, await startWeir(scope), 'Publish with idempotency keys', {
    requestsFor: (queue) => (index) =>
      queue.publishRequest(numberedOrder(index), { headers: { 'idempotency-key': randomUUID() } }),
  });

export const delays = async (scope) =>
  sampleQueue(scope, await startWeir(scope), 'Publish with a delay', { query: '?delayMs=600000' });

export const instances = async (scope) =>
  sampleQueue(scope, await startWeir(scope, { instances: 2 }), 'Publish through 2 instances');

export async function senderLimit(scope) {
  const weir = await startWeir(scope, { sender: { rateLimit: { limit: 1_000_000 } } });
  const rows = await sampleQueue(scope, weir, 'Publish with a sender limit on');

  // A limit that is never reached looks the same as one that is never checked.
  await weir.admin.patchClient(SENDER, { rateLimit: { limit: 1 } });
  const queue = await weir.subscribe();
  const request = queue.publishRequest(numberedOrder(0));
  await queue.connected((connection) => eventually(() => connection.send(request, 429), 3000));
  return rows;
}

export async function embedded(scope) {
  const weir = await startWeir(scope, { dataDir: await temporaryFolder(scope) });
  const drained = await weir.subscribe({}, { messageType: 'Drained' });
  const draining = await repeat(scope, async () => {
    await drained.fill(sized(20_000));
    return {
      work: 'Drain the embedded database',
      unit: 'messages/s',
      value: await drained.drain(sized(20_000)),
    };
  });
  return [...(await sampleQueue(scope, weir, 'Publish to the embedded database')), ...draining];
}
