import {
  type DynamicModule,
  type FactoryProvider,
  Inject,
  Module,
  type ModuleMetadata,
} from '@nestjs/common';
import { ApplicationConfig, DiscoveryModule } from '@nestjs/core';
import { RATE_LIMIT_OPTIONS, type RateLimitModuleOptions } from './module-options.js';
import { PlacementCheck } from './placement-check.js';
import { RateLimitInterceptor } from './rate-limit.interceptor.js';

export type RateLimitModuleAsyncOptions = Pick<ModuleMetadata, 'imports'> &
  Pick<FactoryProvider<RateLimitModuleOptions>, 'useFactory' | 'inject'>;

@Module({ imports: [DiscoveryModule], providers: [RateLimitInterceptor, PlacementCheck] })
export class RateLimitModule {
  static forRoot(options: RateLimitModuleOptions): DynamicModule {
    return RateLimitModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({ imports, inject, useFactory }: RateLimitModuleAsyncOptions): DynamicModule {
    return {
      module: RateLimitModule,
      global: true,
      imports,
      providers: [{ provide: RATE_LIMIT_OPTIONS, inject, useFactory }],
      exports: [RATE_LIMIT_OPTIONS],
    };
  }

  constructor(
    @Inject(RATE_LIMIT_OPTIONS) options: RateLimitModuleOptions,
    @Inject(RateLimitInterceptor) interceptor: RateLimitInterceptor,
    @Inject(ApplicationConfig) application: ApplicationConfig,
  ) {
    // Any interceptor slows a route, so routes without a limit get none.
    if (options.limits) application.addGlobalInterceptor(interceptor);
  }
}
