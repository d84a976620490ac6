// Limits beside the rest of an application: its decorators, guards, interceptors, uploads and streams.
import { once } from 'node:events';
import { connect } from 'node:net';
import { PassThrough } from 'node:stream';
import {
  Controller,
  Get,
  Module,
  Next,
  Post,
  Scope,
  Sse,
  StreamableFile,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { RouterModule } from '@nestjs/core';
import { ExpressAdapter, FileInterceptor } from '@nestjs/platform-express';
import { Test } from '@nestjs/testing';
import { of, timeout } from 'rxjs';
import {
  ConcurrencyLimit,
  RateLimit,
  RateLimitInterceptor,
  RateLimitModule,
  SkipRateLimit,
} from '../../src/nest.ts';
import { MemoryStore, toPolicy } from '../../src/rate-limiting/index.ts';
import { times } from '../support/api.ts';
import { eventually, sleep } from '../support/processes.ts';
import { ManualClock } from './manual-clock.ts';
import { limitHeaders, platforms, route, startApp } from './nest-app.ts';

const stillStore = () => new MemoryStore({ clock: new ManualClock() });

/** Answers after `pause()`, as a store on a server does. */
function slowStore(pause = () => sleep(20)) {
  const memory = stillStore();
  const update = async (job) => (await pause(), memory.update(job));
  return { shared: true, clock: memory.clock, update, close: () => memory.close() };
}

class PlanLimits extends RateLimitInterceptor {
  limitsFor() {
    return [{ name: 'plan', key: 'all', policy: toPolicy({ limit: 2 }) }];
  }
}

const wrapping =
  ({ copiesMetadata }) =>
  (_target, _name, descriptor) => {
    const original = descriptor.value;
    descriptor.value = function (...args) {
      return original.apply(this, args);
    };
    Object.defineProperty(descriptor.value, 'name', { value: '' });
    for (const key of copiesMetadata ? Reflect.getMetadataKeys(original) : [])
      Reflect.defineMetadata(key, Reflect.getMetadata(key, original), descriptor.value);
  };

describe.each(platforms)('on %s', (platform, adapterOf) => {
  const serve = (controllers, options, prepare) =>
    startApp(
      { imports: [RateLimitModule.forRoot({ store: stillStore(), ...options })], controllers },
      { adapter: adapterOf(), prepare },
    );
  const impatient = {
    intercept: (_context, next) => next.handle().pipe(timeout({ first: 20, with: () => of('late') })),
  };

  test('an event stream answers 429, whatever limits it', async () => {
    const store = slowStore();
    const events = () => of({ data: 'hello' });
    @Controller()
    class Streams {
      @Sse('own') @RateLimit({ limit: 2 }) own() {
        return events();
      }
      @Sse('module') @UseGuards({ canActivate: () => true }) fromModule() {
        return events();
      }
      @Sse('plan') @RateLimit({ limit: 9 }) @UseInterceptors(new PlanLimits({ store })) plan() {
        return events();
      }
    }
    const { call, statuses } = await serve([Streams], { store, limits: { limit: 2 } });
    for (const path of ['own', 'module', 'plan']) {
      const first = await call(path);
      expect([first.headers.get('ratelimit'), await first.text()]).toEqual([
        expect.stringContaining('r=1'),
        expect.stringContaining('hello'),
      ]);
      expect(await statuses(path)).toEqual([200]);
      const refused = await call(path);
      expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '1']);
    }
  });

  test('a refusal that comes after the answer is dropped', async () => {
    const replies = [];
    const store = slowStore(() => new Promise((resolve) => replies.push(resolve)));
    const handler = jest.fn();
    const { statuses } = await serve(route([UseInterceptors(impatient, new PlanLimits({ store }))], handler));
    expect(await statuses('', '', '')).toEqual([200, 200, 200]);
    for (const reply of replies) reply();
    await sleep(20);
    expect([replies.length, handler.mock.calls.length]).toEqual([3, 0]);
  });

  test.each(['DEFAULT', 'REQUEST'])(
    'limits apply to a method that its constructor replaces, in scope %s',
    async (scope) => {
      @Controller({ scope: Scope[scope] })
      class Routes {
        constructor() {
          this.own = this.own.bind(this);
          this.fromModule = () => 'wrapped';
        }
        @Get('own') @RateLimit({ limit: 2 }) own() {}
        @Get('module') fromModule() {}
      }
      const { statuses } = await serve([Routes], { limits: { limit: 1 } });
      expect(await statuses('own', 'own', 'own', 'module', 'module')).toEqual([200, 200, 429, 200, 429]);
    },
  );

  test('a limit on a method that is wrapped anew at each look fails the start', async () => {
    @Controller()
    class Routes {
      constructor() {
        Object.defineProperty(this, 'read', { get: () => () => 'ok' });
      }
      @Get() @RateLimit() read() {}
    }
    await expect(serve([Routes])).rejects.toThrow('The limit on Routes.read would never apply');
  });

  test("a class's own limit overrides the skip that it inherits", async () => {
    @SkipRateLimit()
    class Base {}
    @Controller('own')
    @RateLimit({ limit: 2 })
    class Limited extends Base {
      @Get() read() {}
    }
    @Controller('skip')
    class Skipped extends Base {
      @Get() read() {}
    }
    const { statuses } = await serve([Limited, Skipped], { limits: { limit: 1 } });
    expect(await statuses('own', 'own', 'own', 'skip', 'skip')).toEqual([200, 200, 429, 200, 200]);
  });

  test('a limit outlives a decorator that replaces the method, and wrapped routes are counted apart', async () => {
    @Controller()
    class Routes {
      @Get('bare') @wrapping({ copiesMetadata: false }) @RateLimit({ limit: 1 }) bare() {}
      @Get('skip') @wrapping({ copiesMetadata: false }) @SkipRateLimit() skip() {}
      @wrapping({ copiesMetadata: true }) @Get('pair') @RateLimit({ limit: 1 }) read() {}
      @wrapping({ copiesMetadata: true }) @Post('pair') @RateLimit({ limit: 1 }) write() {}
    }
    const { statuses } = await serve([Routes], { limits: { limit: 2 } });
    const post = ['pair', { method: 'POST' }];
    expect(await statuses('bare', 'bare', 'skip', 'skip', 'skip')).toEqual([200, 429, 200, 200, 200]);
    expect(await statuses('pair', post, 'pair', post)).toEqual([200, 201, 429, 429]);
  });

  test('controllers that differ only in where they are mounted are counted apart', async () => {
    const mounted = ['v1', 'v2'].map((path) => {
      @Module({ controllers: route([RateLimit({ limit: 1 })]) })
      class Version {}
      return { path, module: Version };
    });
    const modules = mounted.map(({ module }) => module);
    const imports = [
      RateLimitModule.forRoot({ store: stillStore() }),
      ...modules,
      RouterModule.register(mounted),
    ];
    const { statuses } = await startApp({ imports }, { adapter: adapterOf() });
    expect(await statuses('v1', 'v2', 'v1', 'v2')).toEqual([200, 200, 429, 429]);
  });

  test('a request-scoped controller is limited', async () => {
    const controllers = route([RateLimit({ limit: 2 }), ConcurrencyLimit({ limit: 1 })]);
    Controller({ scope: Scope.REQUEST })(controllers[0]);
    expect(await (await serve(controllers)).statuses('', '', '')).toEqual([200, 200, 429]);
  });

  test('a limit runs after a guard that is written above it, and a subclass inherits it', async () => {
    const deny = { canActivate: (context) => !context.getArgByIndex(0).headers.deny };
    const [Base] = route([UseGuards(deny), RateLimit({ limit: 1 })]);
    @Controller()
    class Child extends Base {}
    const { statuses } = await serve([Child]);
    expect(await statuses(['', { headers: { deny: 1 } }], '', '')).toEqual([403, 200, 429]);
  });

  if (platform === 'Express') {
    test.each(['above', 'below', 'on the class of'])(
      'a refused upload is not stored, with FileInterceptor %s the limit',
      async (place) => {
        const fileFilter = jest.fn((_request, _file, done) => done(null, true));
        const [limit, upload] = [
          RateLimit({ limit: 2 }),
          UseInterceptors(FileInterceptor('file', { fileFilter })),
        ];
        const decorators = { above: [upload, limit], below: [limit, upload] }[place];
        const controllers = route([Post(), ...(decorators ?? [limit])]);
        if (!decorators) upload(controllers[0]);
        const body = new FormData();
        body.set('file', new Blob(['contents']), 'file.txt');
        const { statuses } = await serve(controllers);
        expect(await statuses(...times(4, () => ['', { method: 'POST', body }]))).toEqual([
          201, 201, 429, 429,
        ]);
        expect(fileFilter).toHaveBeenCalledTimes(2);
      },
    );
  }

  test.each(['ends', 'is left'])('a download keeps its slot until it %s', async (ending) => {
    const file = new PassThrough();
    file.write('start');
    const handler = jest.fn().mockReturnValueOnce(new StreamableFile(file));
    const { call, statuses } = await serve(route([ConcurrencyLimit({ limit: 1 })], handler));
    const download = await call('');
    expect(await statuses('', '')).toEqual([429, 429]);
    await (ending === 'ends' ? (file.end(), download.text()) : download.body.cancel());
    await eventually(async () => (await call('')).status === 200);
  });

  test("an inner interceptor's timeout does not free the slot of a handler that still runs", async () => {
    let finish;
    const handler = jest.fn().mockReturnValueOnce(new Promise((resolve) => (finish = resolve)));
    const { call, statuses } = await serve(
      route([UseInterceptors(impatient), ConcurrencyLimit({ limit: 1 })], handler),
    );
    expect(await statuses('', '')).toEqual([200, 429]);
    finish();
    await eventually(async () => (await call('')).status === 200);
  });

  test('pipelined requests whose caller leaves give their slots back', async () => {
    const finishers = [];
    const handler = () => (finishers.length < 3 ? new Promise((resolve) => finishers.push(resolve)) : 'ok');
    const cost = (context) => Number(context.getArgByIndex(0).headers.cost ?? 1);
    const { url, call } = await serve(route([ConcurrencyLimit({ limit: 3, cost })], handler));
    const socket = connect(new URL(url).port, '127.0.0.1');
    socket.write('GET / HTTP/1.1\r\nHost: weir\r\n\r\n'.repeat(3));
    await eventually(() => finishers.length === 3);
    await once(socket.destroy(), 'close');
    await sleep(20);
    for (const finish of finishers) finish();
    await eventually(async () => (await call('', { headers: { cost: 3 } })).status === 200, 5000);
  });

  test("a plan's limit and a route's are both listed, charged all or none, and both skipped", async () => {
    @Controller()
    class Routes {
      @Get('both') @RateLimit({ limit: 100 }) both() {}
      @Get('skip') @SkipRateLimit() skip() {}
    }
    const prepare = (app) => app.useGlobalInterceptors(new PlanLimits({ store: stillStore() }));
    const { call, statuses } = await serve([Routes], {}, prepare);
    expect(await statuses('both', 'both', 'both', 'skip')).toEqual([200, 200, 429, 200]);
    expect(limitHeaders(await call('both'))).toEqual([
      '"default";q=100;w=1, "plan";q=2;w=1',
      '"default";r=98;t=1, "plan";r=0;t=1',
      '1',
    ]);
  });

  test("an interceptor's slot and a decorator's are each held until the download ends", async () => {
    class PlanSlots extends RateLimitInterceptor {
      limitsFor() {
        return [{ name: 'plan', key: 'all', slots: { limit: 1 } }];
      }
    }
    const file = new PassThrough();
    file.write('start');
    const handler = jest.fn().mockReturnValueOnce(new StreamableFile(file));
    const interceptors = UseInterceptors(RateLimitInterceptor, new PlanSlots({ store: stillStore() }));
    const { call, statuses } = await serve(route([ConcurrencyLimit({ limit: 5 }), interceptors], handler));
    const download = await call('');
    expect(await statuses('')).toEqual([429]);
    file.end();
    await download.text();
    await eventually(async () => (await call('')).status === 200);
  });

  test('applications that share a controller keep their limits apart', async () => {
    const controllers = route([]);
    const limited = await serve(controllers, { limits: { limit: 1 } });
    const looser = await serve(controllers, { limits: { limit: 2 } });
    const without = await startApp({ controllers }, { adapter: adapterOf() });
    expect(await limited.statuses('', '')).toEqual([200, 429]);
    expect(await looser.statuses('', '', '')).toEqual([200, 200, 429]);
    expect(await without.statuses('', '', '')).toEqual([200, 200, 200]);
  });
});

test('a limited controller compiles alone in a testing module, and is not served without the module', async () => {
  @Controller()
  class Routes {
    @Get() @wrapping({ copiesMetadata: false }) @RateLimit() read() {
      return 'ok';
    }
  }
  const module = await Test.createTestingModule({ controllers: [Routes] }).compile();
  expect(module.get(Routes).read()).toBe('ok');
  await expect(module.createNestApplication({ logger: false }).init()).rejects.toThrow(
    'need RateLimitModule.forRoot',
  );
});

test('a route that Express reaches through another applies its own limit', async () => {
  @Controller()
  class Routes {
    @Get(':page') @RateLimit({ limit: 100 }) any(@Next() next) {
      next();
    }
    @Get('report') @RateLimit({ limit: 1 }) report() {}
  }
  const { statuses } = await startApp(
    { imports: [RateLimitModule.forRoot({ store: stillStore() })], controllers: [Routes] },
    { adapter: new ExpressAdapter() },
  );
  expect(await statuses('report', 'report')).toEqual([200, 429]);
});
