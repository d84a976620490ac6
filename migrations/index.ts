import { BaseSchema1798848000000 } from './1798848000000-base-schema.js';
import { QueueLengthLimit1798848060000 } from './1798848060000-queue-length-limit.js';
import { Statistics1798848120000 } from './1798848120000-statistics.js';

export const migrations = [BaseSchema1798848000000, QueueLengthLimit1798848060000, Statistics1798848120000];
