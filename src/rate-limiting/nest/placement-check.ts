import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { DiscoveryService, MetadataScanner } from '@nestjs/core';
import { APPLIES_OWN_LIMITS, declaresLimits } from './metadata.js';

/** What marks a method as a route, a message pattern, a gateway's message, a resolver or a consumer. */
const ENTRY_POINT_MARKS = [
  'method',
  'microservices:pattern',
  'websockets:message_mapping',
  'graphql:resolver_type',
  'graphql:resolve_property',
  APPLIES_OWN_LIMITS,
];

/** Stops the start if a limit sits where nothing would apply it. */
@Injectable()
export class PlacementCheck implements OnModuleInit {
  constructor(@Inject(DiscoveryService) private readonly discovery: DiscoveryService) {}

  onModuleInit(): void {
    const scanner = new MetadataScanner();
    for (const { instance } of [...this.discovery.getControllers(), ...this.discovery.getProviders()]) {
      const prototype = Object.getPrototypeOf(instance ?? {}) as Record<string, object> | null;
      if (!prototype?.constructor) continue;
      const owner = prototype.constructor;
      const names = scanner.getAllMethodNames(prototype);
      const isEntryPoint = (name: string) =>
        ENTRY_POINT_MARKS.some((mark) => Reflect.hasMetadata(mark, prototype[name] as object));

      const stray = names.find((name) => declaresLimits(prototype[name] as object) && !isEntryPoint(name));
      if (stray !== undefined) throw misplaced(`${owner.name}.${stray}`);
      if (declaresLimits(owner) && !names.some(isEntryPoint)) throw misplaced(owner.name);
    }
  }
}

function misplaced(where: string): Error {
  return new Error(
    `The limit on ${where} would never apply: only a controller's routes and message handlers, gateways, resolvers ` +
      'and consumers can be limited by a decorator. Elsewhere, use RateLimitStrategy or ConcurrencyLimiter.',
  );
}
