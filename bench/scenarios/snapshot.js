import pg from 'pg';
import { options, sized } from '../harness/options.js';
import { interleave } from '../harness/rounds.js';
import { startWeir } from '../servers/weir.js';

const HELD_MS = 60_000;

/** What a backup or a long report does: no row deleted from now on can be vacuumed away. */
function holdSnapshot(scope, url) {
  return scope.start(async () => {
    const client = new pg.Client({ connectionString: url });
    await client.connect();
    await client.query('begin isolation level repeatable read; select count(*) from weir.message');
    return { stop: () => client.end() };
  });
}

export async function snapshot(scope) {
  const weir = await startWeir(scope);
  const queue = await weir.subscribe();
  const sample = (name) =>
    interleave(scope, [{ name }], async () => ({
      work: 'Publish, pull and ack by 100s',
      unit: 'messages/s',
      value: await queue.churn(options.sampleMs),
    }));

  await queue.churn(2 * options.warmUpMs);
  const quiet = await sample('Weir, no snapshot');
  await holdSnapshot(scope, weir.database.url);
  await queue.churn(sized(HELD_MS));
  const held = await sample('Weir, a minute into a snapshot');
  await weir.verify();
  return [...held, ...quiet];
}
