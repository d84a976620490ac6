import type {
  DeadLetterInfo,
  JsonBody,
  MessageInfo,
  MessageStatus,
  Page,
  PageOptions,
  PurgeRequest,
  RedriveRequest,
  ReplayRequest,
  ReplayResult,
  SearchOptions,
} from '../protocol/messages.js';
import type {
  ClientPatch,
  ClientPut,
  ClientView,
  GroupChange,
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
import type {
  HistoryOptions,
  Overview,
  OverviewOptions,
  QueueStatistics,
  SenderOptions,
  SenderStatistics,
} from '../protocol/statistics.js';
import { withBytes } from './bodies.js';
import type { Effect } from './retrier.js';
import type { Transport } from './transport.js';

export interface DeleteOptions {
  /** Delete it even if it holds messages, and them with it. */
  force?: boolean;
}

export type StoredMessage = MessageInfo & MessageStatus & { body: Buffer };
export type DeadLetter = StoredMessage & DeadLetterInfo;

export function subscriptionPath({ client, messageType }: SubscriptionRef, ...rest: string[]): string[] {
  return ['subscriptions', client, messageType, ...rest];
}

/** A secret that the bus makes up is shown in one answer only, and a repeat would succeed without it. */
function effectOf({ webhook }: Partial<SubscriptionSettings>): Effect {
  return webhook && !webhook.secret ? 'once' : 'setting';
}

/** The part of `WeirClient` that sets up and inspects the bus. */
export class AdminCalls {
  protected constructor(protected readonly transport: Transport) {}

  putClient(client: string, settings: Partial<ClientPut> = {}, signal?: AbortSignal): Promise<ClientView> {
    return this.transport.send({
      method: 'PUT',
      path: ['clients', client],
      json: settings,
      effect: 'setting',
      signal,
    });
  }

  patchClient(client: string, changes: Partial<ClientPatch>, signal?: AbortSignal): Promise<ClientView> {
    return this.transport.send({
      method: 'PATCH',
      path: ['clients', client],
      json: changes,
      effect: 'setting',
      signal,
    });
  }

  getClient(client: string, signal?: AbortSignal): Promise<ClientView> {
    return this.sendGet(['clients', client], signal);
  }

  listClients(page?: PageOptions, signal?: AbortSignal): Promise<Page<'clients', ClientView>> {
    return this.sendGet(['clients'], signal, page);
  }

  deleteClient(client: string, options?: DeleteOptions, signal?: AbortSignal): Promise<void> {
    return this.transport.send({ method: 'DELETE', path: ['clients', client], query: options, signal });
  }

  createKey(client: string, options?: KeyOptions | AbortSignal, signal?: AbortSignal): Promise<NewKey> {
    if (options instanceof AbortSignal) return this.createKey(client, {}, options);
    return this.sendPost(['clients', client, 'keys'], options, signal);
  }

  listKeys(client: string, page?: PageOptions, signal?: AbortSignal): Promise<Page<'keys', KeyView>> {
    return this.sendGet(['clients', client, 'keys'], signal, page);
  }

  deleteKey(client: string, id: string, signal?: AbortSignal): Promise<void> {
    return this.transport.send({ method: 'DELETE', path: ['clients', client, 'keys', id], signal });
  }

  putSubscription(
    ref: SubscriptionRef,
    settings: Partial<SubscriptionPut> = {},
    signal?: AbortSignal,
  ): Promise<SubscriptionView> {
    return this.transport.send({
      method: 'PUT',
      path: subscriptionPath(ref),
      json: settings,
      effect: effectOf(settings),
      signal,
    });
  }

  patchSubscription(
    ref: SubscriptionRef,
    changes: Partial<SubscriptionPatch>,
    signal?: AbortSignal,
  ): Promise<SubscriptionView> {
    return this.transport.send({
      method: 'PATCH',
      path: subscriptionPath(ref),
      json: changes,
      effect: effectOf(changes),
      signal,
    });
  }

  getSubscription(ref: SubscriptionRef, signal?: AbortSignal): Promise<SubscriptionView> {
    return this.sendGet(subscriptionPath(ref), signal);
  }

  listSubscriptions(
    page?: PageOptions & { client?: string },
    signal?: AbortSignal,
  ): Promise<Page<'subscriptions', SubscriptionView>> {
    return this.sendGet(['subscriptions'], signal, page);
  }

  deleteSubscription(ref: SubscriptionRef, options?: DeleteOptions, signal?: AbortSignal): Promise<void> {
    return this.transport.send({ method: 'DELETE', path: subscriptionPath(ref), query: options, signal });
  }

  /** Both secrets sign until the grace ends. */
  rotateWebhookSecret(
    ref: SubscriptionRef,
    options: RotateOptions = {},
    signal?: AbortSignal,
  ): Promise<RotateResult> {
    return this.sendPost(subscriptionPath(ref, 'webhook', 'rotate'), options, signal);
  }

  /** Longest first. */
  listGroups(
    ref: SubscriptionRef,
    page?: PageOptions,
    signal?: AbortSignal,
  ): Promise<Page<'groups', GroupView>> {
    return this.sendGet(subscriptionPath(ref, 'groups'), signal, page);
  }

  /** Replaces one group's own limits. An omitted one is inherited from the subscription's `groups`. */
  putGroup(
    ref: SubscriptionRef,
    name: string,
    limits: GroupChange = {},
    signal?: AbortSignal,
  ): Promise<GroupView> {
    const path = subscriptionPath(ref, 'groups');
    return this.transport.send({
      method: 'PUT',
      path,
      query: { name },
      json: limits,
      effect: 'setting',
      signal,
    });
  }

  /** Removes the group's own limits, not its messages. */
  deleteGroup(ref: SubscriptionRef, name: string, signal?: AbortSignal): Promise<void> {
    return this.transport.send({
      method: 'DELETE',
      path: subscriptionPath(ref, 'groups'),
      query: { name },
      signal,
    });
  }

  async getMessage(ref: SubscriptionRef, id: string, signal?: AbortSignal): Promise<StoredMessage> {
    const path = subscriptionPath(ref, 'messages', id);
    return withBytes(await this.sendGet<MessageInfo & MessageStatus & JsonBody>(path, signal));
  }

  /** Reads messages without leasing them. With `search`, a page may be empty though `next` is set. */
  listMessages(
    ref: SubscriptionRef,
    page?: SearchOptions,
    signal?: AbortSignal,
  ): Promise<Page<'messages', StoredMessage>> {
    return this.listStored<MessageInfo & MessageStatus>(subscriptionPath(ref, 'messages'), page, signal);
  }

  listDeadLetters(
    ref: SubscriptionRef,
    page?: SearchOptions,
    signal?: AbortSignal,
  ): Promise<Page<'messages', DeadLetter>> {
    return this.listStored<MessageInfo & MessageStatus & DeadLetterInfo>(
      subscriptionPath(ref, 'dead-letters'),
      page,
      signal,
    );
  }

  redrive(ref: SubscriptionRef, request: RedriveRequest, signal?: AbortSignal): Promise<{ moved: number }> {
    return this.sendPost(subscriptionPath(ref, 'redrive'), request, signal);
  }

  /** Delivers retained messages again. If `next` is set, call it again with that as `after`. */
  replay(ref: SubscriptionRef, request: ReplayRequest, signal?: AbortSignal): Promise<ReplayResult> {
    return this.sendPost(subscriptionPath(ref, 'replay'), request, signal);
  }

  purge(ref: SubscriptionRef, request: PurgeRequest, signal?: AbortSignal): Promise<{ purged: number }> {
    return this.sendPost(subscriptionPath(ref, 'purge'), request, signal);
  }

  /** Subscriptions with their rates, worst first. */
  getOverview(options?: OverviewOptions, signal?: AbortSignal): Promise<Overview> {
    return this.sendGet(['statistics', 'subscriptions'], signal, options);
  }

  getQueueStatistics(
    ref: SubscriptionRef,
    options?: HistoryOptions,
    signal?: AbortSignal,
  ): Promise<QueueStatistics> {
    return this.sendGet(['statistics', ...subscriptionPath(ref)], signal, options);
  }

  getSenderStatistics(options?: SenderOptions, signal?: AbortSignal): Promise<SenderStatistics> {
    return this.sendGet(['statistics', 'senders'], signal, options);
  }

  private sendGet<Result>(path: string[], signal?: AbortSignal, query?: object): Promise<Result> {
    return this.transport.send({ method: 'GET', path, query, signal });
  }

  private sendPost<Result>(path: string[], json?: object, signal?: AbortSignal): Promise<Result> {
    return this.transport.send({ method: 'POST', path, json, signal });
  }

  private async listStored<Info>(path: string[], query?: SearchOptions, signal?: AbortSignal) {
    type Answer = Page<'messages', Info & JsonBody>;
    const { messages, next } = await this.sendGet<Answer>(path, signal, query);
    return { messages: messages.map(withBytes), next };
  }
}
