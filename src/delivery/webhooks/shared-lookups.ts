import type { LookupFunction } from 'node:net';

/** Node runs only a few lookups at once, so one slow name must not fill them with a lookup for each connection. */
export function shareLookups(lookup: LookupFunction): LookupFunction {
  const waiting = new Map<string, Parameters<LookupFunction>[2][]>();
  return (hostname, options, callback) => {
    const key = JSON.stringify([hostname, options]);
    if (waiting.get(key)?.push(callback)) return;
    const callbacks = [callback];
    waiting.set(key, callbacks);
    lookup(hostname, options, (...answer) => {
      waiting.delete(key);
      for (const each of callbacks) each(...answer);
    });
  };
}
