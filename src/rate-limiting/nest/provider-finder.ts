import { type ExecutionContext, Inject, Injectable, type InjectionToken, type Type } from '@nestjs/common';
import { ApplicationConfig, ModulesContainer } from '@nestjs/core';

export type HostModule = NonNullable<ReturnType<ModulesContainer['get']>>;
export type Wrapper = NonNullable<ReturnType<HostModule['providers']['get']>>;

export const INTERCEPTORS_METADATA = '__interceptors__';

/** Looks things up in the application's modules. */
@Injectable()
export class ProviderFinder {
  constructor(
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(ApplicationConfig) private readonly application: ApplicationConfig,
  ) {}

  /**
   * The class of everything that Nest makes. `isKnownLate` marks that of a factory's product, unless the class
   * is also the provider's token: it is known only once the factory has run, which may be after guards are bound.
   */
  *classes(): Generator<{ type: Type; wrapper: Wrapper; host: HostModule; isKnownLate: boolean }> {
    for (const host of this.modules.values()) {
      const { controllers, providers, injectables, middlewares } = host;
      for (const wrapper of [controllers, providers, injectables, middlewares].flatMap((each) => [
        ...each.values(),
      ])) {
        const type = classOf(wrapper);
        const isKnownLate = Boolean(wrapper.inject) && type !== wrapper.token;
        if (type && !wrapper.isAlias) yield { type, wrapper, host, isKnownLate };
      }
    }
  }

  /** Two modules may provide one token, so the module of `user` and its imports come first. */
  provider(token: InjectionToken, user?: Type): unknown {
    const host = user && this.hostOf(user);
    const exporters = [...(host?.imports ?? [])].filter((each) => each.exports.has(token));
    const nearest = [...(host ? [host] : []), ...exporters, ...this.modules.values()];
    return singletonOf(nearest.find((each) => each.providers.has(token))?.providers.get(token));
  }

  /** The interceptors of a call that are the same for every request. */
  interceptorsOf(context: ExecutionContext): unknown[] {
    const bound = [context.getClass(), context.getHandler()].flatMap(
      (target) => (Reflect.getMetadata(INTERCEPTORS_METADATA, target) ?? []) as unknown[],
    );
    const instanceOf = (each: unknown) =>
      typeof each === 'function' ? singletonOf(this.hostOf(context.getClass())?.injectables.get(each)) : each;
    return [...this.application.getGlobalInterceptors(), ...bound.map(instanceOf)];
  }

  private hostOf(type: Type): HostModule | undefined {
    return [...this.modules.values()].find((host) => host.controllers.has(type) || host.providers.has(type));
  }
}

function classOf({ metatype, inject, instance, token }: Wrapper): Type | undefined {
  const made =
    typeof instance === 'object' && instance ? Reflect.getPrototypeOf(instance)?.constructor : undefined;
  const type = metatype && !inject ? metatype : (made ?? token);
  return typeof type === 'function' && type.prototype ? (type as Type) : undefined;
}

function singletonOf(wrapper: Wrapper | undefined): unknown {
  return wrapper?.isDependencyTreeStatic() && !wrapper.isTransient ? wrapper.instance : undefined;
}
