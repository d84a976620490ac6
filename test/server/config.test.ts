import fc from 'fast-check';
import { readConfig } from '../../src/server/config.js';

const NAMES = [
  'PORT',
  'DATABASE_URL',
  'WEIR_POOL_SIZE',
  'WEIR_ADMIN_KEY',
  'WEIR_METRICS_KEY',
  'WEIR_LOCALE',
  'WEIR_TRUST_PROXY',
  'WEIR_LOG_LEVEL',
];

test('with nothing set, it is an embedded database on loopback', () => {
  expect(readConfig({ DATABASE_URL: '' })).toMatchObject({
    port: 3000,
    host: '127.0.0.1',
    trustProxy: [],
    bus: { dataDir: './data', databaseUrl: undefined },
  });
});

test('proxies are a list of addresses and ranges', () => {
  expect(readConfig({ WEIR_TRUST_PROXY: '192.0.2.0/24, ::1,loopback' }).trustProxy).toEqual([
    '192.0.2.0/24',
    '::1',
    'loopback',
  ]);
});

test.each([
  [{ PORT: '70000' }, 'PORT'],
  [{ PORT: 'http' }, 'PORT'],
  [{ DATABASE_URL: 'mysql://user:hunter2@localhost/db' }, 'DATABASE_URL'],
  [{ WEIR_LOCALE: 'de' }, 'WEIR_LOCALE'],
  [{ WEIR_POOL_SIZE: '0' }, 'WEIR_POOL_SIZE'],
  [{ WEIR_TRUST_PROXY: 'true' }, 'WEIR_TRUST_PROXY'],
  [{ WEIR_TRUST_PROXY: '192.0.2.0/33' }, 'WEIR_TRUST_PROXY'],
  [{ WEIR_ADMIN_KEY: 'hunter2 hunter2' }, 'WEIR_ADMIN_KEY'],
  [{ WEIR_ADMIN_KEY: 'hunter2', WEIR_METRICS_KEY: 'hunter2' }, 'WEIR_METRICS_KEY'],
  [{ NODE_ENV: 'production' }, 'WEIR_DATA_DIR'],
])('%j is refused by name, without showing a secret', (environment, name) => {
  expect(() => readConfig(environment)).toThrow(new RegExp(`^(?!.*hunter2).*${name}`));
});

test('any value of any setting is taken, or refused in one line that names it', () => {
  const outcome = (name, value) => {
    try {
      return readConfig({ [name]: value }) && `${name} taken`;
    } catch (error) {
      return error.message;
    }
  };
  const values = fc.oneof(fc.string({ unit: 'binary' }), fc.double().map(String), fc.ipV6());
  fc.assert(
    fc.property(
      fc.constantFrom(...NAMES),
      values,
      (name, value) => void expect(outcome(name, value)).toMatch(new RegExp(`^${name} .+$`)),
    ),
    { seed: 1, numRuns: 500 },
  );
});
