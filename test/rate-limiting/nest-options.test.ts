import { Injectable, Module, UnauthorizedException, UseInterceptors } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { ConcurrencyLimit, RateLimit, RateLimitInterceptor, RateLimitModule } from '../../src/nest.ts';
import { MemoryStore, RateLimitStrategy, toPolicy } from '../../src/rate-limiting/index.ts';
import { times } from '../support/api.ts';
import { eventually } from '../support/processes.ts';
import { ManualClock } from './manual-clock.ts';
import { header, limitHeaders, platforms, route, startApp } from './nest-app.ts';

const sending = (headers) => ['', { headers }];

describe.each(platforms)('on %s', (_platform, adapterOf) => {
  let [clock, store] = [];
  beforeEach(() => {
    clock = new ManualClock();
    store = new MemoryStore({ clock });
  });
  const serve = (controllers, { providers, imports = [], ...options } = {}) =>
    startApp(
      { imports: [...imports, RateLimitModule.forRoot({ store, ...options })], controllers, providers },
      { adapter: adapterOf({ trustProxy: true }) },
    );

  describe('a strategy', () => {
    test('counts all callers and plain calls together, and its setters and handler apply', async () => {
      const strategy = new RateLimitStrategy({ store: new MemoryStore({ clock }), limit: 2 });
      const handler = jest.fn();
      const { call, statuses } = await serve(route([RateLimit({ strategy })]));
      await strategy.setOverLimitHandler(handler, 'extra').execute(() => {});
      const from = (address) => sending({ 'x-forwarded-for': address });
      expect(await statuses(from('192.0.2.1'), from('192.0.2.2'))).toEqual([200, 429]);
      expect(handler.mock.calls).toEqual([
        [{ limit: 2, intervalMs: 1000, callsInInterval: 2, retryAfterMs: 1000, key: undefined }, 'extra'],
      ]);
      strategy.setLimit(3);
      expect(limitHeaders(await call(''))).toEqual(['"default";q=3;w=1', '"default";r=0;t=1', null]);

      strategy.setMaxWaitMs(5000);
      const waiting = call('');
      await eventually(() => clock.foregroundTimers > 0);
      await clock.advance(1000);
      expect((await waiting).status).toBe(200);
    });

    test("may be a provider's token, which the controller's own module resolves", async () => {
      const providing = (limit) => [
        { provide: 'pace', useFactory: async () => new RateLimitStrategy({ store, limit }) },
      ];
      @Module({ providers: providing(100) })
      class Other {}
      const controllers = route([RateLimit({ strategy: 'pace', key: header('user') })]);
      const { statuses } = await serve(controllers, { imports: [Other], providers: providing(1) });
      expect(await statuses(...['a', 'a', 'b'].map((user) => sending({ user })))).toEqual([200, 429, 200]);
      await expect(serve(controllers)).rejects.toThrow(/strategy on Routes\.read must be .*'pace'/);
    });

    test('on a store of its own is charged all or none with the other limits', async () => {
      const strategy = new RateLimitStrategy({ store: new MemoryStore({ clock }), name: 'tight', limit: 1 });
      const { call, statuses } = await serve(route([RateLimit([{ limit: 5 }, { strategy }])]));
      expect(await statuses('', '', '')).toEqual([200, 429, 429]);
      expect((await call('')).headers.get('ratelimit')).toBe('"default";r=4;t=1, "tight";r=0;t=1');
    });
  });

  test('a limit function refuses every call with 0, and none with Infinity', async () => {
    const onOverLimit = jest.fn();
    const limit = (context) => Number(header('limit')(context));
    const plan = { name: 'plan', limit, intervalMs: 60_000, maxWaitMs: 120_000, onOverLimit };
    const { call, statuses } = await serve(route([RateLimit([{ name: 'all', limit: 5 }, plan])]));
    const refused = await call(...sending({ limit: 0 }));
    expect([refused.status, ...limitHeaders(refused)]).toEqual([
      429,
      '"plan";q=0;w=60',
      '"plan";r=0;t=60',
      '60',
    ]);
    expect(onOverLimit.mock.calls).toMatchObject([[{ limit: 0, retryAfterMs: 60_000 }, {}]]);
    const unlimited = await call(...sending({ limit: Infinity }));
    expect([unlimited.status, ...limitHeaders(unlimited)]).toEqual([
      200,
      '"all";q=5;w=1',
      '"all";r=4;t=1',
      null,
    ]);
    expect(await statuses(sending({ limit: -1 }), sending({ limit: 1 }))).toEqual([500, 200]);
  });

  test('limit, intervalMs and skip may be functions, and a skipped call needs no key', async () => {
    const limit = RateLimit({
      limit: async (context) => ({ free: 1, paid: 3 })[header('plan')(context)],
      intervalMs: () => 60_000,
      key: header('plan'),
      skip: async (context) => header('internal')(context) === 'yes',
    });
    const { call, statuses } = await serve(route([limit]));
    const plans = ['free', 'free', 'paid', 'paid', 'unknown'].map((plan) => sending({ plan }));
    expect(await statuses(...plans)).toEqual([200, 429, 200, 200, 500]);
    expect(limitHeaders(await call(...plans[2]))).toEqual(['"default";q=3;w=60', '"default";r=0;t=60', null]);
    const internal = await call(...sending({ internal: 'yes' }));
    expect([internal.status, ...limitHeaders(internal)]).toEqual([200, null, null, null]);
  });

  test('blockMs refuses a key from its first refusal, and later refusals do not lengthen it', async () => {
    const { call, statuses } = await serve(route([RateLimit({ limit: 1, blockMs: 5000 })]));
    await call('');
    await clock.advance(500);
    expect(limitHeaders(await call(''))).toEqual(['"default";q=1;w=1', '"default";r=0;t=5', '5']);
    await clock.advance(4999);
    expect(await statuses('')).toEqual([429]);
    await clock.advance(1);
    expect(await statuses('')).toEqual([200]);
  });

  describe('a limit on failures, before a global guard', () => {
    const [right, wrong] = ['right', 'wrong'].map((password) => sending({ password }));
    const lockOut = {
      limit: 2,
      intervalMs: 60_000,
      stage: 'before-guards',
      count: 'failures',
      blockMs: 900_000,
    };
    let checks;

    /** A password that starts with `slow` is checked once the test calls its item of `checks`. */
    function signIn(decorators = [RateLimit(lockOut)], options) {
      checks = [];
      @Injectable()
      class Passwords {
        async canActivate(context) {
          const password = header('password')(context);
          if (password.startsWith('slow')) await new Promise((resolve) => checks.push(resolve));
          if (password.endsWith('right')) return true;
          throw new UnauthorizedException();
        }
      }
      @Module({ providers: [{ provide: APP_GUARD, useClass: Passwords }] })
      class Auth {}
      return serve(route(decorators), { imports: [Auth], ...options });
    }

    test.each(['route', 'module'])('on the %s counts only failures, then blocks', async (place) => {
      const { call, statuses } = await (place === 'route' ? signIn() : signIn([], { limits: lockOut }));
      expect(await statuses(right, right, wrong, right, right, wrong)).toEqual([
        200, 200, 401, 200, 200, 401,
      ]);
      await clock.advance(899_000);
      const blocked = await call(...right);
      expect([blocked.status, blocked.headers.get('retry-after')]).toEqual([429, '1']);
      await clock.advance(1000);
      expect(await statuses(right)).toEqual([200]);
    });

    test('lets no parallel guess through, and requests that still run start no block', async () => {
      const { call, statuses } = await signIn();
      const running = times(2, () => call(...sending({ password: 'slow right' })));
      await eventually(() => checks.length === 2);
      expect(await statuses(wrong, right)).toEqual([429, 429]);
      for (const finish of checks) finish();
      await Promise.all(running);
      expect(await statuses(right, wrong, right)).toEqual([200, 401, 200]);
    });

    test('counts a disconnect as a failure', async () => {
      const { call } = await signIn([RateLimit({ ...lockOut, limit: 1 })]);
      const leaver = new AbortController();
      call('', { headers: { password: 'slow right' }, signal: leaver.signal }).catch(() => {});
      await eventually(() => checks.length === 1);
      leaver.abort();
      await eventually(async () => (await call(...right)).headers.get('retry-after') === '900');
    });

    test('blocks when the last failure ends after its window', async () => {
      const { call } = await signIn([RateLimit({ ...lockOut, limit: 1, intervalMs: 1000 })]);
      const slow = call(...sending({ password: 'slow wrong' }));
      await eventually(() => checks.length === 1);
      await clock.advance(5000);
      checks[0]();
      await slow;
      expect((await call(...right)).headers.get('retry-after')).toBe('900');
    });

    test("returns a slow success's permit to its own window, not to the next", async () => {
      const { call, statuses } = await signIn([RateLimit({ ...lockOut, limit: 1, blockMs: 0 })]);
      const slow = call(...sending({ password: 'slow right' }));
      await eventually(() => checks.length === 1);
      await clock.advance(60_000);
      expect(await statuses(wrong)).toEqual([401]);
      checks[0]();
      expect([(await slow).status, ...(await statuses(wrong))]).toEqual([200, 429]);
    });

    test('is listed beside a limit after the guards, and stays spent when that one refuses', async () => {
      const { call, statuses } = await signIn([
        RateLimit([{ stage: 'before-guards', limit: 9 }, { limit: 1 }]),
      ]);
      expect(await statuses(wrong, right)).toEqual([401, 200]);
      expect((await call(...right)).headers.get('ratelimit')).toBe('"default";r=6;t=1, "default-2";r=0;t=1');
    });
  });

  test('enabled: false lifts every limit', async () => {
    @Injectable()
    class PlanLimits extends RateLimitInterceptor {
      limitsFor() {
        return [{ name: 'plan', key: 'all', policy: toPolicy({ limit: 1 }) }];
      }
    }
    const limits = [{ limit: 1, stage: 'before-guards' }, { strategy: new RateLimitStrategy({ limit: 1 }) }];
    const decorators = [
      RateLimit(limits),
      ConcurrencyLimit({ limit: 1, cost: () => 2 }),
      UseInterceptors(PlanLimits),
    ];
    const { statuses } = await serve(route(decorators), { enabled: false });
    expect(await statuses('', '', '')).toEqual([200, 200, 200]);
  });
});

test('forRootAsync takes a class that makes the options', async () => {
  class Settings {
    create() {
      return { store: new MemoryStore(), limits: { limit: 1, intervalMs: 600_000 } };
    }
  }
  const imports = [RateLimitModule.forRootAsync({ useClass: Settings })];
  expect(await (await startApp({ imports, controllers: route([]) })).statuses('', '')).toEqual([200, 429]);
});
