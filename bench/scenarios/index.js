import { drain, drainOverHttp } from './draining.js';
import { batch, publish, single } from './publishing.js';

/** Each is a function from a scope to rows. Their sections are the generated tables of docs/performance.md. */
export const sections = {
  peers: { publish, single, batch, drain, 'drain-http': drainOverHttp },
};

export const scenarios = Object.assign({}, ...Object.values(sections));
