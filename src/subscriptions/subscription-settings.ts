import { invalid } from '../common/weir.exception.js';
import { checkChange, type Declaration } from '../input/declaration.js';
import type {
  SubscriptionPatch,
  SubscriptionPut,
  SubscriptionSettings,
} from '../protocol/declarations/subscriptions.js';
import { changedWebhook, type StoredWebhook } from './stored-webhook.js';
import type { Subscription } from './subscription.entity.js';
import { addressFault, type AddressPolicy } from './webhook-address.js';

export type SettingsChange = Partial<SubscriptionSettings>;
export type StoredSettings = Pick<Subscription, keyof SubscriptionSettings>;

export function checkSettingsChange(
  declaration: Declaration<SubscriptionSettings>,
  value: unknown,
  addresses: AddressPolicy = 'any',
): Partial<SubscriptionPut & SubscriptionPatch> {
  const change = checkChange(declaration, value);
  const fault = change.webhook && addressFault(new URL(change.webhook.url).hostname, addresses);
  if (fault) throw invalid(`webhook.url must not be ${fault}`);
  return change;
}

/** `base` holds what an omitted setting becomes. */
export function applyChange(
  base: StoredSettings,
  change: SettingsChange,
  webhookBefore: StoredWebhook | null,
): StoredSettings {
  const { webhook, ...others } = change;
  const settings = { ...base, ...others };
  if (
    change.maxQueueLength !== undefined &&
    change.restrictQueueLength === undefined &&
    !base.restrictQueueLength
  ) {
    throw invalid(
      'maxQueueLength has no effect while restrictQueueLength is false. Send restrictQueueLength too',
    );
  }
  if (settings.keepLatest && settings.orderBy === null) throw invalid('keepLatest needs orderBy');
  if (webhook !== undefined) settings.webhook = webhook && changedWebhook(webhookBefore, webhook);
  return settings;
}
