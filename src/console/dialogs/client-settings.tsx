import type { ClientSettings, ClientView } from '../../protocol/settings.js';
import { ifStill, readThenWrite } from '../../sdk/read-then-write.js';
import { ifFound } from '../api.js';
import { named } from '../format.js';
import { editsIn } from '../forms/edits.js';
import type { Entries } from '../forms/entries.js';
import { Fields, LinesField, NumberField, TextField } from '../forms/fields.js';
import { useSession } from '../session.js';
import { ActionButton } from '../ui/controls.js';
import { CloseButton, Dialog, FormDialog } from '../ui/dialog.js';
import { ifTaken } from './if-taken.js';
import { RateLimitFields, rateLimitIn } from './rate-limit-fields.js';

function SenderLimitFields({ client }: { client?: ClientView }) {
  const setting = client?.rateLimit;
  return (
    <Fields legend="Rate limit">
      <RateLimitFields label="Messages" setting={setting} />
      <NumberField
        label="Longest wait, ms"
        name="rateLimit.maxWaitMs"
        value={setting?.maxWaitMs}
        placeholder="0"
      />
    </Fields>
  );
}

function ClientFields({ client }: { client?: ClientView }) {
  return (
    <>
      <LinesField
        label="May send"
        name="canSend"
        value={client?.canSend}
        hint="One message type a line, or * for all. A client that only receives needs none."
      />
      <SenderLimitFields client={client} />
    </>
  );
}

function settingsIn(form: Entries): ClientSettings {
  return { canSend: form.lines('canSend'), rateLimit: rateLimitIn(form) };
}

export function NewClientDialog() {
  const { api } = useSession();
  const create = async (form: Entries): Promise<string> => {
    const [name, settings] = [form.name('client'), settingsIn(form)];
    await api
      .putClient(name, { ...settings, ifAbsent: true })
      .catch(ifTaken('is taken: that client already exists'));
    return `Created ${named(name)}`;
  };
  return (
    <FormDialog title="New client" action="Create" onSubmit={create}>
      <TextField label="Name" name="client" placeholder="storefront" required />
      <ClientFields />
    </FormDialog>
  );
}

/** The props of a dialog that saves what was edited in it. */
function useSaving({ name }: ClientView, news: string) {
  const { api } = useSession();
  const onSubmit = async (form: Entries): Promise<string> => {
    await readThenWrite(
      () => api.getClient(name),
      (latest) => api.patchClient(name, ifStill(latest, editsIn(form, settingsIn, latest))),
    );
    return `${news} ${named(name)}`;
  };
  return { subject: named(name), action: 'Save', onSubmit };
}

export function EditClientDialog({ client }: { client: ClientView }) {
  return (
    <FormDialog title="Edit client" {...useSaving(client, 'Saved')}>
      <ClientFields client={client} />
    </FormDialog>
  );
}

function SenderLimitDialog({ client }: { client: ClientView }) {
  return (
    <FormDialog title="Limit the sender" {...useSaving(client, 'Saved the limit of')}>
      <p>
        The limit covers every type that it sends, on all instances. Past it, it is told when to come back.
      </p>
      <SenderLimitFields client={client} />
    </FormDialog>
  );
}

function NotAClientDialog({ sender }: { sender: string }) {
  return (
    <Dialog title="This sender is not a client" subject={named(sender)}>
      <p class="dialog-body">
        It sends with the admin key, or from inside the bus's process, or it has been deleted. Only a client
        that sends with its own key can have a limit.
      </p>
      <footer>
        <CloseButton>Close</CloseButton>
      </footer>
    </Dialog>
  );
}

export function LimitSenderButton({ sender, children }: { sender: string; children: string }) {
  const { api, open } = useSession();
  const start = async (): Promise<void> => {
    const client = await ifFound(api.getClient(sender));
    open(client ? <SenderLimitDialog client={client} /> : <NotAClientDialog sender={sender} />);
  };
  return (
    <ActionButton class="small" perform={start}>
      {children}
    </ActionButton>
  );
}
