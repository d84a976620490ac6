import { bullOnRedis, weir } from '../contenders.js';
import { options } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { checkStored } from '../harness/tally.js';
import { startLibrary } from '../servers/library-process.js';
import { startWeir } from '../servers/weir.js';

const unit = 'messages/s';
/** Merged calls make few requests, so the compiler takes longer to reach the code that runs once for each. */
const WARM_UP_MS = 3 * options.warmUpMs;
const THROUGH_CLIENT = [64, 512].map((count) => ({ work: `WeirClient.publish, ${count} callers`, count }));
const IN_PROCESS = [{ work: 'MessageIntakeService.publish, 64 callers', count: 64 }];

async function throughClient(scope) {
  const bus = await startWeir(scope);
  const queue = await bus.subscribe();
  const { call } = await startLibrary(scope, 'weir-client', { url: bus.url, key: bus.senderKey });
  return { call, stored: () => queue.stored() };
}

const inProcess = (contender) => async (scope) => {
  const { call } = await contender.inProcess(scope, await contender.store(scope));
  return { call, stored: () => call('stored') };
};

const contenders = [
  { name: 'Weir', open: throughClient, workloads: THROUGH_CLIENT },
  { name: 'Weir', open: inProcess(weir), workloads: IN_PROCESS },
  { ...bullOnRedis, open: inProcess(bullOnRedis), workloads: [...THROUGH_CLIENT, ...IN_PROCESS] },
];

/** Each caller publishes one message, waits for the answer and publishes the next. BullMQ's callers use `add`. */
export function callers(scope) {
  return interleave(scope, contenders, async (turn, { open, workloads }) => {
    const { call, stored } = await open(turn);
    let { count: accepted } = await call('publishSingly', { callers: 64, ms: WARM_UP_MS });
    const figures = [];
    for (const { work, count } of workloads) {
      const sample = await call('publishSingly', { callers: count, ms: options.sampleMs });
      accepted += sample.count;
      figures.push({ work, unit, value: sample.rate });
    }
    checkStored(accepted, await stored());
    return figures;
  });
}
