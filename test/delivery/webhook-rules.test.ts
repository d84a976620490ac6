import { guardConnector, guardLookup } from '../../src/delivery/webhooks/guarded-connector.js';
import { bypassRule } from '../../src/delivery/webhooks/no-proxy.js';
import { shareLookups } from '../../src/delivery/webhooks/shared-lookups.js';
import { settlementOn } from '../../src/delivery/webhooks/webhook-settlement.js';
import { SubscriptionPut } from '../../src/protocol/declarations/subscriptions.js';
import { checkSettingsChange } from '../../src/subscriptions/subscription-settings.js';
import { addressFault } from '../../src/subscriptions/webhook-address.js';

// Functions only: nothing here opens a socket or resolves a name.
const LINK_LOCAL = '169.254.7.7';
const isForbiddenAddress = (host, policy = 'any') => addressFault(host, policy) !== undefined;

test.each([
  LINK_LOCAL,
  'fe80::1',
  'febf::1%eth0',
  '[fe80::1]',
  `::ffff:${LINK_LOCAL}`,
  '[::ffff:a9fe:707]',
  '64:ff9b::a9fe:707',
])('%s is forbidden', (host) => {
  expect(isForbiddenAddress(host)).toBe(true);
});

test.each(['127.0.0.1', '::1', '192.0.2.1', '169.255.0.1', '2001:db8::1', 'example.test'])(
  '%s is allowed',
  (host) => {
    expect(isForbiddenAddress(host)).toBe(false);
  },
);

test.each([
  ['192.0.2.1', null],
  [LINK_LOCAL, expect.any(Error)],
  [[{ address: '192.0.2.1' }, { address: LINK_LOCAL }], expect.any(Error)],
])('a name that resolves to %j', (found, error) => {
  const callback = jest.fn();
  guardLookup((_name, _options, answer) => answer(null, found))('example.test', {}, callback);
  expect(callback.mock.calls[0][0]).toEqual(error);
});

test.each(
  `127.8.0.1 0.0.0.0 10.1.2.3 172.31.255.255 192.168.0.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 [::1] :: fd12::1
  ::ffff:10.0.0.1 [::ffff:7f00:1] ::10.0.0.1 64:ff9b::a00:1 2002:c0a8:1::1 ff02::1`.split(/\s+/),
)('%s is refused only when addresses must be public', (host) => {
  expect([isForbiddenAddress(host, 'any'), isForbiddenAddress(host, 'public')]).toEqual([false, true]);
});

test.each(
  '192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::c000:201 example.test'.split(' '),
)('%s passes for public', (host) => {
  expect(isForbiddenAddress(host, 'public')).toBe(false);
});

test('under the public policy, a URL with a private address is refused when it is set, however it is spelt', () => {
  const settings = { webhook: { url: 'http://0xa.1/' } };
  expect(checkSettingsChange(SubscriptionPut, settings, 'any')).toMatchObject(settings);
  expect(() => checkSettingsChange(SubscriptionPut, settings, 'public')).toThrow(
    'must not be a loopback or private address',
  );
});

test('under the public policy, a name with one private address among others is refused', () => {
  const callback = jest.fn();
  const found = [{ address: '192.0.2.1' }, { address: '10.0.0.1' }];
  guardLookup((_name, _options, answer) => answer(null, found), 'public')('example.test', {}, callback);
  expect(callback.mock.calls[0][0].message).toBe('example.test resolves to a loopback or private address');
});

test.each([
  ['', 'a.test', false],
  ['*', 'a.test', true],
  ['b.test, A.test', 'a.test', true],
  ['a.test', 'x.a.test', true],
  ['.a.test', 'a.test', true],
  ['*.a.test', 'x.a.test', true],
  ['a.test', 'data.test', false],
  ['a.test:443', 'a.test', true],
  ['a.test:8443', 'a.test', false],
  ['10.0.0.0/8', '10.9.8.7', true],
  ['10.0.0.0/8', 'a.test', false],
  ['0.0.1', '10.0.0.1', false],
  ['::1', '::1', true],
  ['[::1]:443', '::1', true],
  ['fd00::/8', 'fd12::1', true],
])('NO_PROXY=%s for https://%s: %s', (noProxy, hostname, bypassed) => {
  expect(bypassRule(noProxy)({ protocol: 'https:', hostname, port: '' })).toBe(bypassed);
});

test('connections to one name share a lookup while it lasts', () => {
  const answers = [];
  const lookup = shareLookups((_name, _options, answer) => answers.push(answer));
  const callback = jest.fn();
  for (const name of ['a.test', 'a.test', 'b.test']) lookup(name, {}, callback);
  answers[0](null, '192.0.2.1', 4);
  expect([answers.length, callback.mock.calls.length]).toEqual([2, 2]);
  lookup('a.test', {}, callback);
  expect(answers).toHaveLength(3);
});

test('a forbidden address in the URL never reaches the connector', () => {
  const [connect, callback] = [jest.fn(), jest.fn()];
  for (const hostname of [LINK_LOCAL, 'example.test']) guardConnector(connect)({ hostname }, callback);
  expect(connect.mock.calls.map(([{ hostname }]) => hostname)).toEqual(['example.test']);
  expect(callback).toHaveBeenCalledWith(expect.any(Error), null);
});

test.each([
  [204, undefined, { action: 'ack' }],
  [422, undefined, { action: 'nack' }],
  [500, undefined, { action: 'fail', answered: true }],
  [502, undefined, { action: 'fail', answered: false }],
  [301, undefined, { action: 'fail' }],
  [410, '5', { action: 'pause' }],
  [500, '5', { action: 'fail' }],
  [429, 'soon', { action: 'fail' }],
  [429, '-5', { action: 'fail' }],
  [429, '0', { action: 'defer', ms: 1000 }],
  [503, '999999999999', { action: 'defer', ms: 3_600_000 }],
  [503, 'Thu, 01 Jan 1970 00:00:42 GMT', { action: 'defer', ms: 42_000 }],
])('%i with Retry-After %s', (status, retryAfter, settlement) => {
  expect(settlementOn(status, retryAfter, 0)).toMatchObject(settlement);
});
