import { DEFAULT_SETTINGS, type SubscriptionView } from '../../protocol/settings.js';
import { ifStill, readThenWrite } from '../../sdk/read-then-write.js';
import { count, plural, queueName } from '../format.js';
import { editsIn } from '../forms/edits.js';
import type { Entries } from '../forms/entries.js';
import { Fields, NumberField, TextField } from '../forms/fields.js';
import { linkTo } from '../route.js';
import { type Session, useSession } from '../session.js';
import { FormDialog } from '../ui/dialog.js';
import { ifTaken } from './if-taken.js';
import { RateLimitFields } from './rate-limit-fields.js';
import { SecretDialog } from './secret.js';
import { boundIn, type Change, ConcurrencyField, SettingsFields, settingsIn } from './subscription-fields.js';

export type QueueProps = { queue: SubscriptionView };

const DAY_MS = 86_400_000;

function showSecret({ open }: Session, queue: SubscriptionView, secret: string | undefined): void {
  if (secret) open(<SecretDialog title="Webhook secret" subject={queueName(queue)} secret={secret} />);
}

export function NewSubscriptionDialog() {
  const session = useSession();
  const create = async (form: Entries): Promise<string> => {
    const ref = { client: form.name('client'), messageType: form.name('type') };
    const saved = await session.api
      .putSubscription(ref, { ...settingsIn(form), ifAbsent: true })
      .catch(ifTaken('has this type: the subscription already exists'));
    if (saved.webhook) showSecret(session, saved, saved.webhook.secret);
    else location.hash = linkTo(saved);
    return `Created ${queueName(saved)}`;
  };
  return (
    <FormDialog title="New subscription" action="Create" onSubmit={create} wide>
      <Fields>
        <TextField label="Message type" name="type" placeholder="OrderCreated" required />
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

/** The props of a dialog that patches the subscription: with what was edited in it, unless `changeIn` says otherwise. */
function useSaving(queue: SubscriptionView, changeIn?: (form: Entries) => Change) {
  const session = useSession();
  const { api } = session;
  const onSubmit = async (form: Entries): Promise<string> => {
    const { webhook } = await readThenWrite(
      () => api.getSubscription(queue),
      (latest) =>
        api.patchSubscription(queue, changeIn?.(form) ?? ifStill(latest, editsIn(form, settingsIn, latest))),
    );
    showSecret(session, queue, webhook?.secret);
    return `Saved ${queueName(queue)}`;
  };
  return { subject: queueName(queue), action: 'Save', onSubmit };
}

export function SettingsDialog({ queue }: QueueProps) {
  return (
    <FormDialog title="Settings" {...useSaving(queue)} wide>
      <SettingsFields settings={queue} />
    </FormDialog>
  );
}

/** The form opens with a higher bound, which is saved even if it is not edited. */
export function BoundDialog({ queue }: QueueProps) {
  const { queueLength, maxQueueLength } = queue;
  const hint = `It is ${count(maxQueueLength)} now, with ${plural(queueLength, 'message')} stored. Leave it empty for no bound.`;
  return (
    <FormDialog title="Raise the bound" {...useSaving(queue, boundIn)}>
      <NumberField
        label="Bound"
        name="maxQueueLength"
        value={2 * Math.max(queueLength, maxQueueLength)}
        hint={hint}
      />
    </FormDialog>
  );
}

export function DeliveryRateDialog({ queue }: QueueProps) {
  return (
    <FormDialog title="Rate limit" {...useSaving(queue)}>
      <Fields>
        <RateLimitFields label="Deliveries" setting={queue.rateLimit} />
      </Fields>
    </FormDialog>
  );
}

export function ConcurrencyDialog({ queue }: QueueProps) {
  return (
    <FormDialog title="Concurrency" {...useSaving(queue)}>
      <ConcurrencyField settings={queue} />
    </FormDialog>
  );
}

export function RotateSecretDialog({ queue }: QueueProps) {
  const session = useSession();
  const rotate = async (form: Entries): Promise<string> => {
    const { secret } = await session.api.rotateWebhookSecret(queue, { graceMs: form.number('graceMs') });
    showSecret(session, queue, secret);
    return `Rotated the secret of ${queueName(queue)}`;
  };
  return (
    <FormDialog
      title="Rotate the webhook's secret"
      subject={queueName(queue)}
      action="Rotate"
      onSubmit={rotate}
    >
      <p>
        You get a new secret. Both sign each request until the grace ends, so the receiver has time to switch.
      </p>
      <NumberField
        label="Grace, ms"
        name="graceMs"
        value={DAY_MS}
        hint={`A day is ${DAY_MS}. Use 0 if the old secret has leaked.`}
        required
      />
    </FormDialog>
  );
}
