import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { busAt, queueOn, times } from '../support/api.ts';
import { counterMismatches } from '../support/counters.ts';
import { eventually, sleep } from '../support/processes.ts';
import { chanceFor } from './chance.js';
import { APP, LEASE_MS, QUEUES, RISKY_TYPE, SENDERS } from './plan.ts';
import { pullWorker, startWebhookReceiver } from './receivers.ts';
import { now } from './record.js';
import { keepSending } from './sender.ts';
import { keepTransacting } from './transactions.ts';

const WORKERS = 3;
const PATIENCE_MS = 60_000;
const count = (table) => `(select count(*) from weir.${table} where subscription = s.id)`;
const COUNTERS_AND_ROWS = `
  select client, json_build_object(
    'entered', entered, 'removed', removed, 'acknowledged', acknowledged, 'inFlight', in_flight, 'dead', dead,
    'messageRows', ${count('message')}, 'leaseRows', ${count('lease')}, 'dueRows', ${count('due')},
    'deadRows', ${count('dead_letter')}) as figures
  from weir.subscription s, weir.read_intake(s.id), weir.read_delivery(s.id)`;
const RESERVATIONS = `
  select client as place, reserved as count from weir.subscription s, weir.read_intake(s.id) where reserved <> 0
  union all
  select 'a group of ' || client, reserved from weir.group_intake join weir.subscription on id = subscription
  where reserved <> 0
  union all select 'outbox', count(*) from weir.outbox having count(*) > 0
  union all select 'tickets', count(*) from weir.ticket having count(*) > 0
  union all select 'keys', count(held_by) from weir.idempotency having count(held_by) > 0`;

/**
 * Keeps senders and receivers busy on a cluster for as long as `disturb` runs, lets the queues drain, and returns
 * the history. It gives up on queues that stand still for a minute, or are not empty after `drainMs`.
 * `overrides` replace settings of the plan, by client.
 */
export async function recordHistory({ seed, createCluster, disturb, drainMs = Infinity, overrides = {} }) {
  const history = {
    requests: [],
    messages: [],
    acceptedMessages: 0,
    endings: [],
    holds: [],
    faults: [],
    timeline: [],
    freezes: [],
    clockSteps: [],
    poisonWanted: 1,
    surprises: [],
    mismatches: [],
    peaks: Object.fromEntries(QUEUES.map(({ client }) => [client, { queueLength: 0, inFlight: 0 }])),
  };
  const chanceOf = (actor) => chanceFor(seed, actor);
  const cleanUps = [];
  const defer = (cleanUp) => cleanUps.unshift(cleanUp);
  try {
    const cluster = await createCluster(history, defer);
    const { instances } = cluster;
    for (const instance of instances) defer(() => instance.stop('SIGKILL').then(() => instance.front.stop()));
    await Promise.all(instances.map((instance) => instance.start()));
    const origins = instances.map(({ origin }) => origin);
    const { workers, cure } = await startReceivers({ seed, origins, overrides, history, chanceOf, defer });

    const sending = new AbortController();
    const operating = new AbortController();
    defer(() => [sending, operating].forEach((controller) => controller.abort()));
    defer(noteOwnFreezes(history));
    const senders = await startSenders({ origins, history, chanceOf, signal: sending.signal });
    // No other process can reach the embedded database.
    if (cluster.servers) {
      const databaseUrl = (await cluster.servers.link()).inFrontOf(cluster.servers.url);
      const apps = times(APP.processes, (n) =>
        keepTransacting({
          databaseUrl,
          history,
          chanceOf: (actor) => chanceOf(`app ${n} ${actor}`),
          signal: sending.signal,
        }),
      );
      senders.push(Promise.all(apps).then(() => outboxEmptied(cluster.sql)));
    }
    const operator = keepOperating(origins, history, chanceOf('operator'), operating.signal);
    const auditor = cluster.servers && keepAuditing(cluster.sql, history, operating.signal);

    await disturb({ cluster: { ...cluster, workers }, history, chanceOf });
    sending.abort();
    await Promise.all(senders);
    cure();
    history.isCured = true;
    await drained(origins[0], now() + drainMs);
    operating.abort();
    await Promise.all([operator, auditor]);

    await Promise.all(workers.map((worker) => worker.kill()));
    await Promise.all(instances.map((instance) => instance.stop('SIGTERM')));
    for (const worker of workers) worker.collect(history);
    const rows = await cluster.sql(COUNTERS_AND_ROWS);
    history.rows = Object.fromEntries(rows.map(({ client, figures }) => [client, figures]));
    history.reservations = await cluster.sql(RESERVATIONS);
    return history;
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

async function startReceivers({ seed, origins, overrides, history, chanceOf, defer }) {
  const bus = busAt(origins[0]);
  const queues = [];
  for (const queue of QUEUES) {
    const endpoint = !queue.max && (await startWebhookReceiver(queue.client, history, chanceOf('webhook')));
    if (endpoint) defer(() => endpoint.stop());
    else queues.push({ ...queue, key: (await bus.createClient({}, queue.client)).key });
    await bus.subscribe(
      { ...queue.settings, ...overrides[queue.client], ...(endpoint && { webhook: { url: endpoint.url } }) },
      queue,
    );
  }
  const folder = mkdtempSync(join(tmpdir(), 'weir-journals-'));
  defer(() => rmSync(folder, { recursive: true }));
  const antidote = join(folder, 'antidote');
  const startWorker = (name, own) => pullWorker(name, folder, { seed, origins, antidote, queues: own });
  // Each queue whose messages kill has its own worker, so that they do not stop the other queues' traffic.
  const risky = queues.filter(({ type }) => type === RISKY_TYPE);
  const safe = queues.filter((queue) => !risky.includes(queue));
  const workers = [
    ...times(WORKERS, (n) => startWorker(`worker${n}`, safe)),
    ...risky.map((queue) => startWorker(queue.client, [queue])),
  ];
  for (const worker of workers) defer(() => worker.kill());
  return { workers, cure: () => writeFileSync(antidote, '') };
}

async function startSenders({ origins, history, chanceOf, signal }) {
  const loops = [];
  for (const sender of SENDERS) {
    const { name, type, rateLimit } = sender;
    const { key } = await busAt(origins[0]).createClient({ canSend: [type], rateLimit }, name);
    const send = (n) => keepSending({ sender, key, origins, history, chance: chanceOf(name + n), signal });
    loops.push(...times(sender.loops, send));
  }
  return loops;
}

/** Until the cure, messages that kill their workers stay dead. Otherwise a long run would have ever more of them on trial. */
async function redrive(queue, isCured) {
  if (isCured) return queue.redrive();
  const { messages } = await queue.deadLetters({ limit: 100 });
  const ids = messages.filter(({ tags }) => !tags.poison).map(({ id }) => id);
  if (ids.length > 0) await queue.redrive({ ids });
}

/** Reads the gauges, redrives dead letters and changes a harmless setting, so that faults hit those paths too. */
async function keepOperating(origins, history, chance, signal) {
  while (!signal.aborted) {
    const { client, type } = chance.pick(QUEUES);
    const { admin } = busAt(chance.pick(origins));
    try {
      const status = await queueOn(admin, client, type).patch({ retryDelayMs: chance.between(10, 30) });
      const peaks = history.peaks[client];
      for (const gauge of Object.keys(peaks)) peaks[gauge] = Math.max(peaks[gauge], status[gauge]);
      for (const queue of QUEUES.filter(({ settings }) => settings.maxAttempts))
        await redrive(queueOn(admin, queue.client, queue.type), history.isCured);
    } catch (error) {
      if (/^Expected 200, got (?!503)/.test(error.message)) history.surprises.push(error.message);
    }
    await sleep(200);
  }
}

/** Compares the queues' counters with their rows, while traffic and faults go on. */
async function keepAuditing(sql, history, signal) {
  while (!signal.aborted) {
    const startedAt = now();
    try {
      history.mismatches.push(...(await counterMismatches(sql)));
    } catch (error) {
      // Class 42 is a fault in the query. Anything else is one of the outages.
      if (error.code?.startsWith('42')) history.surprises.push(error.message);
    }
    await sleep(Math.min(5000, 500 + 10 * (now() - startedAt)));
  }
}

/** This process is the webhook's endpoint, and cannot tell when a request came while it was not running. */
function noteOwnFreezes(history) {
  let from = now();
  const timer = setInterval(() => {
    if (now() - from > LEASE_MS / 4) history.freezes.push({ from, to: now() });
    from = now();
  }, 50);
  return () => clearInterval(timer);
}

/** A queue's length leaves out committed messages that are still in the outbox. The checker reports any that stay. */
function outboxEmptied(sql) {
  const isEmpty = async () => (await sql('select from weir.outbox limit 1')).length === 0;
  return eventually(isEmpty, PATIENCE_MS).catch(() => {});
}

async function drained(origin, deadline) {
  const queues = QUEUES.map(({ client, type }) => queueOn(busAt(origin).admin, client, type));
  let least = Infinity;
  for (
    let movedAt = now();
    least > 0 && now() < Math.min(deadline, movedAt + PATIENCE_MS);
    await sleep(200)
  ) {
    const statuses = await Promise.all(queues.map((queue) => queue.status())).catch(() => undefined);
    const left = statuses?.reduce((sum, { queueLength }) => sum + queueLength, 0) ?? Infinity;
    if (left < least) [least, movedAt] = [left, now()];
  }
}
