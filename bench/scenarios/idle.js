import { setTimeout as sleep } from 'node:timers/promises';
import { startEndpoint } from '../../test/support/webhook-endpoint.ts';
import { now, perSecond } from '../harness/clock.js';
import { options, sized } from '../harness/options.js';
import { withConnections } from '../load/connection.js';
import { freshDatabase, postgres } from '../servers/postgres.js';
import { startWeir } from '../servers/weir.js';

/** One long window, since the median of short ones would hide whatever runs every few seconds. */
const WINDOW_MS = 5 * options.sampleMs;
const STATEMENTS = `select sum(calls)::integer as calls from pg_stat_statements where query not like '%pg_stat_statements%'`;

const countingPostgres = () => postgres({ shared_preload_libraries: 'pg_stat_statements' });

async function queriesPerSecond(database) {
  await sleep(options.warmUpMs);
  const [[before], start] = [await database.query(STATEMENTS), now()];
  await sleep(WINDOW_MS);
  const [after] = await database.query(STATEMENTS);
  return perSecond(after.calls - before.calls, start);
}

/** Half of the subscriptions have a webhook, and half a receiver in a long poll. */
export async function idle(scope) {
  const database = await freshDatabase(scope, countingPostgres);
  await database.query('create extension pg_stat_statements');
  const { url } = await scope.start(startEndpoint);
  const weir = await startWeir(scope, { database });
  const half = sized(1000) / 2;
  await weir.subscribeToTypes(half, { webhook: { url } }, { client: 'hooked' });
  const queues = await weir.subscribeToTypes(half);

  const value = await withConnections(weir.ports, half, (connections) => {
    const poll = async (queue, index) => {
      for (;;) await queue.pull(connections[index], { waitMs: 30_000 });
    };
    return Promise.race([queriesPerSecond(database), ...queues.map(poll)]);
  });
  return [{ work: '1,000 idle subscriptions', unit: 'queries/s', contender: 'Weir', samples: [value] }];
}
