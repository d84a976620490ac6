import { migrations } from '../migrations/index.js';
import { ClientKey } from './clients/client-key.entity.js';
import { Client } from './clients/client.entity.js';
import type { Schema } from './database/schema.js';
import { basicRoutines } from './database/sql/basics.js';
import { claimRoutines } from './delivery/sql/claim.js';
import { clearRoutine } from './delivery/sql/clear.js';
import { failRoutines } from './delivery/sql/fail.js';
import { peekRoutines } from './delivery/sql/peek.js';
import { settleRoutines } from './delivery/sql/settle.js';
import { sweepRoutines } from './delivery/sql/sweep.js';
import { forgetKeysRoutine } from './messages/sql/forget-keys.js';
import { judgeRoutines } from './messages/sql/judge.js';
import { publishRoutine } from './messages/sql/publish.js';
import { readRoutines } from './monitoring/sql/read.js';
import { sampleRoutines } from './monitoring/sql/sample.js';
import { laneRoutines } from './subscriptions/sql/lanes.js';
import { lifecycleRoutines } from './subscriptions/sql/lifecycle.js';
import { queueStateRoutines } from './subscriptions/sql/queue-state.js';
import { statusRoutine } from './subscriptions/sql/status.js';
import { Subscription } from './subscriptions/subscription.entity.js';

export const busSchema: Schema = {
  entities: [Client, ClientKey, Subscription],
  migrations,
  routines: [
    basicRoutines,
    laneRoutines,
    queueStateRoutines,
    lifecycleRoutines,
    statusRoutine,
    judgeRoutines,
    publishRoutine,
    forgetKeysRoutine,
    failRoutines,
    claimRoutines,
    settleRoutines,
    sweepRoutines,
    clearRoutine,
    peekRoutines,
    sampleRoutines,
    readRoutines,
  ].join('\n'),
};
