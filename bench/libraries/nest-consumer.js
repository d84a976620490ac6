import { NestFactory } from '@nestjs/core';
import { Consumer, ConsumerModule } from '../../dist/src/nest.js';
import { decorateMethod } from './decorate.js';

/** Runs an app with one `@Consumer()` method, and resolves to a function that stops it. */
export async function startConsumer(source, concurrencyPerInstance, handler) {
  class Orders {
    async onOrder(message) {
      await handler(message.json());
    }
  }
  decorateMethod(Orders, 'onOrder', Consumer({ source: 'orders', concurrencyPerInstance }));
  const imports = [ConsumerModule.forRoot({ sources: { orders: source } })];
  const app = await NestFactory.createApplicationContext(
    { module: class App {}, imports, providers: [Orders] },
    { logger: ['error'] },
  );
  return () => app.close();
}
