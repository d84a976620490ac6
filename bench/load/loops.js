import { setTimeout as sleep } from 'node:timers/promises';
import { now, perSecond } from '../harness/clock.js';

/**
 * Each caller takes `step(caller, index)` again as soon as its last one ends, for `ms` or until `steps` are taken.
 * A step resolves to how many messages it moved. The clock stops when the last one has ended.
 */
export async function closedLoop(callers, { ms = Infinity, steps = Infinity }, step) {
  const start = now();
  let [index, count] = [0, 0];
  await Promise.all(
    callers.map(async (caller) => {
      while (index < steps && now() - start < ms) {
        const moved = await step(caller, index++);
        count += moved;
      }
    }),
  );
  return { count, rate: perSecond(count, start) };
}

/** Takes `step(index)` `count` times, with a pause before each, and returns how long each took. */
export async function paced({ count, pauseMs }, step) {
  const durations = [];
  for (let index = 0; index < count; index++) {
    if (pauseMs) await sleep(pauseMs);
    const start = now();
    await step(index);
    durations.push(now() - start);
  }
  return durations;
}
