import { now } from '../harness/clock.js';
import { numberedOrder } from './bodies.js';
import { paced } from './loops.js';

/** Sends `warmUp` orders back to back, then `count` with a pause before each. Each says when its `send` began. */
export async function sendStamped({ warmUp, count, pauseMs }, send) {
  const sendOne = (seq) => send({ ...numberedOrder(seq), sentAt: now() });
  await paced({ steps: warmUp }, sendOne);
  await paced({ steps: count, pauseMs }, (index) => sendOne(warmUp + index));
}
