import { options } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { percentile } from '../harness/statistics.js';
import { withConnections } from '../load/connection.js';
import { closedLoop, paced } from '../load/loops.js';
import { startWeir } from '../servers/weir.js';

const BOUND = 1000;

/** Resolves to refusals a second. Each must be an overflow. */
async function refusals(queue, load) {
  const { rate } = await withConnections(queue.ports, 64, (callers) =>
    closedLoop(callers, load, async (connection, index) => {
      const problem = await connection.send(load.request(index), 429);
      if (!problem.includes('queue_overflow')) throw new Error(`Refused for another reason: ${problem}`);
      return 1;
    }),
  );
  return rate;
}

/** 64 connections flood one type, while another client publishes to another, one message at a time. */
export async function overload(scope) {
  const weir = await startWeir(scope);
  const full = await weir.subscribe({ maxQueueLength: BOUND }, { messageType: 'Full' });
  const roomy = await weir.subscribe({}, { messageType: 'Roomy' });
  const polite = await weir.subscribe({}, { messageType: 'Polite' });
  polite.senderKey = await weir.addClient('neighbour', { canSend: ['Polite'] });
  await full.fill(BOUND);

  const [toFull, toRoomy, toPolite] = [full, roomy, polite].map((queue) => queue.prebuilt());
  const floods = [
    { name: 'Weir, refusing', flood: (ms) => refusals(full, { ms, request: toFull }) },
    { name: 'Weir, accepting', flood: (ms) => roomy.publish({ ms, request: toRoomy }) },
  ];
  for (const { flood } of floods) await flood(options.warmUpMs);

  const rows = await interleave(scope, floods, async (_, { flood }) => {
    await weir.database.settle();
    const ms = 1.5 * options.sampleMs;
    const [rate, waits] = await Promise.all([
      flood(ms),
      polite.connected((connection) =>
        paced({ ms, pauseMs: 2 }, (index) => polite.send(connection, toPolite(index))),
      ),
    ]);
    return [
      { work: 'Answer a flood from 64 connections', unit: 'requests/s', value: rate },
      { work: "Another sender's p99 during the flood", unit: 'ms', value: percentile(waits, 0.99) },
    ];
  });
  await weir.verify();
  return rows;
}
