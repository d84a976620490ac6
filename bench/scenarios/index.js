import { limiterScenarios } from '../limiter/index.js';
import { backlog, blocked, smallBacklog } from './backlog.js';
import { callers } from './callers.js';
import { commandLine } from './command-line.js';
import { openConsole } from './console.js';
import { limits, rates } from './delivery-limits.js';
import * as distance from './distance.js';
import { drain, drainOverHttp } from './draining.js';
import { idle } from './idle.js';
import { client, listing } from './interfaces.js';
import * as isolation from './isolation.js';
import { latency } from './latency.js';
import { overload } from './overload.js';
import { batch, publish, publishing, single } from './publishing.js';
import { snapshot } from './snapshot.js';
import { sqs } from './sqs.js';
import { tenMinutes } from './ten-minutes.js';
import { transactions } from './transactions.js';
import { webhooks } from './webhooks.js';
import * as wide from './wide-publishing.js';

/** A scenario is a function from a scope to rows. Each section is one generated table of docs/performance.md. */
const sections = {
  peers: {
    callers,
    webhooks,
    publishing,
    publish,
    single,
    batch,
    drain,
    'drain-http': drainOverHttp,
    latency,
    sqs,
  },
  isolation: {
    ordered: isolation.manyKeys,
    'ordered-100': isolation.fewKeys,
    'keyed-publishing': isolation.keyedPublishing,
    'quiet-tenant': isolation.quietTenant,
    filters: isolation.filters,
    retention: isolation.retention,
    transactions,
  },
  distance: {
    'far-peers': distance.peers,
    'far-standby': distance.peersWithStandby,
    'far-rate': distance.rate,
    'far-webhooks': distance.besideWebhooks,
  },
  limiter: limiterScenarios,
  stress: {
    snapshot,
    overload,
    limits,
    rates,
    idle,
    console: openConsole,
    blocked,
    backlog,
    'small-backlog': smallBacklog,
  },
  long: { 'ten-minutes': tenMinutes },
  wide: {
    bodies: wide.bodies,
    'fan-out': wide.fanOut,
    types: wide.types,
    idempotency: wide.idempotency,
    delays: wide.delays,
    'sender-limit': wide.senderLimit,
    instances: wide.instances,
    embedded: wide.embedded,
    client,
    cli: commandLine,
    listing,
  },
};

/** These repeat part of another, and run only when named. */
const PARTS = ['publish', 'single', 'batch', 'small-backlog'];

export const scenarios = Object.fromEntries(
  Object.entries(sections).flatMap(([section, members]) =>
    Object.entries(members).map(([name, run]) => [name, { section, run }]),
  ),
);

export const usualScenarios = Object.keys(scenarios).filter((name) => !PARTS.includes(name));
