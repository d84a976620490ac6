// One contender in a process of its own, so that none inherits another's compiled code or garbage.
import { once } from 'node:events';
import { limiters } from './limiters.js';

const { limiter, address, keyCount, callers, warmUpMs, sampleMs } = JSON.parse(process.argv[2]);
const { take, count, sync } = await limiters[limiter](address);
const keyOf = (index) => `user:${index}`;
const keys = Array.from({ length: keyCount }, (_, index) => keyOf(index));
/** In memory, reading the clock after each decision would cost as much as the decision. */
const stride = address ? 1 : 1000;
const filled = [];
let taken = 0;

function takeManySync() {
  for (let step = 0; step < stride; step++) take(keys[taken++ % keyCount]);
}

async function decideFor(ms) {
  const [start, takenBefore] = [performance.now(), taken];
  const caller = async () => {
    while (performance.now() - start < ms) {
      if (sync) takeManySync();
      else for (let step = 0; step < stride; step++) await take(keys[taken++ % keyCount]);
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return ((taken - takenBefore) * 1000) / (performance.now() - start);
}

function usedBytes() {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

const tasks = {
  async warmUp() {
    // Every key exists before the sample, as in a service that has run for a while.
    for (let first = 0; first < keyCount; first += 100)
      await Promise.all(keys.slice(first, first + 100).map(take));
    taken = keyCount;
    await decideFor(warmUpMs);
  },
  sample: () => decideFor(sampleMs),
  /** How many decisions were made for the first key, and how many the store has. */
  audit: async () => ({ made: Math.ceil(taken / keyCount), recorded: await count(keys[0]) }),
  /** The keys' own strings are counted too. Ten limiters are filled, beside which compiled code is a trifle. */
  async bytesPerKey() {
    const before = usedBytes();
    for (let made = 0; made < 10; made++) {
      filled.push(await limiters[limiter]());
      for (let index = 0; index < keyCount; index++) await filled[made].take(keyOf(index));
    }
    return (usedBytes() - before) / (filled.length * keyCount);
  },
};

process.on('disconnect', () => process.exit());
process.send({});
for (;;) {
  const [task] = await once(process, 'message');
  process.send({ result: await tasks[task]() });
}
