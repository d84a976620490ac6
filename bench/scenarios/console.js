import { ADMIN_KEY } from '../../test/support/api.ts';
import { options, sized } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { median } from '../harness/statistics.js';
import { httpRequest } from '../load/connection.js';
import { paced } from '../load/loops.js';
import { startWeir } from '../servers/weir.js';

/** As often as the console's first page asks. */
const POLL_MS = 2000;

/** Statistics cannot be turned off, so they are on in both turns. */
export async function openConsole(scope) {
  const weir = await startWeir(scope);
  const [queue] = await weir.subscribeToTypes(sized(1000));
  await queue.preload(sized(1_000_000));
  await weir.database.settle();
  const overview = httpRequest({ method: 'GET', path: '/v1/statistics/subscriptions', key: ADMIN_KEY });
  const poll = (pacing) =>
    queue.connected((connection) => paced(pacing, () => connection.send(overview, 200)));

  const request = queue.prebuilt();
  await queue.publish({ ms: options.warmUpMs, request });
  const answerMs = median(await poll({ ms: options.sampleMs / 2 }));
  const steps = Math.max(1, Math.round((2 * options.sampleMs) / POLL_MS));
  const ms = steps * POLL_MS + 200;
  const turns = [{ name: 'Weir, console open', open: true }, { name: 'Weir, console closed' }];
  const rows = await interleave(scope, turns, async (_, { open }) => {
    await weir.database.settle();
    const [value] = await Promise.all([
      queue.publish({ ms, request }),
      open && poll({ steps, pauseMs: POLL_MS }),
    ]);
    return { work: 'Publish beside 1,000 subscriptions, onto 1,000,000', unit: 'messages/s', value };
  });
  await weir.verify();
  return [
    ...rows,
    { work: "The console's overview of them", unit: 'ms', contender: 'Weir', samples: [answerMs] },
  ];
}
