export { ClientsService } from './clients/clients.service.js';
export { BacklogService } from './delivery/backlog.service.js';
export { DeliveryService } from './delivery/delivery.service.js';
export { WeirException } from './common/weir.exception.js';
export { MessageIntakeService, type Origin } from './messages/message-intake.service.js';
export type { PublishContext } from './messages/publish-context.js';
export type { MessageInput } from './messages/new-message.js';
export type { BoundedQueue } from './queue/inflow/publish-call.js';
export { QueueLengthGuard } from './messages/queue-length.guard.js';
export { QueueOverflowException } from './messages/queue-overflow.exception.js';
export { MetricsService } from './monitoring/metrics.service.js';
export { StatisticsService } from './monitoring/statistics.service.js';
export type { DeclaredSubscription, HttpOptions, WeirOptions } from './options.js';
export type {
  BatchResult,
  MessageState,
  MessageStatus,
  NackOptions,
  PublishOptions,
  PublishResult,
  PullOptions,
  ReleaseOptions,
  ReplayRequest,
  ReplayResult,
  SettleResult,
} from './protocol/messages.js';
export type { Problem, ProblemCode } from './protocol/problems.js';
export type {
  ClientPatch,
  ClientPut,
  ClientSettings,
  ClientView,
  GroupChange,
  GroupLimits,
  GroupView,
  SubscriptionPatch,
  SubscriptionPut,
  SubscriptionRef,
  SubscriptionSettings,
  SubscriptionView,
} from './protocol/settings.js';
export type { Overview, QueueStatistics, QueueSummary, SenderStatistics } from './protocol/statistics.js';
export { ReplayService } from './delivery/replay.service.js';
export { GroupsService } from './subscriptions/groups.service.js';
export { SubscriptionsService } from './subscriptions/subscriptions.service.js';
export { type WeirAsyncOptions, WeirModule } from './weir.module.js';
