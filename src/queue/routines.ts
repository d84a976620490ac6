import { admitRoutines } from './inflow/admit.js';
import { enqueueRoutines } from './inflow/enqueue.js';
import { idempotencyRoutines } from './inflow/idempotency.js';
import { judgeRoutines } from './inflow/judge.js';
import { publishRoutine } from './inflow/publish.js';
import { reserveRoutines } from './inflow/reserve.js';
import { ticketRoutines } from './inflow/tickets.js';
import { laneRoutines } from './lanes.js';
import { lifecycleRoutines } from './lifecycle.js';
import { lookupRoutines } from './lookup.js';
import { ageingRoutines } from './outflow/ageing.js';
import { catchUpRoutines } from './outflow/catch-up.js';
import { changeRoutines } from './outflow/changes.js';
import { claimRoutines } from './outflow/claim.js';
import { clearRoutine } from './outflow/clear.js';
import { endLeaseRoutines } from './outflow/end-lease.js';
import { endpointRoutines } from './outflow/endpoint.js';
import { expiryRoutines } from './outflow/expiry.js';
import { exchangeRoutine } from './outflow/exchange.js';
import { rateRoutines } from './outflow/rate.js';
import { settleRoutines } from './outflow/settle.js';
import { sweepRoutines } from './outflow/sweep.js';
import { takeRoutines } from './outflow/take.js';
import { trialRoutines } from './outflow/trials.js';
import { queueStateRoutines } from './queue-state.js';
import { retentionRoutines } from './retention.js';
import { routeRoutines } from './routes.js';
import { selectorRoutines } from './selectors.js';
import { statusRoutine } from './status.js';
import { textSearchRoutines } from './text-search.js';
import { groupSettingsRoutines } from './turns/group-settings.js';
import { groupStateRoutines } from './turns/group-state.js';
import { idleRowRoutines } from './turns/idle-rows.js';
import { scanRoutines } from './turns/scan.js';
import { sequenceRoutines } from './turns/sequences.js';
import { takeTurnsRoutine } from './turns/take-turns.js';

/** The queue engine. A function in the language `sql` must come after those that it calls. */
export const queueRoutines = [
  laneRoutines,
  selectorRoutines,
  queueStateRoutines,
  routeRoutines,
  lifecycleRoutines,
  statusRoutine,
  textSearchRoutines,
  lookupRoutines,
  retentionRoutines,

  judgeRoutines,
  enqueueRoutines,
  publishRoutine,
  ticketRoutines,
  reserveRoutines,
  admitRoutines,
  idempotencyRoutines,

  changeRoutines,
  endLeaseRoutines,
  expiryRoutines,
  trialRoutines,
  endpointRoutines,
  ageingRoutines,
  catchUpRoutines,
  rateRoutines,
  takeRoutines,
  claimRoutines,
  settleRoutines,
  exchangeRoutine,
  sweepRoutines,
  clearRoutine,

  groupStateRoutines,
  groupSettingsRoutines,
  sequenceRoutines,
  scanRoutines,
  takeTurnsRoutine,
  idleRowRoutines,
].join('\n');
