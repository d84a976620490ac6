import { sized } from '../harness/options.js';
import { percentile } from '../harness/statistics.js';
import { numberedOrder } from '../load/bodies.js';
import { paced } from '../load/loops.js';
import { freshDatabase, postgres } from '../servers/postgres.js';
import { startWeir } from '../servers/weir.js';

const MINUTES = 10;
const BACKLOG = 100_000;

const UPKEEP = `
  select (pg_control_checkpoint()).checkpoint_lsn as checkpoint, sum(pg_total_relation_size(relid))::float8 / 1e6 as megabytes,
    sum(autovacuum_count) filter (where relname = 'message')::integer as vacuums
  from pg_stat_user_tables where schemaname = 'weir'`;

/** The log has PostgreSQL's own size, so that checkpoints come as often as they would for a user. */
const withDefaultLog = () => postgres({ max_wal_size: '1GB' });

/** Eight loops publish, pull and acknowledge as fast as they can, beside a quiet sender. Each minute is one sample. */
export async function tenMinutes(scope) {
  const database = await freshDatabase(scope, withDefaultLog);
  const weir = await startWeir(scope, { database });
  const [busy, quiet] = [await weir.subscribe(), await weir.subscribe({}, { messageType: 'Quiet' })];
  await busy.preload(sized(BACKLOG));
  const ms = sized(60_000);
  const sendQuietly = (connection) =>
    paced({ ms, pauseMs: 20 }, (n) => quiet.send(connection, quiet.publishRequest(numberedOrder(n))));

  const [before] = await database.query(UPKEEP);
  const minutes = [];
  while (minutes.length < MINUTES) {
    const [rate, durations] = await Promise.all([busy.churn(ms), quiet.connected(sendQuietly)]);
    const [upkeep] = await database.query(UPKEEP);
    minutes.push({ rate, p99: percentile(durations, 0.99), ...upkeep });
  }
  await weir.verify();

  const rates = minutes.map(({ rate }) => rate);
  const checkpoints = new Set([before, ...minutes].map(({ checkpoint }) => checkpoint));
  return [
    ['Publish, pull and ack by 100s, each minute', 'messages/s', rates],
    ['The same in the first minute', 'messages/s', rates.slice(0, 1)],
    ['The same in the tenth', 'messages/s', rates.slice(-1)],
    ["The quiet sender's p99, each minute", 'ms', minutes.map(({ p99 }) => p99)],
    ['Tables and indexes, after each minute', 'MB', minutes.map(({ megabytes }) => megabytes)],
    ['Minutes in which a checkpoint ended', 'of 10', [checkpoints.size - 1]],
    ['Vacuums of the messages', 'in all', [minutes.at(-1).vacuums - before.vacuums]],
  ].map(([work, unit, samples]) => ({ work, unit, contender: 'Weir', samples }));
}
