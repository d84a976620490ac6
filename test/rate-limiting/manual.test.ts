import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Controller, Get } from '@nestjs/common';
import { transformSync } from '@swc/core';
import * as nest from '../../src/nest.ts';
import * as rateLimit from '../../src/rate-limiting/index.ts';
import { createDatabase, describeWithPostgres } from '../support/postgres.ts';
import { startRedis } from '../support/redis-server.ts';
import { describeWithRedis } from './backends.ts';
import { startApp } from './nest-app.ts';

const page = readFileSync(join(__dirname, '../../docs/rate-limiting.md'), 'utf8');
const examples = [...page.matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => code);
const [calls, steps, sharing, decorators, throttler, ...untested] = examples;
const entries = { 'weir-bus/nest': nest, 'weir-bus/rate-limit': rateLimit };

/** Runs an example, and checks that each `console.log` printed what its comment says. */
async function run(example, env) {
  const jsc = {
    target: 'es2022',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true },
  };
  const { code } = transformSync(example, { jsc, module: { type: 'commonjs' } });
  const [exports, printed] = [{}, []];
  const AsyncFunction = run.constructor;
  const load = (name) => entries[name] ?? require(name);
  const log = (value) => printed.push(String(value));
  await new AsyncFunction('require', 'exports', 'console', 'process', code)(load, exports, { log }, { env });
  expect(printed).toEqual([...example.matchAll(/console\.log.*; \/\/ (.*)/g)].map(([, text]) => text));
  return exports;
}

describe("the rate limiting page's examples", () => {
  test('print what they say, and each has a test', async () => {
    await run(calls);
    await run(steps);
    expect(untested).toEqual([]);
  });

  test('limit routes', async () => {
    const signIn = { canActivate: (context) => Boolean((context.getArgByIndex(0).user = { id: 1 })) };
    const { AppModule } = await run(decorators);
    const { call } = await startApp(
      { imports: [AppModule] },
      { prepare: (app) => app.useGlobalGuards(signIn) },
    );
    const policy = async (path, method) => (await call(path, { method })).headers.get('ratelimit-policy');
    expect(await policy('reports')).toBe('"default";q=60;w=60');
    expect(await policy('reports', 'POST')).toBe('"second";q=10;w=1, "day";q=100;w=86400');
    expect(await policy('reports/status')).toBeNull();
  });

  test('keep ThrottlerGuard', async () => {
    @Controller()
    class Routes {
      @Get() read() {}
    }
    const { statuses } = await startApp({
      imports: [(await run(throttler)).AppModule],
      controllers: [Routes],
    });
    expect(await statuses(...Array(6).fill(''))).toEqual([200, 200, 200, 200, 200, 429]);
  });

  describeWithRedis('with Redis', () => {
    describeWithPostgres('and PostgreSQL', () => {
      test('share a limit', async () => {
        const [redis, database] = await Promise.all([startRedis(), createDatabase()]);
        const env = { REDIS_URL: `redis://${redis.host}:${redis.port}`, DATABASE_URL: database.url };
        await expect(
          run(sharing, env).finally(() => Promise.all([redis.stop(), database.drop()])),
        ).resolves.toEqual({});
      });
    });
  });
});
