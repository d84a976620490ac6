import { Controller, Injectable, Logger, Scope } from '@nestjs/common';
import { Consumer, ConsumerModule } from '../../src/nest.ts';
import { eventually } from '../support/processes.ts';
import { startApp } from './consuming-app.ts';
import { ScriptedSource } from './scripted-source.ts';

const withSources = (sources, metadata) =>
  startApp({ imports: [ConsumerModule.forRoot({ sources })], ...metadata });

test('finds consumers on controllers, inherited methods and aliased providers, each once', async () => {
  const sources = { a: new ScriptedSource(), b: new ScriptedSource() };
  const seen = [];
  class Base {
    @Consumer({ source: 'a' })
    handle(message) {
      seen.push(this.prefix + message.text());
    }
  }
  @Injectable()
  class Worker extends Base {
    prefix = 'worker ';
  }
  @Controller()
  class Routes {
    @Consumer({ source: 'b' })
    handle() {}
  }
  await withSources(sources, {
    controllers: [Routes],
    providers: [Worker, { provide: 'alias', useExisting: Worker }],
  });
  expect(Object.values(sources).map(({ calls }) => calls.length)).toEqual([1, 1]);
  sources.a.add('x');
  await eventually(() => seen.length);
  expect(seen).toEqual(['worker x']);
});

test('a handler gets its signal however it declares it', async () => {
  const signals = [];
  const wrapped = (_target, _key, descriptor) => {
    const original = descriptor.value;
    descriptor.value = function (_message) {
      return original.apply(this, arguments);
    };
  };
  @Injectable()
  class Worker {
    @Consumer({ source: 'a' })
    rest(_message, ...others) {
      signals.push(others[0]);
    }
    @Consumer({ source: 'b' })
    withDefault(_message, signal = null) {
      signals.push(signal);
    }
    @Consumer({ source: 'c' })
    @wrapped
    inner(_message, signal) {
      signals.push(signal);
    }
  }
  const [a, b, c] = [1, 2, 3].map(() => new ScriptedSource().fill(1));
  await withSources({ a, b, c }, { providers: [Worker] });
  await eventually(() => signals.length === 3);
  expect(signals).toEqual(Array(3).fill(expect.any(AbortSignal)));
});

test("without onError, failures go to Nest's logger", async () => {
  const logged = jest.spyOn(Logger.prototype, 'error');
  @Injectable()
  class Worker {
    @Consumer({ source: 'a' })
    handle() {
      throw new Error('no stock');
    }
  }
  await withSources({ a: new ScriptedSource().fill(1) }, { providers: [Worker] });
  await eventually(() => logged.mock.calls.length);
  expect(logged).toHaveBeenCalledWith(
    'Worker.handle, message 0, attempt 1: handle failed: Error: no stock',
    expect.stringContaining('module.test.ts'),
  );
  logged.mockRestore();
});

test.each([
  [{ source: 'nope' }, Scope.DEFAULT, 'Bad.handle: "nope" is not a source of ConsumerModule, which has: a'],
  [{ source: 'a' }, Scope.REQUEST, 'Bad.handle: a consumer must be a singleton'],
])('start-up fails, before anything is received, for %j in scope %s', async (options, scope, message) => {
  @Injectable()
  class Good {
    @Consumer({ source: 'a' })
    handle() {}
  }
  @Injectable({ scope })
  class Bad {
    @Consumer(options)
    handle() {}
  }
  const a = new ScriptedSource();
  await expect(withSources({ a }, { providers: [Good, Bad] })).rejects.toThrow(message);
  expect(a.calls).toEqual([]);
});

test.each([
  [{ concurrency: 3 }, 'Unknown option concurrency'],
  [{ concurrencyPerInstance: 0 }, 'concurrencyPerInstance must be'],
  [{ timeoutMs: 0.5 }, 'timeoutMs must be'],
])('@Consumer() refuses %j', (options, message) => {
  expect(() => Consumer({ source: 'a', ...options })).toThrow(message);
});
