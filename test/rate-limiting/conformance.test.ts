import { fork } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { WeirThrottlerStorage } from '../../src/nest.ts';
import { admit, withdraw } from '../../src/rate-limiting/core/admission.ts';
import { toPatience } from '../../src/rate-limiting/core/call-options.ts';
import { systemClock } from '../../src/rate-limiting/core/clock.ts';
import { ALGORITHMS } from '../../src/rate-limiting/core/policy.ts';
import {
  ConcurrencyLimiter,
  ConcurrencyLimitExceededError,
  RateLimitStrategy,
} from '../../src/rate-limiting/index.ts';
import { eventually, sleep, stopProcess } from '../support/processes.ts';
import { allBackends, sharedBackends } from './backends.ts';

const HOUR = 3_600_000;
const patient = { storeTimeoutMs: 30_000 };
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const admitted = (decisions) => decisions.filter(({ allowed }) => allowed).length;

/** Holds a slot until the returned function is called. */
async function hold(limiter, options) {
  let [finished, finish] = [];
  await new Promise((entered, failed) => {
    finished = limiter
      .execute(() => new Promise((resolve) => entered((finish = resolve))), options)
      .catch(failed);
  });
  return () => (finish(), finished);
}

for (const kind of allBackends) {
  kind.describeIt(`the ${kind.title} store`, () => {
    let backend;
    let stores;
    beforeAll(async () => {
      backend = await kind.start();
      stores = [backend.connect(), backend.connect()];
    });
    afterAll(() => backend?.stop());

    /** One limit, as two instances see it. */
    const twice = (Limiter, options, name = randomUUID()) =>
      stores.map((store) => new Limiter({ store, name, ...patient, ...options }));

    // First, while no other test has left keys behind.
    test('forgets one-off keys', async () => {
      const [strategy] = twice(RateLimitStrategy, { intervalMs: 100 });
      const keys = kind.title === 'Redis' || kind.title === 'PostgreSQL' ? 25_000 : 1000;
      expect(admitted(await times(keys, (key) => strategy.tryAcquire({ key })))).toBe(keys);
      expect(await backend.keyCount()).toBeGreaterThan(0);
      await eventually(async () => (await backend.keyCount()) === 0, 40_000);
    });

    test.each(ALGORITHMS)('%s is exact under 1,000 parallel calls', async (algorithm) => {
      const strategies = twice(RateLimitStrategy, { algorithm, limit: 5, intervalMs: HOUR });
      const expected = algorithm === 'uniform' ? 1 : 5;
      expect(admitted(await times(1000, (index) => strategies[index % 2].tryAcquire()))).toBe(expected);
      expect(await strategies[1].callsInInterval()).toBe(expected);
    });

    test('admits exactly the limit of parallel calls on a new key, and again at rollover', async () => {
      const time = { shiftMs: 0 };
      const options = { name: randomUUID(), limit: 20, intervalMs: HOUR, ...patient };
      const strategies = backend
        .connectShifted(2, time)
        .map((store) => new RateLimitStrategy({ store, ...options }));
      for (let window = 0; window < 3; window++, time.shiftMs += HOUR + 1000)
        expect(admitted(await times(50, (index) => strategies[index % 2].tryAcquire()))).toBe(20);
    });

    test.concurrent.each(ALGORITHMS)(
      '%s admits at retryAfterMs, however often it refused',
      async (algorithm) => {
        const [one, other] = twice(RateLimitStrategy, { algorithm, limit: 1, intervalMs: 2000 });
        const start = performance.now();
        await one.tryAcquire();
        await sleep(200);
        const refusals = await times(10, () => other.tryAcquire());
        const { retryAfterMs } = refusals.at(-1);
        expect(admitted(refusals)).toBe(0);
        expect(retryAfterMs).toBeGreaterThanOrEqual(2000 - (performance.now() - start) - 3);
        expect(retryAfterMs).toBeLessThan(1950);
        await sleep(retryAfterMs);
        expect((await other.tryAcquire()).allowed).toBe(true);
      },
    );

    test.concurrent('an idle bucket holds one burst', async () => {
      const [one, other] = twice(RateLimitStrategy, {
        algorithm: 'token-bucket',
        limit: 1,
        intervalMs: 20,
        burst: 500,
      });
      await one.tryAcquire();
      await sleep(200);
      expect(await other.tryAcquire({ cost: 500 })).toMatchObject({ allowed: true, remaining: 0 });
      expect((await one.tryAcquire({ cost: 500 })).allowed).toBe(false);
    });

    test('serves waiters in order, and no faster than 5,000 a second', async () => {
      const strategies = twice(RateLimitStrategy, { algorithm: 'uniform', limit: 5000, maxWaitMs: Infinity });
      const orders = [[], []];
      const start = performance.now();
      await times(2000, (index) => strategies[index % 2].execute(() => orders[index % 2].push(index)));
      expect(performance.now() - start).toBeGreaterThan(380);
      for (const order of orders) expect(order).toEqual(order.toSorted((a, b) => a - b));
    });

    test('a call aborted while it waits spends nothing', async () => {
      const [strategy] = twice(RateLimitStrategy, { limit: 1, intervalMs: HOUR, maxWaitMs: Infinity });
      const operation = jest.fn();
      await strategy.execute(operation);
      await expect(strategy.execute(operation, { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
        name: 'TimeoutError',
      });
      expect([operation.mock.calls.length, await strategy.callsInInterval()]).toEqual([1, 1]);
    });

    test('keeps keys and names apart, whatever they hold', async () => {
      const name = randomUUID();
      const [one, other] = twice(RateLimitStrategy, { limit: 1, intervalMs: HOUR }, name);
      const long = randomBytes(5000).toString('hex');
      const keys = [
        '',
        'a:b',
        'A:b',
        'a\0',
        'a\nb',
        '\ud800',
        '\ud801',
        'ключ',
        `"'\\{x},|`,
        '=',
        '__proto__',
        long,
        `${long}.`,
      ];
      expect(admitted(await Promise.all(keys.map((key) => one.tryAcquire({ key }))))).toBe(keys.length);
      await other.reset('a:b');
      const again = await Promise.all(keys.map((key) => one.tryAcquire({ key })));
      expect(keys.filter((_, index) => again[index].allowed)).toEqual(['a:b']);
      const [neighbour] = twice(RateLimitStrategy, { limit: 1 }, `${name}:a`);
      expect((await neighbour.tryAcquire({ key: 'b' })).allowed).toBe(true);
    });

    test('charges stacked limits all or none', async () => {
      const name = randomUUID();
      const [each, total] = [2, 31].map((limit) =>
        twice(RateLimitStrategy, { limit, intervalMs: HOUR }, name),
      );
      const rulings = await times(400, (index) => {
        const demands = [
          each[index % 2].demand({ key: `user ${index % 25}` }),
          total[index % 2].demand({ key: 'all' }),
        ];
        return admit(index % 3 ? demands : demands.toReversed());
      });
      const [counter] = twice(RateLimitStrategy, { intervalMs: HOUR }, name);
      const counts = await times(25, (user) => counter.callsInInterval(`user ${user}`));
      expect([admitted(rulings), await counter.callsInInterval('all')]).toEqual([31, 31]);
      expect([counts.reduce((a, b) => a + b), Math.max(...counts)]).toEqual([31, 2]);
    });

    test.concurrent("blocks a throttler's key for blockDuration, then counts afresh", async () => {
      const key = randomUUID();
      const storages = stores.map((store) => new WeirThrottlerStorage(store, patient));
      const hit = (index) => storages[index % 2].increment(key, HOUR, 3, 2000, 'default');
      const start = performance.now();
      expect((await times(20, hit)).filter(({ isBlocked }) => !isBlocked)).toHaveLength(3);
      const record = await eventually(() => hit(0).then((each) => !each.isBlocked && each));
      expect(performance.now() - start).toBeGreaterThan(1990);
      expect(record).toEqual({ totalHits: 1, timeToExpire: 3600, isBlocked: false, timeToBlockExpire: 0 });
    });

    test('a call that names a key twice pays once, and two policies for it are an error', async () => {
      const [one, other] = twice(RateLimitStrategy, { limit: 10, intervalMs: HOUR });
      await one.tryAcquire({ cost: 2 });
      const admission = await admit([one.demand({ cost: 5 }), one.demand({ cost: 1 })]);
      expect(await other.callsInInterval()).toBe(7);
      await withdraw(admission);
      expect(await other.callsInInterval()).toBe(2);

      const briefer = new RateLimitStrategy({ store: stores[0], name: one.name, limit: 10 });
      expect(() => admit([one.demand({}), briefer.demand({})])).toThrow(`two have '${one.name}'`);
    });

    test('calls that need the same slots in opposite orders both run', async () => {
      const patience = toPatience({ ...patient, maxWaitMs: 5000 });
      const slot = { store: stores[0], patience, space: randomUUID(), limit: 1, cost: 1, leaseMs: HOUR };
      const run = async (...keys) => {
        const { allowed, finish } = await admit(keys.map((key) => ({ ...slot, key })));
        await finish(true);
        return allowed;
      };
      expect(await Promise.all([run('a', 'b'), run('b', 'a')])).toEqual([true, true]);
    });

    test('a semaphore is never overfull, and is freed by failures too', async () => {
      const limiters = twice(ConcurrencyLimiter, { limit: 3, maxWaitMs: Infinity });
      let [running, most] = [0, 0];
      await times(40, (index) => {
        const cost = index % 5 ? 1 : 2;
        const fails = async () => {
          most = Math.max(most, (running += cost));
          await sleep(10);
          running -= cost;
          throw new Error('failed');
        };
        return expect(limiters[index % 2].execute(fails, { cost })).rejects.toThrow('failed');
      });
      expect(most).toBe(3);
    });

    test('a slot is not lost to waiters who abort or give up', async () => {
      const name = randomUUID();
      const [patientOne] = twice(ConcurrencyLimiter, { limit: 1, maxWaitMs: Infinity }, name);
      const [, brief] = twice(ConcurrencyLimiter, { limit: 1, maxWaitMs: 30 }, name);
      const [hasty] = twice(ConcurrencyLimiter, { limit: 1 }, name);
      const release = await hold(hasty);
      const signal = AbortSignal.timeout(100);
      await times(8, () =>
        expect(patientOne.execute(() => {}, { signal })).rejects.toMatchObject({ name: 'TimeoutError' }),
      );
      await expect(brief.execute(() => {})).rejects.toBeInstanceOf(ConcurrencyLimitExceededError);
      expect(await hasty.execute(() => 'entered', { key: 'other' })).toBe('entered');
      await release();
      expect(await hasty.execute(() => 'entered')).toBe('entered');
    });

    test('a busy instance does not keep a slot from another', async () => {
      const [busy, other] = twice(ConcurrencyLimiter, { limit: 1, maxWaitMs: Infinity });
      const done = new AbortController();
      const loops = times(4, async () => {
        while (!done.signal.aborted) await busy.execute(() => sleep(2));
      });
      await sleep(30);
      expect(await times(5, (index) => other.execute(() => index))).toEqual([0, 1, 2, 3, 4]);
      done.abort();
      await loops;
    });

    test.concurrent('a live holder keeps its slot past leaseMs', async () => {
      const [one, other] = twice(ConcurrencyLimiter, { limit: 1, leaseMs: 1500, maxWaitMs: 2200 });
      const release = await hold(one);
      await expect(other.execute(() => {})).rejects.toBeInstanceOf(ConcurrencyLimitExceededError);
      await release();
    });

    if (!sharedBackends.includes(kind)) return;

    test('a waiter who leaves during a round trip does not hold up the one behind it', async () => {
      const store = backend.connect();
      const options = { store, name: randomUUID(), limit: 5, intervalMs: HOUR, maxWaitMs: Infinity };
      const strategy = new RateLimitStrategy({ ...options, ...patient });
      await strategy.tryAcquire({ cost: 5 });
      const [costly, all] = [new AbortController(), AbortSignal.timeout(10_000)];
      const calls = Promise.allSettled([
        strategy.execute(() => {}, { signal: all }),
        strategy.execute(() => {}, { cost: 5, signal: costly.signal }),
        strategy.execute(() => {}, { signal: all }),
      ]);
      await sleep(200);
      const swap = store.swap.bind(store);
      store.swap = (request) => {
        const isGrant = request.swaps[0].next.length > 1;
        if (isGrant) costly.abort();
        return swap(request);
      };
      await strategy.reset();
      expect((await calls).map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
    });

    async function startInstance(settings) {
      const child = fork(join(__dirname, 'instance.js'), [
        JSON.stringify({ address: backend.address, ...settings }),
      ]);
      await once(child, 'message');
      return { child, run: async () => (child.send('go'), (await once(child, 'message'))[0]) };
    }

    test.concurrent('is exact across processes, one of them 10 minutes ahead', async () => {
      const options = {
        name: randomUUID(),
        algorithm: 'token-bucket',
        limit: 5,
        intervalMs: HOUR / 6,
        ...patient,
      };
      const instances = await times(2, (index) =>
        startInstance({ task: 'race', options, aheadMs: index * 600_000 }),
      );
      const counts = await Promise.all(instances.map(({ run }) => run()));
      await Promise.all(instances.map(({ child }) => stopProcess(child)));
      expect(counts[0] + counts[1]).toBe(5);
    });

    test.concurrent("a killed holder's slot returns after its lease", async () => {
      const options = { name: randomUUID(), limit: 1, leaseMs: 1000, ...patient };
      const { child, run } = await startInstance({ task: 'hold', options });
      const start = performance.now();
      await run();
      await stopProcess(child, 'SIGKILL');
      await new ConcurrencyLimiter({ ...options, store: stores[0], maxWaitMs: 20_000 }).execute(() => {});
      expect(performance.now() - start).toBeGreaterThan(940);
    });

    test.each([600_000, -600_000])(
      'a local clock that jumps by %i ms changes no decision',
      async (jumpMs) => {
        let shiftMs = 0;
        const store = backend.connect({ clock: { ...systemClock, now: () => systemClock.now() + shiftMs } });
        const strategy = new RateLimitStrategy({
          store,
          name: randomUUID(),
          limit: 2,
          intervalMs: 300_000,
          ...patient,
        });
        await strategy.tryAcquire();
        shiftMs = jumpMs;
        const decisions = await times(3, () => strategy.tryAcquire());
        expect(admitted(decisions)).toBe(1);
        expect(decisions[2].retryAfterMs).toBeLessThanOrEqual(300_000);
      },
    );

    test("a setter changes one instance's policy and erases no usage", async () => {
      const [one, other] = twice(RateLimitStrategy, { limit: 2, intervalMs: HOUR });
      await one.tryAcquire({ cost: 2 });
      expect((await other.setAlgorithm('uniform').tryAcquire()).allowed).toBe(false);
      expect((await other.setAlgorithm('fixed-window').setLimit(3).tryAcquire()).allowed).toBe(true);
      expect([one.limit, await one.callsInInterval()]).toEqual([2, 3]);
    });

    test('an instance far from the store is not starved on a hot key', async () => {
      const far = backend.connect();
      const swap = far.swap.bind(far);
      far.swap = async (request) => (await sleep(15), swap(request));
      const options = { name: randomUUID(), limit: 1e9, intervalMs: HOUR, ...patient };
      const [distant, ...near] = [far, ...stores].map(
        (store) => new RateLimitStrategy({ store, ...options }),
      );
      const done = new AbortController();
      let taken = 0;
      const loops = times(8, async (index) => {
        for (; !done.signal.aborted; taken++) await near[index % 2].tryAcquire();
      });
      for (let call = 0; call < 5; call++, taken++) await distant.tryAcquire();
      done.abort();
      await loops;
      expect(await distant.callsInInterval()).toBe(taken);
    });
  });
}
