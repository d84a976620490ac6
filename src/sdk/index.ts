export { ReceivedMessage } from '../consumers/received-message.js';
export type { MessageSource } from '../consumers/source.js';
export type { SubscriptionSourceOptions } from '../consumers/subscription-source.js';
export type {
  BatchResult,
  MessageState,
  NackOptions,
  Page,
  PageOptions,
  PublishOptions,
  PublishResult,
  PullOptions,
  PurgeRequest,
  RedriveRequest,
  ReleaseOptions,
  ReplayRequest,
  ReplayResult,
  SearchOptions,
  SettleResult,
  Tags,
} from '../protocol/messages.js';
export type { Problem, ProblemCode } from '../protocol/problems.js';
export type {
  ClientPatch,
  ClientPut,
  ClientSettings,
  ClientView,
  GroupChange,
  GroupLimits,
  GroupSettings,
  GroupView,
  KeyOptions,
  KeyView,
  NewKey,
  RotateOptions,
  RotateResult,
  SubscriptionPatch,
  SubscriptionPut,
  SubscriptionRef,
  SubscriptionSettings,
  SubscriptionView,
} from '../protocol/settings.js';
export type { Overview, QueueStatistics, QueueSummary, SenderStatistics } from '../protocol/statistics.js';
export type { DeadLetter, DeleteOptions, StoredMessage } from './admin-calls.js';
export {
  BusUnavailableError,
  QueueOverflowError,
  SenderRateLimitError,
  WeirError,
  type WeirErrorCode,
} from './errors.js';
export type { SendOptions } from './publication.js';
export type { BatchMessage, BatchSendOptions } from './publisher.js';
export type { WeirClientOptions } from './transport.js';
export { WeirClient } from './weir-client.js';
