import type { Type } from '@nestjs/common';
import { type ApplicationConfig, MetadataScanner } from '@nestjs/core';
import { AppLimiter } from './app-limiter.js';
import { EventStreamGuard, FirstGlobalGuard, FirstGuard, LastGuard } from './guards.js';
import { entryPointsOf, functionOf, isEventStream, METHOD_NAME } from './metadata.js';
import { type MethodLimit, SlotLimit } from './method-limit.js';
import type { RateLimitModuleOptions } from './module-options.js';
import { neverApplies } from './placement-check.js';
import { GlobalRefusalFilter, LocalRefusalFilter } from './protocol-refusals.js';
import {
  type HostModule,
  INTERCEPTORS_METADATA,
  type ProviderFinder,
  type Wrapper,
} from './provider-finder.js';
import { RateLimitInterceptor, TenureInterceptor } from './rate-limit.interceptor.js';

const METADATA_KEY = {
  guard: '__guards__',
  interceptor: INTERCEPTORS_METADATA,
  filter: '__exceptionFilters__',
};

type Kind = keyof typeof METADATA_KEY;

interface Handler {
  method: string;
  isRoute: boolean;
  limits: readonly MethodLimit[];
}

/**
 * Binds guards, interceptors and filters to the methods that have limits, before Nest builds its handlers. Doing it
 * now and not in a decorator puts each in its right place, whatever the order of a method's decorators, and on the
 * function that they finally left. A method without limits gets nothing, and is no slower.
 */
export function bindEnhancers(
  options: RateLimitModuleOptions,
  finder: ProviderFinder,
  application: ApplicationConfig,
): void {
  const { rules } = AppLimiter.of(options);
  const scanner = new MetadataScanner();
  const enhancers: [Kind, object][] = [
    ['guard', new FirstGuard(options)],
    ['guard', new LastGuard(options)],
    ['guard', new EventStreamGuard(finder)],
    ['interceptor', new RateLimitInterceptor(options)],
    ['interceptor', new TenureInterceptor()],
    ['filter', new LocalRefusalFilter()],
  ];
  let needsGlobalGuard = false;

  for (const { type, wrapper, host, isKnownLate } of finder.classes()) {
    const handlers: Handler[] = [];
    for (const method of isKnownLate ? [] : scanner.getAllMethodNames(type.prototype as object)) {
      const entryPoints = entryPointsOf(type, method);
      if (entryPoints.length === 0) continue;
      const limits = rules.forMethod(type, method).all;
      provide(host, enhancers);

      const handler = { method, isRoute: entryPoints.includes('route'), limits };
      bindToHandler(functionOf(type, method), handler);
      handlers.push(handler);
      if (limits.some(({ stage }) => stage === 'before-guards')) {
        // On the class too, since gateways and hybrid microservices can miss global guards.
        bind('guard', FirstGuard, 'first', type);
        needsGlobalGuard = true;
      }
      if (entryPoints.some((kind) => kind !== 'route')) {
        // Outside HTTP there is no response to watch, and only an interceptor learns how a call ends.
        if (limits.length > 0) bind('interceptor', RateLimitInterceptor, 'first', type);
        bind('filter', LocalRefusalFilter, 'first', type);
        needsGlobalGuard ||= limits.length > 0 && entryPoints.includes('message');
      }
    }
    if (handlers.length > 0) bindToReplacements(wrapper, type, handlers);
  }

  if (needsGlobalGuard) application.getGlobalGuards().unshift(new FirstGlobalGuard(options));
  // Nest tries filters from the last to the first.
  application.getGlobalFilters().unshift(new GlobalRefusalFilter());
}

/**
 * Nest calls the function that the instance has, and a constructor may have replaced that, as `bind(this)` does.
 * Nest takes every instance from its wrapper before it builds a handler, whatever the scope and the transport.
 */
function bindToReplacements(wrapper: Wrapper, type: Type, handlers: readonly Handler[]): void {
  const getInstance = wrapper.getInstanceByContextId.bind(wrapper);
  wrapper.getInstanceByContextId = (...args) => {
    const held = getInstance(...args);
    const instance = held.instance as Record<string, unknown> | null | undefined;
    for (const handler of handlers) {
      const { method, limits } = handler;
      const called = instance?.[method];
      if (typeof called !== 'function' || Reflect.hasMetadata(METHOD_NAME, called)) continue;
      bindToHandler(called, handler);
      if (limits.length > 0 && instance?.[method] !== called)
        throw neverApplies(`${type.name}.${method}`, 'its instance gives a new function each time');
    }
    return held;
  };
}

function bindToHandler(target: object, { method, isRoute, limits }: Handler): void {
  Reflect.defineMetadata(METHOD_NAME, method, target);
  if (isRoute && limits.length > 0) bind('guard', LastGuard, 'last', target);
  if (isEventStream(target)) bind('guard', EventStreamGuard, 'last', target);
  if (limits.some((limit) => limit instanceof SlotLimit))
    bind('interceptor', TenureInterceptor, 'last', target);
}

/** Metadata names an enhancer by its class, and each application gives that class an instance of its own. */
function provide(host: HostModule, enhancers: [Kind, object][]): void {
  for (const [kind, useValue] of enhancers) {
    const provide = useValue.constructor;
    if (!host.injectables.has(provide)) host.addInjectable({ provide, useValue }, kind);
  }
}

function bind(kind: Kind, enhancer: Type, place: 'first' | 'last', target: object): void {
  const key = METADATA_KEY[kind];
  const others = ((Reflect.getMetadata(key, target) ?? []) as unknown[]).filter((each) => each !== enhancer);
  Reflect.defineMetadata(key, place === 'first' ? [enhancer, ...others] : [...others, enhancer], target);
}
