import { on, once } from 'node:events';
import { Catch, Controller, Scope, UseFilters, UseGuards } from '@nestjs/common';
import { ClientProxyFactory, MessagePattern, RpcException, Transport } from '@nestjs/microservices';
import { WsAdapter } from '@nestjs/platform-ws';
import { SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { finalize, firstValueFrom, NEVER, throwError } from 'rxjs';
import WebSocket from 'ws';
import { ConcurrencyLimit, RateLimit, RateLimitException, RateLimitModule } from '../../src/nest.ts';
import { MemoryStore } from '../../src/rate-limiting/index.ts';
import { eventually, freePort } from '../support/processes.ts';
import { ManualClock } from './manual-clock.ts';
import { startApp } from './nest-app.ts';

const importsWith = (options) => [
  RateLimitModule.forRoot({ store: new MemoryStore({ clock: new ManualClock() }), ...options }),
];

/** Starts an application with a gateway, and gives its answer to each `[event, data]`. */
async function talk(metadata, events) {
  const { url } = await startApp(metadata, { prepare: (app) => app.useWebSocketAdapter(new WsAdapter(app)) });
  const socket = new WebSocket(url.replace('http', 'ws'));
  await once(socket, 'open');
  const messages = on(socket, 'message');
  const answers = [];
  for (const [event, data] of events) {
    socket.send(JSON.stringify({ event, data }));
    answers.push(JSON.parse((await messages.next()).value[0]));
  }
  socket.close();
  return answers;
}

test('a microservice is limited by key, even as a hybrid that inherits no global interceptor', async () => {
  @Catch()
  class Explain {
    catch({ retryAfterMs, message }) {
      return throwError(() => ({ refused: retryAfterMs ?? message }));
    }
  }
  @Controller()
  @UseFilters(new Explain())
  class Handlers {
    @MessagePattern('keyed')
    @RateLimit({ limit: 1, key: (context) => context.switchToRpc().getData() })
    keyed() {
      return 'ok';
    }
    @MessagePattern('keyless') @RateLimit() keyless() {}
  }
  const tcp = { transport: Transport.TCP, options: { host: '127.0.0.1', port: await freePort() } };
  const prepare = (app) => (app.connectMicroservice(tcp), app.startAllMicroservices());
  await startApp({ imports: importsWith(), controllers: [Handlers] }, { prepare });

  const client = ClientProxyFactory.create(tcp);
  const send = (pattern, user) => firstValueFrom(client.send(pattern, user)).catch(({ refused }) => refused);
  const answers = [
    await send('keyed', 'a'),
    await send('keyed', 'a'),
    await send('keyed', 'b'),
    await send('keyless', 'a'),
  ];
  client.close();
  expect(answers).toEqual(['ok', 1000, 'ok', expect.stringContaining('Handlers.keyless needs a key')]);
});

test('a gateway is limited by key, and not by the limits for addresses', async () => {
  @Catch(RateLimitException)
  class Explain {
    catch({ retryAfterMs }, host) {
      host.switchToWs().getClient().send(String(retryAfterMs));
    }
  }
  @WebSocketGateway()
  @UseFilters(new Explain())
  class Chat {
    @SubscribeMessage('say')
    @RateLimit({ limit: 1, key: (context) => context.switchToWs().getData() })
    say() {
      return 'said';
    }
    @SubscribeMessage('ping')
    ping() {
      return 'pong';
    }
  }
  const answers = await talk({ imports: importsWith({ limits: { limit: 1 } }), providers: [Chat] }, [
    ['say', 'a'],
    ['say', 'a'],
    ['say', 'b'],
    ['ping'],
    ['ping'],
  ]);
  expect(answers).toEqual(['said', 1000, 'said', 'pong', 'pong']);
});

test.each(['DEFAULT', 'REQUEST'])(
  'a message handler that its constructor binds keeps its limit, in scope %s',
  async (scope) => {
    @Controller({ scope: Scope[scope] })
    class Handlers {
      constructor() {
        this.say = this.say.bind(this);
      }
      @MessagePattern('say') @RateLimit({ limit: 1, key: () => 'all' }) say() {
        return 'said';
      }
    }
    const tcp = { transport: Transport.TCP, options: { host: '127.0.0.1', port: await freePort() } };
    const prepare = (app) => (app.connectMicroservice(tcp), app.startAllMicroservices());
    await startApp({ imports: importsWith(), controllers: [Handlers] }, { prepare });
    const client = ClientProxyFactory.create(tcp);
    const send = () => firstValueFrom(client.send('say', '')).catch(({ statusCode }) => statusCode);
    const answers = [await send(), await send()];
    client.close();
    expect(answers).toEqual(['said', 429]);
  },
);

describe("a gateway's caller who leaves before the first value", () => {
  /** The first call gets `work()` and its caller leaves. Gives a function that tells whether the slot is free. */
  async function abandon(work) {
    const handler = jest.fn(() => 'free').mockImplementationOnce(work);
    const handleDisconnect = jest.fn();
    @WebSocketGateway()
    class Feed {
      handleDisconnect = handleDisconnect;
      @SubscribeMessage('watch') @ConcurrencyLimit({ limit: 1 }) watch() {
        return handler();
      }
    }
    const prepare = (app) => app.useWebSocketAdapter(new WsAdapter(app));
    const { url } = await startApp({ imports: importsWith(), providers: [Feed] }, { prepare });
    const watch = async () => {
      const socket = new WebSocket(url.replace('http', 'ws'));
      await once(socket, 'open');
      socket.send(JSON.stringify({ event: 'watch' }));
      return socket;
    };
    const leaver = await watch();
    await eventually(() => handler.mock.calls.length > 0);
    leaver.close();
    await eventually(() => handleDisconnect.mock.calls.length > 0);
    return async () => {
      const socket = await watch();
      const [answer] = await once(socket, 'message');
      socket.close();
      return JSON.parse(answer) === 'free';
    };
  }

  test('stops a stream, and frees its slot', async () => {
    const stopped = jest.fn();
    const isFree = await abandon(() => NEVER.pipe(finalize(stopped)));
    expect([await isFree(), stopped.mock.calls.length]).toEqual([true, 1]);
  });

  test.each([
    ['a value', 'done'],
    ['a stream', NEVER],
  ])('keeps the slot until a promise gives %s', async (_title, value) => {
    let answer;
    const isFree = await abandon(() => new Promise((resolve) => (answer = resolve)));
    expect(await isFree()).toBe(false);
    answer(value);
    expect(await isFree()).toBe(true);
  });
});

describe('with no filter of its own', () => {
  const refusal = { status: 'error', code: 'TOO_MANY_REQUESTS', statusCode: 429, retryAfterMs: 1000 };

  async function microservice(limit, { inheritAppConfig = false, filters = [], guards = [] } = {}) {
    @Controller()
    @UseGuards(...guards)
    class Handlers {
      @MessagePattern('try')
      @RateLimit({ key: () => 'all', ...limit })
      try(succeeds) {
        if (!succeeds) throw new RpcException('wrong');
        return 'ok';
      }
    }
    const tcp = { transport: Transport.TCP, options: { host: '127.0.0.1', port: await freePort() } };
    const prepare = (app) => {
      app.useGlobalFilters(...filters).connectMicroservice(tcp, { inheritAppConfig });
      return app.startAllMicroservices();
    };
    await startApp({ imports: importsWith(), controllers: [Handlers] }, { prepare });
    return async (...tries) => {
      const client = ClientProxyFactory.create(tcp);
      const answers = [];
      for (const each of tries)
        answers.push(await firstValueFrom(client.send('try', each)).catch((error) => error));
      client.close();
      return answers;
    };
  }

  @Catch(RateLimitException)
  class GlobalFilter {
    catch() {
      return throwError(() => 'from the global filter');
    }
  }

  test.each([
    ['no global filter', { inheritAppConfig: true }, refusal],
    ['a global filter that it does not inherit', { filters: [new GlobalFilter()] }, refusal],
    ['a global filter', { inheritAppConfig: true, filters: [new GlobalFilter()] }, 'from the global filter'],
  ])('a microservice with %s reports a refusal', async (_title, options, expected) => {
    expect(await (await microservice({ limit: 1 }, options))(true, true)).toMatchObject(['ok', expected]);
  });

  test("a microservice counts its handler's failures, ahead of its guards", async () => {
    const guard = { canActivate: jest.fn(() => true) };
    const send = await microservice(
      { limit: 2, stage: 'before-guards', count: 'failures', blockMs: 5000 },
      { guards: [guard] },
    );
    const wrong = { message: 'wrong' };
    const blocked = { ...refusal, retryAfterMs: 5000 };
    expect(await send(true, false, true, true, false, true)).toMatchObject([
      'ok',
      wrong,
      'ok',
      'ok',
      wrong,
      blocked,
    ]);
    expect(guard.canActivate).toHaveBeenCalledTimes(5);
  });

  test('a gateway that a factory makes under another token stops the start', async () => {
    @WebSocketGateway()
    class Chat {
      @SubscribeMessage('say') @RateLimit({ key: () => 'all' }) say() {}
    }
    const providers = [{ provide: 'chat', useFactory: () => new Chat() }];
    await expect(talk({ imports: importsWith(), providers }, [])).rejects.toThrow(
      'Chat.say would never apply',
    );
  });

  test("a gateway sends Nest's exception event", async () => {
    @WebSocketGateway()
    class Chat {
      @SubscribeMessage('say')
      @RateLimit({ limit: 1, key: () => 'all' })
      say() {
        return 'said';
      }
    }
    expect(await talk({ imports: importsWith(), providers: [Chat] }, [['say'], ['say']])).toMatchObject([
      'said',
      { event: 'exception', data: { ...refusal, cause: { pattern: 'say' } } },
    ]);
  });
});
