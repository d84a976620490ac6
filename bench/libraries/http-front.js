import { Body, Controller, HttpCode, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { decorateMethod } from './decorate.js';

/** A library behind Weir's routes on Weir's HTTP server, Nest on Fastify, but with no key to check. Returns the port. */
export async function listen(library) {
  class Routes {
    async publish(order) {
      return { id: await library.publish(order) };
    }
    async batch({ messages }) {
      return { ids: await library.publishBatch(messages) };
    }
    async pull({ max }) {
      return { messages: await library.pull(max) };
    }
    async ack({ receipts }) {
      return { settled: await library.ack(receipts) };
    }
  }
  for (const [method, path, status] of [
    ['publish', 'messages/:type', 202],
    ['batch', 'messages/:type/batch', 202],
    ['pull', 'subscriptions/:client/:type/pull', 200],
    ['ack', 'subscriptions/:client/:type/ack', 200],
  ]) {
    Body()(Routes.prototype, method, 0);
    decorateMethod(Routes, method, Post(path), HttpCode(status));
  }
  Controller('v1')(Routes);
  class Front {}
  Module({ controllers: [Routes] })(Front);

  const app = await NestFactory.create(Front, new FastifyAdapter({ skipMiddie: true }), {
    logger: ['error'],
  });
  await app.listen(0, '127.0.0.1');
  return app.getHttpServer().address().port;
}
