// What every store must do as its clock moves, with several instances on one key.
import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { admit } from '../../src/rate-limiting/core/admission.ts';
import { ALGORITHMS } from '../../src/rate-limiting/core/policy.ts';
import { ConcurrencyLimiter, MemoryStore, RateLimitStrategy } from '../../src/rate-limiting/index.ts';
import { times } from '../support/api.ts';
import { eventually, sleep } from '../support/processes.ts';
import { allBackends, lossesIn, sharedBackends } from './backends.ts';
import { ManualClock } from './manual-clock.ts';

const HOUR = 3_600_000;
const upTo = (max, min = 1) => fc.integer({ min, max });
const admitted = (decisions) => decisions.filter(({ allowed }) => allowed).length;

for (const kind of allBackends.filter(
  ({ title }) => !['Valkey', 'Redis Cluster', 'node-redis'].includes(title),
)) {
  kind.describeIt(`the ${kind.title} store`, () => {
    const time = { shiftMs: 0 };
    let [backend, stores] = [];
    beforeAll(async () => {
      backend = await kind.start();
      stores = backend.connectShifted(4, time);
    });
    afterAll(() => backend?.stop());

    const instances = (options, Limiter = RateLimitStrategy, name = randomUUID()) =>
      stores.map((store) => new Limiter({ store, name, storeTimeoutMs: 30_000, ...options }));
    /** The store's clock, give or take a round trip. Intervals are hours, so that a slow machine is no error. */
    const now = () => performance.now() + time.shiftMs;

    test('a sliding window stays within its limit, fills it, and admits at retryAfterMs', async () => {
      const intervalMs = 100 * HOUR;
      const check = async (limit, gaps) => {
        const strategies = instances({ algorithm: 'sliding-window', limit, intervalMs });
        const grants = [];
        const start = now();
        for (let step = 0; now() - start < 3 * intervalMs; step++) {
          const from = now();
          const ask = (index) => strategies[(step + index) % 4].tryAcquire();
          const decisions = await Promise.all(times(Math.ceil(limit / 8), ask));
          grants.push(...times(admitted(decisions), () => ({ from, to: now() })));
          time.shiftMs += (gaps[step % gaps.length] * intervalMs) / 200;
        }
        const tooClose = grants.filter(
          ({ from }, index) => grants[index + limit]?.to - from < intervalMs - 1000,
        );
        expect(tooClose).toEqual([]);
        expect(grants.length).toBeGreaterThanOrEqual(0.9 * 3 * limit);

        let refusal;
        while ((refusal = await strategies[0].tryAcquire({ cost: limit })).allowed);
        time.shiftMs += refusal.retryAfterMs - HOUR;
        expect((await strategies[1].tryAcquire({ cost: limit })).allowed).toBe(false);
        time.shiftMs += HOUR + 5;
        expect((await strategies[2].tryAcquire({ cost: limit })).allowed).toBe(true);
      };
      const gaps = fc.array(upTo(15, 5), { minLength: 1, maxLength: 5 });
      await fc.assert(fc.asyncProperty(upTo(120), gaps, check), { seed: 3, numRuns: 4 });
    });

    test.each(ALGORITHMS)(
      '%s resumes within an interval of the clock stepping back an hour',
      async (algorithm) => {
        const [one, other] = instances({ algorithm, limit: 1, intervalMs: 60_000 });
        await one.tryAcquire();
        time.shiftMs -= HOUR;
        const refusal = await other.tryAcquire();
        expect([refusal.allowed, refusal.retryAfterMs <= 60_000]).toEqual([false, true]);
        time.shiftMs += 60_005;
        expect([(await one.tryAcquire()).allowed, (await other.tryAcquire()).allowed]).toEqual([true, false]);
      },
    );

    test('a waiter is served although the clock steps back during its wait', async () => {
      const [one] = instances({ limit: 1, intervalMs: 300, maxWaitMs: 20_000 });
      await one.tryAcquire();
      const waiting = one.execute(() => 'ran');
      time.shiftMs -= HOUR;
      expect(await waiting).toBe('ran');
    });

    test('a block lasts blockMs from the first refusal, on every instance, until a reset', async () => {
      const [one, other, third] = instances({ limit: 2, intervalMs: HOUR, blockMs: 10 * HOUR });
      const decisions = await Promise.all(times(40, (index) => [one, other][index % 2].tryAcquire()));
      expect(admitted(decisions)).toBe(2);
      time.shiftMs += 9 * HOUR;
      expect(Math.round((await third.tryAcquire()).retryAfterMs / HOUR)).toBe(1);
      time.shiftMs += HOUR + 1000;
      expect((await one.tryAcquire({ cost: 2 })).allowed).toBe(true);
      expect(Math.round((await other.tryAcquire()).retryAfterMs / HOUR)).toBe(10);
      await third.reset();
      expect((await one.tryAcquire()).allowed).toBe(true);
    });

    test.each(ALGORITHMS.filter((name) => name !== 'uniform'))(
      'under %s, failures block only once the last of them has ended',
      async (algorithm) => {
        const strategies = instances({ algorithm, limit: 3, intervalMs: HOUR, blockMs: 10 * HOUR });
        const guess = async (index) => admit([{ ...strategies[index % 4].demand({}), countsFailures: true }]);
        // One instance's idea of the store's clock may lag another's by a round trip.
        const waitInHours = async () => Math.ceil(((await guess(0)).retryAfterMs - 10_000) / HOUR);
        const running = (await Promise.all(times(20, guess))).filter(({ allowed }) => allowed);
        expect(running).toHaveLength(3);
        await Promise.all([running[0].finish(false), running[1].finish(false)]);
        expect(await waitInHours()).toBe(1);
        await running[2].finish(true);
        await (await guess(1)).finish(false);
        expect(await waitInHours()).toBe(10);
      },
    );

    if (!sharedBackends.includes(kind)) return;

    test("a dead holder's slot returns within a lease of the clock stepping back an hour", async () => {
      const name = randomUUID();
      const store = backend.connectShifted(1, time)[0];
      const holder = new ConcurrencyLimiter({
        store,
        name,
        limit: 1,
        leaseMs: 600_000,
        storeTimeoutMs: 30_000,
      });
      await new Promise((entered) => void holder.execute(() => new Promise(() => entered())));
      const [other] = instances({ limit: 1 }, ConcurrencyLimiter, name);
      time.shiftMs -= HOUR;
      await expect(other.execute(() => {})).rejects.toThrow('Concurrency limit');
      time.shiftMs += 600_005;
      await eventually(() => other.execute(() => true), 5000);
    });

    test('instances that take turns on a key decide as one process would', async () => {
      const steps = fc.array(fc.tuple(upTo(3, 0), upTo(4), fc.constantFrom(0, 0, 0, 0, 7, 31)), {
        minLength: 40,
        maxLength: 40,
      });
      const check = async (algorithm, limit, timeline) => {
        // 7 and 31 hours never add up to within an hour of an edge, which is at 100 and a half.
        const policy = { algorithm, limit, intervalMs: 100.5 * HOUR };
        const clock = new ManualClock();
        const model = new RateLimitStrategy({ ...policy, store: new MemoryStore({ clock }) });
        const strategies = instances(policy);
        for (const [instance, cost, hours] of timeline) {
          clock.time += hours * HOUR;
          time.shiftMs += hours * HOUR;
          const { allowed, remaining } = model.tryAcquireSync({ cost });
          expect(await strategies[instance].tryAcquire({ cost })).toMatchObject({ allowed, remaining });
        }
      };
      const algorithms = fc.constantFrom('fixed-window', 'sliding-window', 'token-bucket');
      await fc.assert(fc.asyncProperty(algorithms, fc.constantFrom(13, 29), steps, check), {
        seed: 3,
        numRuns: 9,
      });
    });

    /** Each instance takes `rounds` permits, one at a time. Gives the decisions, and how many swaps were lost. */
    async function race(take, rounds) {
      const spies = stores.map((store) => jest.spyOn(store, 'swap'));
      const decisions = [];
      for (let round = 0; round < rounds; round++) decisions.push(...(await Promise.all(times(4, take))));
      const lost = await lossesIn(spies);
      spies.forEach((spy) => spy.mockRestore());
      return { decisions, lost };
    }

    test.each([
      ['fixed-window', 0],
      ['sliding-window', 0],
      ['token-bucket', 0],
      ['fixed-window', 10],
    ])('instances draw on one %s key without conflicts, with maxWaitMs %i', async (algorithm, maxWaitMs) => {
      const strategies = instances({ algorithm, limit: 300, intervalMs: 1000 * HOUR, maxWaitMs });
      const take = async (index) => (await admit([strategies[index].demand({})])).standings[0];
      await race(take, 10);
      const { decisions, lost } = await race(take, 50);
      expect(lost).toBeLessThan(10);
      expect(decisions.map(({ remaining }) => remaining).sort((a, b) => a - b)).toEqual(
        times(200, (n) => 60 + n),
      );
      expect(admitted((await race(take, 20)).decisions)).toBe(60);
    });

    test.each([0, 10])(
      'a call keeps to its own limit beside a higher one on its key, with maxWaitMs %i',
      async (maxWaitMs) => {
        const name = randomUUID();
        const under = (limit) => instances({ limit, intervalMs: HOUR, maxWaitMs }, RateLimitStrategy, name);
        const [[high, other], [low]] = [under(100), under(20)];
        for (const each of [high, other, high, other, high, other, high]) await each.tryAcquire();
        await other.tryAcquire({ cost: 30 });
        const decisions = await Promise.all([high, low, high].map(async (each) => admit([each.demand({})])));
        expect(decisions.map(({ allowed }) => allowed)).toEqual([true, false, true]);
      },
    );

    test.each([1, 3])(
      'the last permits go to calls of cost %i, and the rest are refused, by one offer',
      async (cost) => {
        const [one, other] = instances({ limit: 20, intervalMs: HOUR });
        for (const each of [one, other, one, other, one, other]) await each.tryAcquire();
        await one.tryAcquire({ cost: 7 });
        const spy = jest.spyOn(stores[1], 'swap');
        const decisions = await Promise.all(times(16, () => other.tryAcquire({ cost })));
        const replies = await Promise.all(spy.mock.results.map(({ value }) => value));
        spy.mockRestore();
        const fitting = Math.floor(7 / cost);
        expect(decisions.map(({ allowed }) => allowed)).toEqual(times(16, (index) => index < fitting));
        expect(await one.callsInInterval()).toBe(13 + fitting * cost);
        expect(replies.flatMap(({ draws }) => draws).length).toBeGreaterThan(0);
      },
    );

    test('instances that start together at a distance soon stop losing to each other', async () => {
      const options = { name: randomUUID(), limit: 1e6, intervalMs: HOUR, storeTimeoutMs: 30_000 };
      const distant = backend.connectShifted(8, time);
      const spies = distant.map((store) => {
        const swap = store.swap.bind(store);
        return jest.spyOn(store, 'swap').mockImplementation(async (request) => sleep(4, await swap(request)));
      });
      const strategies = distant.map((store) => new RateLimitStrategy({ store, ...options }));
      await Promise.all(strategies.map((each) => each.callsInInterval()));
      const takeMany = async (strategy) => {
        for (let call = 0; call < 30; call++) await strategy.tryAcquire();
      };
      await Promise.all(strategies.map(takeMany));
      expect(await lossesIn(spies)).toBeLessThan(80);
      expect(await strategies[0].callsInInterval()).toBe(240);
    });

    test('a call with its own key and a busy one draws on both or neither', async () => {
      const [each, all] = [3, 50].map((limit) => instances({ limit, intervalMs: HOUR }));
      let calls = 0;
      const take = (index) => admit([each[index].demand({ key: calls++ % 19 }), all[index].demand({})]);
      expect(admitted((await race(take, 30)).decisions)).toBe(50);
      const counts = await Promise.all(times(19, (key) => each[0].callsInInterval(key)));
      expect([counts.reduce((a, b) => a + b), Math.max(...counts)]).toEqual([50, 3]);
    });

    test('a ledger stays short, and starts with the eight numbers that Weir 0.1.0 reads', async () => {
      const strategies = instances({ limit: 1000, intervalMs: HOUR });
      await race((index) => strategies[index].tryAcquire(), 40);
      const spy = jest.spyOn(stores[0], 'swap');
      await strategies[1].tryAcquire();
      await strategies[0].tryAcquire();
      const [[, ledger]] = (await spy.mock.results.at(-1).value).draws;
      spy.mockRestore();
      const [, , , count, ...policy] = ledger.split(' ').slice(0, 8).map(Number);
      expect([count, policy]).toEqual([162, [0, 1000, HOUR, 1000]]);
      expect(ledger.split(';').length).toBeLessThan(9);
    });
  });
}
