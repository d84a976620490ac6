import {
  DEFAULT_SETTINGS,
  type SubscriptionSettings,
  type SubscriptionView,
} from '../../protocol/settings.js';
import { ifFound } from '../api.js';
import { count, plural, queueName } from '../format.js';
import { linkTo } from '../route.js';
import { type Session, useSession } from '../session.js';
import { FormDialog } from '../ui/dialog.js';
import { ChoiceField, Fields, NumberField, numberIn, TextField, textIn } from '../ui/fields.js';
import { RateLimitFields, rateLimitIn } from './rate-limit-fields.js';
import { SecretDialog } from './secret.js';

type Change = Partial<SubscriptionSettings>;
type QueueProps = { queue: SubscriptionView };

const ON_OVERFLOW = { reject: 'Refuse', drop: 'Drop' };

function SettingsFields({ settings }: { settings: SubscriptionSettings }) {
  const { restrictQueueLength, maxQueueLength, webhook } = settings;
  return (
    <>
      <Fields legend="Queue">
        <NumberField
          label="Bound"
          name="bound"
          value={restrictQueueLength ? maxQueueLength : null}
          placeholder="No bound"
        />
        <ChoiceField
          label="When it is full"
          name="onOverflow"
          value={settings.onOverflow}
          options={ON_OVERFLOW}
          hint="Drop: only this client misses it."
        />
        <NumberField
          label="Most in flight"
          name="maxConcurrency"
          value={settings.maxConcurrency}
          placeholder="No limit"
        />
      </Fields>
      <RateLimitFields legend="Rate limit" setting={settings.rateLimit} of="Deliveries" />
      <Fields legend="Attempts">
        <NumberField
          label="Most attempts"
          name="maxAttempts"
          value={settings.maxAttempts}
          placeholder="No end"
        />
        <NumberField label="Lease, ms" name="leaseMs" value={settings.leaseMs} required />
        <NumberField
          label="First retry, ms"
          name="retryDelayMs"
          min={0}
          value={settings.retryDelayMs}
          required
        />
        <NumberField
          label="Longest retry, ms"
          name="maxRetryDelayMs"
          min={0}
          value={settings.maxRetryDelayMs}
          required
        />
      </Fields>
      <Fields legend="Webhook">
        <TextField label="URL" name="url" value={webhook?.url} placeholder="None: receivers pull" />
        <NumberField label="Timeout, ms" name="timeoutMs" value={webhook?.timeoutMs} placeholder="30000" />
      </Fields>
    </>
  );
}

function boundIn(form: FormData): Change {
  const maxQueueLength = numberIn(form, 'bound');
  return { restrictQueueLength: maxQueueLength !== undefined, maxQueueLength };
}

function settingsIn(form: FormData): Change {
  const url = textIn(form, 'url');
  return {
    ...boundIn(form),
    onOverflow: textIn(form, 'onOverflow') as Change['onOverflow'],
    maxConcurrency: numberIn(form, 'maxConcurrency') ?? null,
    rateLimit: rateLimitIn(form),
    maxAttempts: numberIn(form, 'maxAttempts') ?? null,
    leaseMs: numberIn(form, 'leaseMs'),
    retryDelayMs: numberIn(form, 'retryDelayMs'),
    maxRetryDelayMs: numberIn(form, 'maxRetryDelayMs'),
    webhook: url ? { url, timeoutMs: numberIn(form, 'timeoutMs') } : null,
  };
}

function showNewSecret({ open }: Session, saved: SubscriptionView): boolean {
  const secret = saved.webhook?.secret;
  if (secret) open(<SecretDialog title="Webhook secret" subject={queueName(saved)} secret={secret} />);
  return Boolean(secret);
}

export function NewSubscriptionDialog() {
  const session = useSession();
  const create = async (form: FormData): Promise<string> => {
    const ref = { client: textIn(form, 'client'), messageType: textIn(form, 'messageType') };
    // A PUT would reset the settings of one that exists.
    if (await ifFound(session.api.getSubscription(ref))) throw new Error(`${queueName(ref)} already exists`);
    const saved = await session.api.putSubscription(ref, settingsIn(form));
    if (!showNewSecret(session, saved)) location.hash = linkTo(saved);
    return `Created ${queueName(saved)}`;
  };
  return (
    <FormDialog title="New subscription" action="Create" onSubmit={create} wide>
      <Fields>
        <TextField label="Message type" name="messageType" placeholder="OrderCreated" required />
        <TextField
          label="Receiving client"
          name="client"
          placeholder="billing"
          hint="Made if it is new."
          required
        />
      </Fields>
      <SettingsFields settings={DEFAULT_SETTINGS} />
    </FormDialog>
  );
}

/** The props of a dialog that patches the subscription with what `changeIn` reads from its form. */
function usePatch(queue: SubscriptionView, changeIn: (form: FormData) => Change) {
  const session = useSession();
  const onSubmit = async (form: FormData): Promise<string> => {
    showNewSecret(session, await session.api.patchSubscription(queue, changeIn(form)));
    return `Saved ${queueName(queue)}`;
  };
  return { subject: queueName(queue), action: 'Save', onSubmit };
}

export function SettingsDialog({ queue }: QueueProps) {
  return (
    <FormDialog title="Settings" {...usePatch(queue, settingsIn)} wide>
      <SettingsFields settings={queue} />
    </FormDialog>
  );
}

export function BoundDialog({ queue }: QueueProps) {
  const { queueLength, maxQueueLength } = queue;
  const hint = `It is ${count(maxQueueLength)} now, with ${plural(queueLength, 'message')} stored. Leave it empty for no bound.`;
  return (
    <FormDialog title="Raise the bound" {...usePatch(queue, boundIn)}>
      <NumberField label="Bound" name="bound" value={2 * Math.max(queueLength, maxQueueLength)} hint={hint} />
    </FormDialog>
  );
}

export function DeliveryRateDialog({ queue }: QueueProps) {
  return (
    <FormDialog title="Rate limit" {...usePatch(queue, (form) => ({ rateLimit: rateLimitIn(form) }))}>
      <RateLimitFields setting={queue.rateLimit} of="Deliveries" />
    </FormDialog>
  );
}

export function ConcurrencyDialog({ queue }: QueueProps) {
  return (
    <FormDialog
      title="Concurrency"
      {...usePatch(queue, (form) => ({ maxConcurrency: numberIn(form, 'most') ?? null }))}
    >
      <NumberField
        label="Most in flight"
        name="most"
        value={queue.maxConcurrency}
        hint="Over all receivers and instances."
      />
    </FormDialog>
  );
}
