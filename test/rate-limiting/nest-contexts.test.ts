import { on, once } from 'node:events';
import { Catch, Controller, Injectable, SetMetadata, UseFilters } from '@nestjs/common';
import { ExternalContextCreator } from '@nestjs/core';
import { ClientProxyFactory, MessagePattern, Transport } from '@nestjs/microservices';
import { WsAdapter } from '@nestjs/platform-ws';
import { SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { firstValueFrom, throwError } from 'rxjs';
import WebSocket from 'ws';
import { RateLimit, RateLimitException, RateLimitModule } from '../../src/nest.ts';
import { MemoryStore } from '../../src/rate-limiting/index.ts';
import { freePort } from '../support/processes.ts';
import { ManualClock } from './manual-clock.ts';
import { startApp } from './nest-app.ts';

const importsWith = (options) => [
  RateLimitModule.forRoot({ store: new MemoryStore({ clock: new ManualClock() }), ...options }),
];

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
  const prepare = (app) => app.useWebSocketAdapter(new WsAdapter(app));
  const { url } = await startApp(
    { imports: importsWith({ limits: { limit: 1 } }), providers: [Chat] },
    { prepare },
  );

  const socket = new WebSocket(url.replace('http', 'ws'));
  await once(socket, 'open');
  const messages = on(socket, 'message');
  const answers = [];
  for (const [event, data] of [['say', 'a'], ['say', 'a'], ['say', 'b'], ['ping'], ['ping']]) {
    socket.send(JSON.stringify({ event, data }));
    answers.push(JSON.parse((await messages.next()).value[0]));
  }
  socket.close();
  expect(answers).toEqual(['said', 1000, 'said', 'pong', 'pong']);
});

// @nestjs/graphql marks its resolvers with this metadata, and calls them through ExternalContextCreator.
test("a GraphQL resolver is limited by key, or by its request's address", async () => {
  const Query = SetMetadata('graphql:resolver_type', 'Query');
  @Injectable()
  class Resolver {
    @Query
    @RateLimit({ limit: 1, key: (context) => context.getArgByIndex(1).user })
    keyed() {
      return 'ok';
    }
    @Query
    @RateLimit({ limit: 1, maxWaitMs: 5 })
    keyless() {
      return 'ok';
    }
  }
  const { app } = await startApp({ imports: importsWith(), providers: [Resolver] });
  const [resolver, creator] = [app.get(Resolver), app.get(ExternalContextCreator)];
  const resolve = (field, user, ip) => {
    const options = { guards: true, interceptors: true, filters: true };
    const run = creator.create(
      resolver,
      resolver[field],
      field,
      undefined,
      undefined,
      undefined,
      undefined,
      options,
      'graphql',
    );
    return run(undefined, { user }, { req: { ip } }, {}).catch((error) => error.getStatus());
  };
  expect([await resolve('keyed', 'a'), await resolve('keyed', 'a'), await resolve('keyed', 'b')]).toEqual([
    'ok',
    429,
    'ok',
  ]);
  const from = (ip) => resolve('keyless', 'a', ip);
  expect([await from('192.0.2.1'), await from('192.0.2.1'), await from('192.0.2.2')]).toEqual([
    'ok',
    429,
    'ok',
  ]);
});
