import { Inject, Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { ClientsService } from '../clients/clients.service.js';
import { Database } from '../database/database.js';
import { WakeUps } from '../database/wake-ups.js';
import { WeirException } from '../common/weir.exception.js';
import { check } from '../input/declaration.js';
import { checkName, quote } from '../input/fields.js';
import { refuseIfChanged } from '../input/preconditions.js';
import { Paging } from '../input/paging.js';
import {
  DeleteOptions,
  type SubscriptionListOptions,
  SubscriptionPatch,
  SubscriptionPut,
  SubscriptionSettings,
} from '../protocol/declarations/subscriptions.js';
import { WEIR_OPTIONS, type WeirOptions } from '../options.js';
import { RotateOptions, type RotateResult } from '../protocol/declarations/webhooks.js';
import type { Page } from '../protocol/messages.js';
import { DEFAULT_SETTINGS, type SubscriptionRef, type SubscriptionView } from '../protocol/settings.js';
import { admitCommitted } from '../queue/inflow/admit.js';
import type { QueueStatus } from '../queue/status.js';
import { deleteQueues, pagesOf, refuseIfAnyHolds, stoppedPartWay, typesOf } from './delete-queues.js';
import { fitQueue, lockSettings, onceSwept } from './queue-settings.js';
import { withNewSecret } from './stored-webhook.js';
import { checkRef, noSuchSubscription, pathOf, WEBHOOKS_TOPIC } from './subscription-ref.js';
import { applyChange, checkSettingsChange, type SettingsChange } from './subscription-settings.js';
import { viewOf } from './subscription-view.js';
import { Subscription } from './subscription.entity.js';

const DEFAULT_GRACE_MS = 86_400_000;

/** `replace` and `declare` make a subscription that is missing. `merge` and `declare` keep omitted settings. */
const SAVE_MODES = { replace: SubscriptionPut, merge: SubscriptionPatch, declare: SubscriptionSettings };
type SaveMode = keyof typeof SAVE_MODES;

@Injectable()
export class SubscriptionsService {
  constructor(
    private readonly clients: ClientsService,
    private readonly database: Database,
    private readonly wakeUps: WakeUps,
    @Inject(WEIR_OPTIONS) private readonly options: WeirOptions,
  ) {}

  /** Makes the subscription, and its client if that is new. Omitted settings reset, except `paused` and the secret. */
  put(ref: SubscriptionRef, settings: Partial<SubscriptionPut> = {}): Promise<SubscriptionView> {
    return this.save(ref, settings, 'replace');
  }

  patch(ref: SubscriptionRef, patch: Partial<SubscriptionPatch>): Promise<SubscriptionView> {
    return this.save(ref, patch, 'merge');
  }

  /** Makes the subscription if it is new, and otherwise writes only the settings that are named. */
  declare(ref: SubscriptionRef, settings: SettingsChange = {}): Promise<SubscriptionView> {
    return this.save(ref, settings, 'declare');
  }

  async get(given: SubscriptionRef): Promise<SubscriptionView> {
    const ref = checkRef(given);
    await admitCommitted(this.database, ref.messageType);
    const [view] = await this.read('where client = $1 and "messageType" = $2', [ref.client, ref.messageType]);
    if (!view) throw noSuchSubscription(ref);
    return view;
  }

  async list(options: SubscriptionListOptions = {}): Promise<Page<'subscriptions', SubscriptionView>> {
    const paging = new Paging(options, /^[^/\p{Cc}]+\/[^/\p{Cc}]+$/u);
    const client = options.client === undefined ? null : checkName('client', options.client);
    const views = await this.read(
      `where ($1::text is null or client = $1) and (client, "messageType") > ($2, $3) order by client, "messageType" limit $4`,
      [client, ...(paging.after ?? '/').split('/'), paging.limit + 1],
    );
    const { items, next } = paging.cut(views, pathOf);
    return { subscriptions: items, next };
  }

  /** Gives the webhook a new secret. The old one signs too until the grace ends. */
  async rotateWebhookSecret(given: SubscriptionRef, options: RotateOptions = {}): Promise<RotateResult> {
    const ref = checkRef(given);
    const { graceMs = DEFAULT_GRACE_MS } = check(RotateOptions, options);
    const { secret } = await this.database.transaction(async (manager) => {
      const id = await lockSettings(manager, ref);
      if (id === null) throw noSuchSubscription(ref);
      const before = await manager.findOneByOrFail(Subscription, { id });
      if (!before.webhook)
        throw new WeirException('conflict', `The subscription ${quote(pathOf(ref))} has no webhook`);
      const webhook = withNewSecret(before.webhook, (await statusOf(manager, id)).now, graceMs);
      await manager.update(Subscription, id, { webhook });
      await fitQueue(manager, before, false);
      return webhook;
    });
    this.wakeUps.send(pathOf(ref));
    return { secret };
  }

  async delete(given: SubscriptionRef, options: DeleteOptions = {}): Promise<void> {
    const { force = false } = check(DeleteOptions, options);
    const ref = checkRef(given);
    await this.database.transaction(async (manager) => {
      if ((await deleteQueues(manager, ref.client, [ref.messageType], force)) === 0)
        throw noSuchSubscription(ref);
    });
    this.wakeUps.send(pathOf(ref));
  }

  /**
   * Deletes a client with its keys and subscriptions. If one of those holds messages, it deletes nothing.
   * Subscriptions that are too many for one transaction go a page at a time, and the client goes with the last page.
   */
  async deleteClient(name: string, options: DeleteOptions = {}): Promise<void> {
    const { force = false } = check(DeleteOptions, options);
    const client = checkName('client', name);
    const pages = pagesOf(await typesOf(this.database, client));
    if (!force) for (const types of pages) await refuseIfAnyHolds(this.database, client, types);

    let deleted = 0;
    const afterDeleting = (types: string[]): void => {
      deleted += types.length;
      for (const messageType of types) this.wakeUps.send(pathOf({ client, messageType }));
    };
    try {
      for (const types of pages.slice(0, -1)) {
        await this.database.transaction((manager) => deleteQueues(manager, client, types, force));
        afterDeleting(types);
      }
      let rest: string[] = [];
      await this.clients.delete(client, async (manager) => {
        rest = await typesOf(manager, client);
        await deleteQueues(manager, client, rest, force);
      });
      afterDeleting(rest);
    } catch (error) {
      throw deleted > 0 ? stoppedPartWay(error, deleted) : error;
    }
  }

  private save(given: SubscriptionRef, settings: unknown, mode: SaveMode): Promise<SubscriptionView> {
    return onceSwept(() => this.trySave(given, settings, mode));
  }

  private async trySave(
    given: SubscriptionRef,
    settings: unknown,
    mode: SaveMode,
  ): Promise<SubscriptionView> {
    const ref = checkRef(given);
    const { ifAbsent, ifUnchanged, ...change } = checkSettingsChange(
      SAVE_MODES[mode],
      settings,
      this.options.webhookAddresses,
    );
    const view = await this.database.transaction(async (manager) => {
      if (mode !== 'merge') await this.clients.ensure(manager, ref.client);
      await lockSettings(manager, ref);
      const before = await manager.findOneBy(Subscription, ref);
      if (!before && mode === 'merge') throw noSuchSubscription(ref);
      if (before && ifAbsent)
        throw new WeirException(
          'precondition_failed',
          `The subscription ${quote(pathOf(ref))} already exists`,
        );
      if (before && ifUnchanged)
        refuseIfChanged(ifUnchanged, viewOf(before, await statusOf(manager, before.id)));

      const base =
        before && mode !== 'replace' ? before : { ...DEFAULT_SETTINGS, paused: before?.paused ?? false };
      const after = { id: before?.id, ...ref, ...applyChange(base, change, before?.webhook ?? null) };
      const saved = await manager.save(manager.create(Subscription, after));
      if (before) {
        const resumed = change.paused === false || saved.webhook?.url !== before.webhook?.url;
        await fitQueue(manager, before, resumed);
      } else {
        await manager.query('select weir.create_queue($1)', [saved.id]);
      }
      return viewOf(saved, await statusOf(manager, saved.id), !before?.webhook && !change.webhook?.secret);
    });
    this.wakeUps.send(pathOf(ref));
    if (view.webhook) this.wakeUps.send(WEBHOOKS_TOPIC);
    return view;
  }

  /** One statement, so settings and figures are from one moment. Figures are worked out only for the rows chosen. */
  private async read(choice: string, values: unknown[]): Promise<SubscriptionView[]> {
    const rows = await this.database.query<{ subscription: Subscription; status: QueueStatus }>(
      `select to_json(chosen) as subscription, weir.status(id) as status from (select * from weir.subscription ${choice}) chosen`,
      values,
    );
    return rows.map(({ subscription, status }) => viewOf(subscription, status));
  }
}

async function statusOf(manager: EntityManager, id: number): Promise<QueueStatus> {
  const [{ status }] = await manager.query<[{ status: QueueStatus }]>('select weir.status($1) as status', [
    id,
  ]);
  return status;
}
