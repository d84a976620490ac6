import { Body, Controller, Get, Module, Post, ValidationPipe, VersioningType } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { TypeOrmModule } from '@nestjs/typeorm';
import supertest from 'supertest';
import { DataSource } from 'typeorm';
import { MessageIntakeService, SubscriptionsService, WeirModule } from '../../src/index.js';
import { ADMIN_KEY, bounded, busAt } from '../support/api.ts';
import { createDatabase, describeWithPostgres, query } from '../support/postgres.ts';

@Controller()
class ShopController {
  constructor(
    private readonly dataSource: DataSource,
    private readonly intake: MessageIntakeService,
  ) {}

  @Post(['echo', 'v1/subscriptions/magazine/42/cancel'])
  echo(@Body() body) {
    return { body };
  }

  @Get('broken')
  broken() {
    throw new Error('broken');
  }

  @Post('orders')
  order(@Body() { item }) {
    return this.dataSource.transaction(async (manager) => {
      await manager.query('insert into orders values ($1)', [item]);
      return this.intake.publish({ messageType: 'OrderCreated', sender: 'shop', body: item }, { manager });
    });
  }
}

@Module({ controllers: [ShopController] })
class ShopModule {}

@Module({})
class SettingsModule {}

describeWithPostgres("WeirModule in someone else's app", () => {
  let database;
  beforeEach(async () => {
    database = await createDatabase();
    await query(database.url, 'create table orders (item text)');
  });
  afterEach(() => database.drop());

  function imports() {
    const settings = {
      module: SettingsModule,
      providers: [{ provide: 'URL', useValue: database.url }],
      exports: ['URL'],
    };
    return [
      TypeOrmModule.forRoot({ type: 'postgres', url: database.url }),
      WeirModule.forRootAsync({
        imports: [settings],
        inject: ['URL'],
        useFactory: (databaseUrl) => ({ databaseUrl, adminKey: ADMIN_KEY, locale: 'en' }),
      }),
    ];
  }
  const created = (adapter) =>
    NestFactory.create({ module: ShopModule, imports: imports() }, adapter, {
      logger: false,
      abortOnError: false,
    });
  const forTesting = async (adapter) =>
    (await Test.createTestingModule({ imports: [ShopModule, ...imports()] }).compile()).createNestApplication(
      adapter,
      { logger: false },
    );

  test.each([
    ['Express', () => created(new ExpressAdapter())],
    ['Fastify', () => created(new FastifyAdapter())],
    ['Express in a testing module', () => forTesting(new ExpressAdapter())],
    ['Fastify in a testing module', () => forTesting(new FastifyAdapter())],
  ])('on %s, each side keeps its own parsing, keys and errors', async (_title, create) => {
    const app = await create();
    app
      .setGlobalPrefix('api')
      .useGlobalPipes(new ValidationPipe({ whitelist: true, transformerPackage: {} }));
    await app.listen(0, '127.0.0.1');
    try {
      const url = `${await app.getUrl()}/api`;
      const host = supertest(url);
      for (const path of ['/echo', '/v1/subscriptions/magazine/42/cancel'])
        await host
          .post(path)
          .send({ a: 1 })
          .expect(201, { body: { a: 1 } });
      await host.get('/broken').expect(500, { statusCode: 500, message: 'Internal server error' });
      await host
        .get('/nothing')
        .expect(404)
        .expect('Content-Type', /^application\/json/);
      await host
        .post('/v1/messages/OrderCreated')
        .expect(401)
        .expect('Content-Type', /problem\+json/);

      const bus = busAt(url);
      const queue = await bus.subscribe(bounded(3), { client: 'billing', type: 'OrderCreated' });
      const raw = ['{"id":1152921506151679042,"p":1.10}', `{${'x'.repeat(500_000)}`];
      for (const body of raw) await bus.admin.post(queue.publishPath).type('json').send(body).expect(202);
      await host.post('/orders').send({ item: 'tea' }).expect(201);
      const refused = await host.post('/orders').send({ item: 'cake' }).expect(429);
      expect(refused.body.detail).toBe(
        'The queue of OrderCreated messages for client billing is full, send again later',
      );
      expect(await query(database.url, 'select item from orders')).toEqual([{ item: 'tea' }]);
      expect((await queue.drain()).map(({ body }) => body)).toEqual([...raw, 'tea']);
    } finally {
      await app.close();
    }
  });

  test("the app's versioning leaves the bus at /v1", async () => {
    const app = (await created(new ExpressAdapter())).enableVersioning({
      type: VersioningType.URI,
      defaultVersion: '2',
    });
    await app.listen(0, '127.0.0.1');
    await busAt(await app.getUrl())
      .admin.get('/v1/clients')
      .expect(200)
      .then(() => app.close());
  });

  test('it works with no HTTP server at all', async () => {
    const app = await NestFactory.createApplicationContext(
      { module: SettingsModule, imports: imports() },
      { logger: false },
    );
    await app.get(SubscriptionsService).put({ client: 'billing', messageType: 'T' });
    expect(
      await app.get(MessageIntakeService).publish({ messageType: 'T', sender: 'job', body: '' }),
    ).toEqual({ id: expect.any(String) });
    await app.close();
  });

  test.each([
    [{}, 'databaseUrl or dataDir must be set'],
    [{ dataDir: 'x', adminkey: 'k' }, 'adminkey is not an option'],
  ])('the options %j stop start-up', async (options, message) => {
    await expect(
      Test.createTestingModule({ imports: [WeirModule.forRoot(options)] }).compile(),
    ).rejects.toThrow(message);
  });
});
