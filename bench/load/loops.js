import { setTimeout as sleep } from 'node:timers/promises';
import { now, perSecond, timed } from '../harness/clock.js';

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

/** Takes one step at a time with a pause before each, for `ms` or until `steps` are taken. Returns how long each took. */
export async function paced({ ms = Infinity, steps = Infinity, pauseMs }, step) {
  const durations = [];
  for (const start = now(); durations.length < steps && now() - start < ms;) {
    if (pauseMs) await sleep(pauseMs);
    durations.push(await timed(() => step(durations.length)));
  }
  return durations;
}

/** The callers take `step(caller, item)` for the items of one iterator, each item once. */
export function share(iterator, callers, step) {
  return Promise.all(
    callers.map(async (caller) => {
      for (const item of iterator) await step(caller, item);
    }),
  );
}
