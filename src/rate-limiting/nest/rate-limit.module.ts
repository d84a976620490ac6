import {
  type ConfigurableModuleAsyncOptions,
  ConfigurableModuleBuilder,
  Inject,
  Module,
  type OnModuleInit,
} from '@nestjs/common';
import { ApplicationConfig } from '@nestjs/core';
import { AppLimiter } from './app-limiter.js';
import { bindEnhancers } from './enhancer-binding.js';
import { RATE_LIMIT_OPTIONS, type RateLimitModuleOptions } from './module-options.js';
import { checkPlacement } from './placement-check.js';
import { ProviderFinder } from './provider-finder.js';
import { RateLimitInterceptor } from './rate-limit.interceptor.js';

export type RateLimitModuleAsyncOptions = ConfigurableModuleAsyncOptions<RateLimitModuleOptions>;

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<RateLimitModuleOptions>()
    .setClassMethodName('forRoot')
    .setExtras({}, (definition) => ({ ...definition, global: true }))
    .build();

@Module({
  providers: [
    // A copy, since two applications that are given one object must not share a limiter.
    {
      provide: RATE_LIMIT_OPTIONS,
      inject: [MODULE_OPTIONS_TOKEN],
      useFactory: (options: RateLimitModuleOptions) => ({ ...options }),
    },
    ProviderFinder,
    RateLimitInterceptor,
  ],
  exports: [RATE_LIMIT_OPTIONS, ProviderFinder],
})
export class RateLimitModule extends ConfigurableModuleClass implements OnModuleInit {
  constructor(
    @Inject(RATE_LIMIT_OPTIONS) private readonly options: RateLimitModuleOptions,
    @Inject(ProviderFinder) private readonly finder: ProviderFinder,
    @Inject(ApplicationConfig) application: ApplicationConfig,
  ) {
    super();
    AppLimiter.of(options).rules.findProvider = (token, type) => finder.provider(token, type);
    bindEnhancers(options, finder, application);
  }

  onModuleInit(): void {
    checkPlacement(this.finder, AppLimiter.of(this.options).rules);
  }
}
