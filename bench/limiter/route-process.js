// A Nest application on Fastify with one route, limited in memory by the contender named on the command line.
import 'reflect-metadata';
import { Controller, Get, Module, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import { RateLimit, RateLimitModule } from '../../dist/src/nest.js';
import { MemoryStore } from '../../dist/src/rate-limiting/index.js';
import { decorateMethod } from '../libraries/decorate.js';

const [limit, intervalMs] = [1_000_000_000, 1000];
const setUps = {
  weir: () => [[RateLimitModule.forRoot({ store: new MemoryStore() })], [RateLimit({ limit, intervalMs })]],
  throttler: () => [[ThrottlerModule.forRoot([{ limit, ttl: intervalMs }])], [UseGuards(ThrottlerGuard)]],
  bare: () => [[], []],
};
const [imports, decorators] = setUps[JSON.parse(process.argv[2])]();

class Routes {
  read() {
    return { ok: true };
  }
}
class Application {}
decorateMethod(Routes, 'read', Get(), ...decorators);
Controller()(Routes);
Module({ imports, controllers: [Routes] })(Application);

const application = await NestFactory.create(Application, new FastifyAdapter(), { logger: ['error'] });
await application.listen(0, '127.0.0.1');
process.on('disconnect', () => process.exit());
process.send({ result: application.getHttpServer().address().port });
