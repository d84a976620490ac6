import type { LookupAddress } from 'node:dns';
import type { LookupFunction } from 'node:net';
import type { buildConnector } from 'undici';
import { isForbiddenAddress } from '../../subscriptions/webhook-address.js';

function refusal(host: string): Error {
  return new Error(`${host} is, or resolves to, a link-local address`);
}

/** Checks the very addresses that the socket is about to use, so a name cannot change its answer in between. */
export function guardLookup(lookup: LookupFunction): LookupFunction {
  return (hostname, options, callback) =>
    lookup(hostname, options, (error, found, family) => {
      const addresses = error
        ? []
        : [found].flat().map((one: string | LookupAddress) => (typeof one === 'string' ? one : one.address));
      callback(addresses.some(isForbiddenAddress) ? refusal(hostname) : error, found, family);
    });
}

/** An address in the URL itself is never looked up, so it is checked here. */
export function guardConnector(connect: buildConnector.connector): buildConnector.connector {
  return (options, callback) =>
    isForbiddenAddress(options.hostname)
      ? callback(refusal(options.hostname), null)
      : connect(options, callback);
}
