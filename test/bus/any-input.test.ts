import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { ADMIN_KEY } from '../support/api.ts';
import { useBuses } from '../support/bus.ts';
import { counterMismatches } from '../support/counters.ts';
import { describeWithPostgres } from '../support/postgres.ts';
import { useRegisteredRoutes } from '../support/routes.ts';

const RUNS = Number(process.env.WEIR_TEST_RUNS ?? 40);
const mostly = (usual, unusual) =>
  fc.oneof({ arbitrary: usual, weight: 5 }, { arbitrary: unusual, weight: 1 });

const anyText = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.constantFrom('', '\0', '*', '__proto__', "'", '{"}', '\\', 'x'.repeat(300)),
);
const anyNumber = fc.constantFrom(0, 1, 2, 9, 10, -1, 0.5, 1000, 2 ** 31 - 1, 2 ** 31, 2 ** 53, 1e308);
const anyValue = fc.oneof(anyNumber, anyText, fc.constant('\ud800'), fc.jsonValue({ maxDepth: 2 }));
const near = (plausible) => mostly(plausible, anyValue);
const some = (fields) =>
  fc.record(Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, near(value)])), {
    requiredKeys: [],
  });
const list = (item) => fc.array(near(item), { maxLength: 3 });
const numbers = (...names) => Object.fromEntries(names.map((name) => [name, anyNumber]));

const rateLimit = some({
  ...numbers('limit', 'intervalMs', 'burst'),
  algorithm: fc.constantFrom('uniform', 'token-bucket'),
});
const receipts = list(
  fc.constantFrom('1.1000000000000001', '999999999999999.8999999999999999', '1.000000000000000'),
);
const settings = fc.oneof(
  ...Object.entries({
    ...numbers(
      'maxQueueLength',
      'maxConcurrency',
      'leaseMs',
      'maxAttempts',
      'retryDelayMs',
      'maxRetryDelayMs',
    ),
    restrictQueueLength: fc.boolean(),
    onOverflow: fc.constant('drop'),
    rateLimit,
    // Without a usable URL, so that nothing is ever called.
    webhook: fc.record({ url: anyText.map((rest) => `mailto:${rest}`), secret: anyText }),
  }).map(([name, value]) => some({ [name]: value })),
);

/** Bodies that are nearly right get furthest. The first match wins. */
const BODIES = [
  [
    /batch$/,
    some({
      messages: list(
        some({
          body: anyText,
          tags: fc.dictionary(anyText, anyText, { maxKeys: 2 }),
          idempotencyKey: anyText,
          ...numbers('priority', 'delayMs'),
        }),
      ),
    }),
  ],
  [/pull$/, some(numbers('max', 'leaseMs'))],
  [/nack$/, some({ receipts, reason: anyText, delayMs: anyNumber })],
  [/extend$/, some({ receipts, leaseMs: anyNumber })],
  [/(ack|release)$/, some({ receipts })],
  [/redrive$/, some({ ids: list(fc.uuid()) })],
  [/purge$/, some({ what: fc.constantFrom('messages', 'dead-letters'), ids: list(fc.uuid()) })],
  [/subscriptions/, settings],
  [/clients/, some({ canSend: list(anyText), rateLimit })],
  [/./, anyValue],
];

const segment = (usual) =>
  mostly(
    fc.constant(usual),
    fc.oneof(anyText.map(encodeURIComponent), fc.constantFrom('%', '%ED%A0%80', '%FF')),
  );
const optionValue = fc.oneof(
  anyNumber.map(String),
  anyText.map(encodeURIComponent),
  anyText.map((key) => Buffer.from(key).toString('base64url')),
);
const option = fc.tuple(
  fc.constantFrom('limit', 'after', 'client', 'force', 'priority', 'delayMs', 'tag.a', 'tag.%00'),
  optionValue,
);
const query = fc.oneof(
  fc.constant(''),
  fc.constant(''),
  option.map((pair) => `?${pair.join('=')}`),
);

describeWithPostgres('any input, on every route', () => {
  const routes = useRegisteredRoutes();
  const [bus] = useBuses(1);

  /** node:http sends the path exactly as given. */
  const send = (method, path, body) =>
    new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json' };
      const onResponse = (response) =>
        void text(response).then((answer) => resolve({ status: response.statusCode, answer }), reject);
      request(bus.url, { method, path, headers }, onResponse)
        .on('error', reject)
        .end(method.startsWith('P') ? body : undefined);
    });

  const tables = ['client', 'client_key', 'subscription', 'message', 'dead_letter', 'idempotency'];
  const stored = () =>
    bus.sql(
      `select ${tables.map((table) => `(select md5(string_agg(t::text, '' order by t::text)) from weir.${table} t) as ${table}`).join()}`,
    );

  test('is never a 5xx, and a refusal is a problem that stores nothing', async () => {
    const statuses = new Set();
    for (const route of routes.filter((each) => each.includes(' /v1/'))) {
      const [method, pattern] = route.split(' ');
      const json = BODIES.find(([suffix]) => suffix.test(pattern))[1].map((value) => JSON.stringify(value));
      const input = fc.record({
        client: segment('c'),
        type: segment('T'),
        id: segment('1'),
        query,
        body: mostly(
          json,
          fc.uint8Array().map((bytes) => Buffer.from(bytes)),
        ),
      });
      await bus.subscribe({}, { client: 'c', type: 'T' });
      await fc.assert(
        fc.asyncProperty(input, async (given) => {
          const before = await stored();
          const { status, answer } = await send(
            method,
            pattern.replaceAll(/:(\w+)/g, (_, name) => given[name]) + given.query,
            given.body,
          );
          statuses.add(status);
          if (status < 400) return;
          expect({ route, ...JSON.parse(answer) }).toMatchObject({
            route,
            status,
            code: expect.not.stringMatching(/internal_error|unavailable/),
          });
          expect(await stored()).toEqual(before);
        }),
        { seed: 1, numRuns: RUNS },
      );
    }
    expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 202, 204, 400, 404]));
    expect(await counterMismatches(bus.sql)).toEqual([]);
  }, 600_000);
});
