export { HandlerTimeoutError, LeaseLostError } from './consumers/errors.js';
export { Consumer, type ConsumerOptions } from './consumers/nest/consumer.decorator.js';
export { ConsumerModule } from './consumers/nest/consumer.module.js';
export type { ConsumerErrorContext, ConsumerModuleOptions } from './consumers/nest/module-options.js';
export { ReceivedMessage } from './consumers/received-message.js';
export type {
  MessageSource,
  SourceBatch,
  SourceMessage,
  SourceOutcome,
  SourceTraits,
} from './consumers/source.js';
export { ConcurrencyLimit, RateLimit, SkipRateLimit } from './rate-limiting/nest/decorators.js';
export {
  LimiterUnavailableException,
  NeverFitsException,
  RateLimitException,
} from './rate-limiting/nest/exceptions.js';
export { RATE_LIMIT_OPTIONS, type RateLimitModuleOptions } from './rate-limiting/nest/module-options.js';
export { RateLimitInterceptor } from './rate-limiting/nest/rate-limit.interceptor.js';
export { RateLimitModule, type RateLimitModuleAsyncOptions } from './rate-limiting/nest/rate-limit.module.js';
export type { RequestLimit } from './rate-limiting/nest/request-limits.js';
export type { ConcurrencyLimitOptions, RateLimitOptions } from './rate-limiting/nest/rules.js';
export { WeirThrottlerStorage } from './rate-limiting/nest/throttler-storage.js';
