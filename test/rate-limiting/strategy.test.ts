import fc from 'fast-check';
import { admit } from '../../src/rate-limiting/core/admission.ts';
import {
  ConcurrencyLimiter,
  MemoryStore,
  NeverFitsError,
  RateLimitExceededError,
  RateLimitStrategy,
  RedisStore,
  StoreUnavailableError,
} from '../../src/rate-limiting/index.ts';
import { ManualClock } from './manual-clock.ts';

const ALGORITHMS = ['fixed-window', 'uniform', 'token-bucket'];

function setUp(options) {
  const clock = new ManualClock();
  const store = new MemoryStore({ clock });
  const strategy = new RateLimitStrategy({ store, ...options });
  /** Resolves to when the operation ran, or to when and how the call failed. */
  const call = (callOptions) =>
    strategy.execute(() => clock.now(), callOptions).catch((error) => ({ at: clock.now(), error }));
  const calls = (count) => Promise.all(Array.from({ length: count }, () => call()));
  return { clock, store, strategy, call, calls };
}

const refusal = (at, retryAfterMs) => ({
  at,
  error: expect.objectContaining({ name: 'RateLimitExceededError', retryAfterMs }),
});

describe('running an operation', () => {
  test('the defaults are 10 a second in a fixed window, with no waiting', async () => {
    const { strategy, calls } = setUp();
    expect(strategy).toMatchObject({ limit: 10, intervalMs: 1000, algorithm: 'fixed-window', maxWaitMs: 0 });
    expect(await calls(11)).toEqual([...Array(10).fill(0), refusal(0, 1000)]);
  });

  test('passes the arguments and returns the result', async () => {
    expect(await new RateLimitStrategy().execute(async (a, b) => a + b, { args: [2, 3] })).toBe(5);
  });

  test('an operation that throws keeps its permit spent', async () => {
    const { strategy } = setUp({ limit: 1 });
    const failure = new Error('failed');
    await expect(strategy.execute(() => Promise.reject(failure))).rejects.toBe(failure);
    await expect(strategy.execute(() => 1)).rejects.toBeInstanceOf(RateLimitExceededError);
  });

  test('a window starts at its first call', async () => {
    const { clock, call } = setUp({ limit: 1 });
    await clock.advance(700);
    expect(await call()).toBe(700);
    await clock.advance(200);
    expect(await call()).toEqual(refusal(900, 800));
    await clock.advance(800);
    expect(await call()).toBe(1700);
  });

  test.each([
    ['fixed-window', 2, 4000, 1000, 10],
    ['token-bucket', 2, 1000, 750, 30],
  ])(
    '%s of %i per %i ms, drained every %i ms for 20 turns, admits %i',
    async (algorithm, limit, intervalMs, stepMs, total) => {
      const { clock, strategy } = setUp({ algorithm, limit, intervalMs });
      let admitted = 0;
      for (let turn = 0; turn < 20; turn++) {
        while (strategy.tryAcquireSync().allowed) admitted++;
        await clock.advance(stepMs);
      }
      expect(admitted).toBe(total);
    },
  );

  test('a bucket idle for 30 days holds one burst', async () => {
    const { clock, call } = setUp({ algorithm: 'token-bucket', limit: 2, burst: 10 });
    await call();
    clock.time += 30 * 86_400_000;
    expect([await call({ cost: 10 }), await call({ cost: 10 })]).toEqual([
      clock.time,
      refusal(clock.time, 5000),
    ]);
  });

  test('tryAcquire reports what is left', async () => {
    const { clock, strategy } = setUp({ limit: 5 });
    expect(await strategy.tryAcquire({ cost: 3 })).toEqual({
      allowed: true,
      remaining: 2,
      retryAfterMs: 0,
      resetMs: 1000,
    });
    await clock.advance(400);
    expect(strategy.tryAcquireSync({ cost: 3 })).toEqual({
      allowed: false,
      remaining: 2,
      retryAfterMs: 600,
      resetMs: 600,
    });
    expect(() => strategy.tryAcquireSync({ cost: 6 })).toThrow(NeverFitsError);
  });

  test('idle keys are forgotten, and then no timer is left', async () => {
    const { clock, store, strategy } = setUp({ intervalMs: 5000 });
    for (let key = 0; key < 100_000; key++) strategy.tryAcquireSync({ key: `k${key}` });
    await clock.advance(4999);
    expect([store.size, clock.timers.size]).toEqual([100_000, 1]);
    await clock.advance(2000);
    expect([store.size, clock.timers.size]).toEqual([0, 0]);
  });
});

describe('waiting', () => {
  test('uniform spaces 2 per 120 ms by 60 ms', async () => {
    const { clock, calls } = setUp({ algorithm: 'uniform', limit: 2, intervalMs: 120, maxWaitMs: 500 });
    const times = calls(4);
    await clock.advance(500);
    expect(await times).toEqual([0, 60, 120, 180]);
  });

  test('a turn at the deadline is waited for, and a later one is refused at once', async () => {
    const { clock, calls } = setUp({ limit: 2, maxWaitMs: 1000 });
    const times = calls(5);
    await clock.advance(1000);
    expect(await times).toEqual([0, 0, 1000, 1000, refusal(0, 2000)]);
  });

  test('a cheap call does not pass a costly one, nor does tryAcquire', async () => {
    const { clock, strategy, call } = setUp({ algorithm: 'token-bucket', limit: 10, maxWaitMs: Infinity });
    const times = Promise.all([call({ cost: 10 }), call({ cost: 5 }), call({ cost: 1 })]);
    await clock.advance(300);
    expect(strategy.tryAcquireSync()).toMatchObject({ allowed: false, retryAfterMs: 400 });
    await clock.advance(400);
    expect(await times).toEqual([0, 500, 600]);
    expect(strategy.tryAcquireSync().allowed).toBe(true);
  });

  test('a call that need not wait does not start before waiters who have just been admitted', async () => {
    const { clock, strategy, calls } = setUp({ limit: 3, maxWaitMs: 5000 });
    await calls(3);
    const started = [];
    const start = (name) => strategy.execute(() => started.push(name));
    const first = start('first');
    clock.time += 1000;
    await Promise.all([first, start('second'), start('third')]);
    expect(started).toEqual(['first', 'second', 'third']);
  });

  test('the deadline holds for the whole wait when the turn slips', async () => {
    const { clock, strategy, calls } = setUp({ algorithm: 'token-bucket', limit: 1, maxWaitMs: 2000 });
    const times = calls(3);
    strategy.setIntervalMs(1500);
    await clock.advance(5000);
    expect(await times).toEqual([0, 1500, refusal(1500, 1500)]);
  });

  test('maxWaiters bounds each key, and is freed as callers are served', async () => {
    const { clock, call, calls } = setUp({ limit: 1, maxWaitMs: Infinity, maxWaiters: 2 });
    const first = calls(4);
    const other = Promise.all([call({ key: 'other' }), call({ key: 'other' })]);
    await clock.advance(1000);
    const second = calls(2);
    await clock.advance(5000);
    expect(await first).toEqual([0, 1000, 2000, refusal(0, 3000)]);
    expect(await second).toEqual([3000, refusal(1000, 3000)]);
    expect(await other).toEqual([0, 1000]);
  });

  test('uniform keeps 5,000 a second though timers are late', async () => {
    const { clock, calls } = setUp({ algorithm: 'uniform', limit: 5000, maxWaitMs: Infinity });
    const times = calls(5000);
    await clock.advance(1100, { lateMs: 3 });
    expect((await times).at(-1)).toBe(1000);
  });

  test('whoever is not refused at once runs in order and in time', async () => {
    const upTo = (max, min = 1) => fc.integer({ min, max });
    const arrivals = fc.array(fc.tuple(upTo(40, 0), upTo(3)), { minLength: 5, maxLength: 25 });
    const check = async (algorithm, limit, intervalMs, maxWaitMs, timeline) => {
      const { clock, strategy, call } = setUp({ algorithm, limit, intervalMs, maxWaitMs });
      const outcomes = [];
      for (const [gapMs, cost] of timeline) {
        await clock.advance(gapMs);
        const arrivedAt = clock.now();
        outcomes.push(call({ cost: Math.min(cost, strategy.burst) }).then((ranAt) => ({ arrivedAt, ranAt })));
      }
      await clock.advance(maxWaitMs);
      const all = await Promise.all(outcomes);
      const ran = all.filter(({ ranAt }) => !ranAt.error);
      expect(all.filter(({ arrivedAt, ranAt }) => ranAt.error && ranAt.at > arrivedAt)).toEqual([]);
      expect(ran.filter(({ arrivedAt, ranAt }) => ranAt > arrivedAt + maxWaitMs)).toEqual([]);
      expect(ran).toEqual(ran.toSorted((a, b) => a.ranAt - b.ranAt));
      expect(clock.foregroundTimers).toBe(0);
    };
    const property = fc.asyncProperty(
      fc.constantFrom(...ALGORITHMS),
      upTo(5),
      upTo(300, 20),
      upTo(600),
      arrivals,
      check,
    );
    await fc.assert(property, { seed: 3, numRuns: 200 });
  });
});

describe('aborting', () => {
  const reason = new Error('stop');

  test('before the call spends nothing', async () => {
    const { strategy, call } = setUp();
    expect(await call({ signal: AbortSignal.abort(reason) })).toEqual({ at: 0, error: reason });
    expect(await strategy.callsInInterval()).toBe(0);
  });

  test.each(ALGORITHMS)('between the grant and the start spends nothing under %s', async (algorithm) => {
    const { strategy, call } = setUp({ algorithm, limit: 1 });
    const controller = new AbortController();
    const aborted = call({ signal: controller.signal });
    controller.abort(reason);
    expect(await aborted).toEqual({ at: 0, error: reason });
    expect(await strategy.callsInInterval()).toBe(0);
    expect([await call(), await call()]).toEqual([0, refusal(0, 1000)]);
  });

  test('by a caller admitted in the same round gives the permit to the next', async () => {
    const { clock, strategy, call, calls } = setUp({ limit: 2, maxWaitMs: 5000 });
    const controller = new AbortController();
    await calls(2);
    const winner = strategy.execute(() => controller.abort(reason));
    const others = Promise.all([call({ signal: controller.signal }), call(), call()]);
    await clock.advance(3000);
    await winner;
    expect(await others).toEqual([{ at: 1000, error: reason }, 1000, 2000]);
  });

  test.each([
    ['alike', [1, 1, 1, 1], 1],
    ['mixed', [2, 1, 1], 2],
  ])('frees exactly its own place among %s costs', async (_, [first, ...rest], freed) => {
    const { clock, call } = setUp({ algorithm: 'token-bucket', limit: 1, burst: 2, maxWaitMs: 4000 });
    const controller = new AbortController();
    await call({ cost: 2 });
    for (const options of [{ cost: first, signal: controller.signal }, ...rest.map((cost) => ({ cost }))])
      void call(options);
    controller.abort(reason);
    const latecomers = Promise.all([call({ cost: freed }), call()]);
    await clock.advance(5000);
    expect(await latecomers).toEqual([4000, refusal(0, 5000)]);
  });

  test('during the wait ends it, and gives the turn to the next caller', async () => {
    const onOverLimit = jest.fn();
    const { clock, call } = setUp({ limit: 1, maxWaitMs: 2000, onOverLimit });
    const controller = new AbortController();
    const times = Promise.all([call(), call({ signal: controller.signal }), call()]);
    await clock.advance(30);
    controller.abort(reason);
    const latecomer = call();
    await clock.advance(3000);
    expect(await times).toEqual([0, { at: 30, error: reason }, 1000]);
    expect(await latecomer).toBe(2000);
    expect(onOverLimit).not.toHaveBeenCalled();
  });

  test('of everyone leaves no timer', async () => {
    const { clock, call } = setUp({ limit: 1, maxWaitMs: 60_000 });
    const controller = new AbortController();
    const all = Promise.all(Array.from({ length: 20 }, () => call({ signal: controller.signal })));
    controller.abort(reason);
    expect((await all).slice(1)).toEqual(Array(19).fill({ at: 0, error: reason }));
    expect(clock.foregroundTimers).toBe(0);
  });
});

describe('the over-limit handler', () => {
  test('is awaited once before the throw, with its context and extra arguments', async () => {
    const { clock, strategy, call } = setUp({ limit: 2 });
    const seen = [];
    strategy.setOverLimitHandler(async (...args) => seen.push(await Promise.resolve(args)), 'a', 2);
    await call({ key: 'k', cost: 2 });
    await clock.advance(100);
    expect(await call({ key: 'k' })).toEqual(refusal(100, 900));
    expect(seen).toEqual([
      [{ limit: 2, intervalMs: 1000, callsInInterval: 2, retryAfterMs: 900, key: 'k' }, 'a', 2],
    ]);
  });

  test('gives the caller its own error', async () => {
    const error = new Error('mine');
    const { calls } = setUp({ limit: 1, onOverLimit: () => Promise.reject(error) });
    expect(await calls(2)).toEqual([0, { at: 0, error }]);
  });
});

describe('setters, counter and reset', () => {
  test('chain, and show in the properties', () => {
    const strategy = new RateLimitStrategy();
    expect(
      strategy
        .setLimit(3)
        .setIntervalMs(50)
        .setMaxWaitMs(7)
        .setAlgorithm('uniform')
        .setOverLimitHandler(() => {}),
    ).toBe(strategy);
    expect(strategy).toMatchObject({ limit: 3, intervalMs: 50, maxWaitMs: 7, algorithm: 'uniform' });
    expect(strategy.setMaxWaitMs().setAlgorithm()).toMatchObject({ maxWaitMs: 0, algorithm: 'fixed-window' });
  });

  test.each([
    ['fixed-window', 'setLimit', 1, 1],
    ['fixed-window', 'setIntervalMs', 5000, 1],
    ['token-bucket', 'setLimit', 1, 1],
    ['uniform', 'setAlgorithm', 'uniform', 1],
    ['uniform', 'setLimit', 1, 0],
    ['uniform', 'setIntervalMs', 5000, 0],
    ['uniform', 'setAlgorithm', 'fixed-window', 0],
    ['fixed-window', 'setAlgorithm', 'uniform', 0],
  ])('under %s, %s(%j) leaves a count of %i', async (algorithm, setter, value, count) => {
    const { strategy, call } = setUp({ algorithm, limit: 1 });
    await call();
    strategy[setter](value);
    expect(await strategy.callsInInterval()).toBe(count);
    expect(strategy.tryAcquireSync().allowed).toBe(count === 0);
  });

  test('a longer interval keeps the count past the end of the old one', async () => {
    const { clock, strategy, call } = setUp({ limit: 1 });
    await call();
    strategy.setIntervalMs(60_000);
    await clock.advance(30_000);
    expect(await call()).toEqual(refusal(30_000, 30_000));
  });

  test('a higher limit and a reset reach callers who wait', async () => {
    const { clock, strategy, calls } = setUp({ limit: 1, maxWaitMs: Infinity });
    const times = calls(3);
    await clock.advance(10);
    strategy.setLimit(2);
    await clock.advance(10);
    expect(await strategy.reset()).toBe(strategy);
    expect(await times).toEqual([0, 10, 20]);
  });

  test('a lower limit refuses waiters that no longer fit', async () => {
    const { clock, strategy, call } = setUp({ limit: 5, maxWaitMs: Infinity });
    const outcomes = Promise.all([call({ cost: 5 }), call({ cost: 1 }), call({ cost: 5 })]);
    strategy.setLimit(2);
    await clock.advance(1000);
    expect((await outcomes)[2].error).toBeInstanceOf(NeverFitsError);
  });

  test.each(ALGORITHMS)(
    'callsInInterval counts permits under %s until the interval ends',
    async (algorithm) => {
      const { clock, strategy, call } = setUp({ algorithm, limit: 2 });
      await call();
      await clock.advance(500);
      await call();
      await call();
      await clock.advance(499);
      expect(await strategy.callsInInterval()).toBe(algorithm === 'token-bucket' ? 3 : 2);
      await clock.advance(1);
      expect(await strategy.callsInInterval()).toBe(0);
    },
  );
});

describe('nested steps', () => {
  test('pass the outer limit, then the inner, with the key and arguments', async () => {
    const [outer, inner] = [new RateLimitStrategy({ intervalMs: 1e6 }), setUp({ limit: 1 }).strategy];
    const both = outer.wrap(inner).wrap(new ConcurrencyLimiter({ limit: 1 }));
    expect(await both.execute((text) => `${text}!`, { args: ['hi'], key: 'k' })).toBe('hi!');
    await expect(both.execute(() => 1, { key: 'k' })).rejects.toBeInstanceOf(RateLimitExceededError);
    expect([await outer.callsInInterval('k'), await inner.callsInInterval('k')]).toEqual([2, 1]);
  });

  test('a step can be the operation, and gets the signal', async () => {
    const { signal } = new AbortController();
    const step = { execute: (operation, options) => [operation(), options.signal] };
    expect(await new RateLimitStrategy().execute(step, { args: [(n) => n + 1, 1], signal })).toEqual([
      2,
      signal,
    ]);
  });
});

describe('bad input', () => {
  const redis = new RedisStore({ evalsha() {} });

  test.each([
    [{ limit: 0 }, 'limit must be'],
    [{ maxWaitMs: -1 }, 'maxWaitMs must be'],
    [{ maxWaitMs: NaN }, 'maxWaitMs must be'],
    [{ maxWaiters: 0 }, 'maxWaiters must be'],
    [{ storeTimeoutMs: 0 }, 'storeTimeoutMs must be'],
    [{ onStoreError: 'ignore' }, 'onStoreError must be'],
    [{ store: {} }, 'store must be'],
    [{ store: redis }, 'name is required'],
    [{ name: '' }, 'name must be'],
    [{ interval: 5 }, 'Unknown option interval'],
  ])('is named at construction (%#)', (options, message) => {
    expect(() => new RateLimitStrategy(options)).toThrow(message);
    expect(() => new ConcurrencyLimiter({ limit: 1, ...options })).toThrow(message);
  });

  test('is named at the call, and changes nothing', async () => {
    const { strategy } = setUp();
    await expect(strategy.execute('() => 1')).rejects.toThrow('operation must be');
    await expect(strategy.execute(() => 1, { args: 1 })).rejects.toThrow('args must be');
    await expect(strategy.execute(() => 1, { cost: -1 })).rejects.toThrow('cost must be');
    await expect(strategy.tryAcquire({ key: {} })).rejects.toThrow('key must be');
    expect(() => strategy.setLimit(undefined)).toThrow('limit must be');
    expect(() => strategy.setAlgorithm('leaky')).toThrow('algorithm must be');
    expect(() => strategy.setOverLimitHandler('text')).toThrow('handler must be');
    expect(() => new RateLimitStrategy({ store: redis, name: 'n' }).tryAcquireSync()).toThrow(
      'needs a MemoryStore',
    );
    expect([strategy.limit, strategy.algorithm, await strategy.callsInInterval()]).toEqual([
      10,
      'fixed-window',
      0,
    ]);
  });
});

test("a concurrency limiter leaves no lasting timer, so jest's fake ones run out", async () => {
  jest.useFakeTimers();
  try {
    const limiter = new ConcurrencyLimiter({ limit: 1, maxWaitMs: Infinity });
    const work = () => new Promise((resolve) => setTimeout(resolve, 100, 'done'));
    const results = Promise.all([limiter.execute(work), limiter.execute(work)]);
    await jest.advanceTimersByTimeAsync(200);
    expect(await results).toEqual(['done', 'done']);
    await jest.advanceTimersByTimeAsync(2000);
    expect(jest.getTimerCount()).toBe(0);
  } finally {
    jest.useRealTimers();
  }
});

describe('on a shared store whose answer comes after its write', () => {
  function slowStore(onWritten) {
    const memory = new MemoryStore();
    const update = async (job) => {
      const result = memory.update(job);
      await onWritten();
      return result;
    };
    return { memory, store: { shared: true, clock: memory.clock, update } };
  }

  test('a call aborted meanwhile spends nothing', async () => {
    const controller = new AbortController();
    const { store } = slowStore(() => controller.abort('gone'));
    const strategy = new RateLimitStrategy({ store, name: 'one', limit: 1, intervalMs: 3_600_000 });
    await expect(strategy.execute(() => {}, { signal: controller.signal })).rejects.toBe('gone');
    await new Promise(setImmediate);
    expect(await strategy.callsInInterval()).toBe(0);
  });

  test('a call let through because the answer was lost leaves no slot behind', async () => {
    const onWritten = jest.fn().mockRejectedValueOnce(new StoreUnavailableError('lost'));
    const { memory, store } = slowStore(onWritten);
    const limiter = new ConcurrencyLimiter({ store, name: 'one', limit: 1, onStoreError: 'allow' });
    expect(await limiter.execute(() => 'ran')).toBe('ran');
    expect(memory.size).toBe(0);
  });

  test("resetting one key asks nothing about other keys' waiters", async () => {
    const onWritten = jest.fn();
    const { store } = slowStore(onWritten);
    const options = { store, name: 'one', limit: 1, intervalMs: 3_600_000, maxWaitMs: Infinity };
    const strategy = new RateLimitStrategy(options);
    const controller = new AbortController();
    const call = (key) =>
      strategy.execute(() => key, { key, signal: controller.signal }).catch(() => 'aborted');
    await Promise.all([call('a'), call('b')]);
    const [a, b] = [call('a'), call('b')];
    await new Promise(setImmediate);
    onWritten.mockClear();
    await strategy.reset('a');
    expect([await a, onWritten.mock.calls.length]).toEqual(['a', 2]);
    controller.abort();
    expect(await b).toBe('aborted');
  });
});

test('long keys are counted apart, and are not kept whole in memory', async () => {
  const store = new MemoryStore({ clock: new ManualClock() });
  const strategy = new RateLimitStrategy({ store, name: 'n', limit: 1 });
  const [one, other] = ['a', 'b'].map((end) => ({ key: 'x'.repeat(20_000) + end }));
  expect([one, other, one].map((each) => strategy.tryAcquireSync(each).allowed)).toEqual([true, true, false]);
  expect([...store.statesOf('rate:1:n:').keys()].join().length).toBeLessThan(100);
  await strategy.reset(one.key);
  expect([one, other].map((each) => strategy.tryAcquireSync(each).allowed)).toEqual([true, false]);
});

test("a reset wakes its own key's waiters, alone or in a stack, and no others", async () => {
  const store = new MemoryStore({ clock: new ManualClock() });
  const [users, all] = [1, 100].map((limit) => new RateLimitStrategy({ store, limit, maxWaitMs: Infinity }));
  for (const key of [1, 10]) users.tryAcquireSync({ key });
  void users.execute(() => {}, { key: 10 });
  const stacked = admit([all.demand({}), users.demand({ key: 1 })]);
  const update = jest.spyOn(store, 'update');

  await users.reset(1);
  expect((await stacked).allowed).toBe(true);
  expect(update.mock.calls.map(([{ cells }]) => cells.at(-1).key)).toEqual(['1', '1']);
});
