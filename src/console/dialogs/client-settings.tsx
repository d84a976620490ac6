import type { ClientView } from '../../protocol/settings.js';
import { ifFound } from '../api.js';
import { named } from '../format.js';
import { useSession } from '../session.js';
import { CloseButton, Dialog, FormDialog } from '../ui/dialog.js';
import { Field, TextField, textIn } from '../ui/fields.js';
import { RateLimitFields, rateLimitIn } from './rate-limit-fields.js';

/** Without a `client`, it makes one. */
export function ClientDialog({ client }: { client?: ClientView }) {
  const { api } = useSession();
  const save = async (form: FormData): Promise<string> => {
    const name = client?.name ?? textIn(form, 'name');
    if (!client && (await ifFound(api.getClient(name)))) throw new Error(`${named(name)} already exists`);
    // A name that is already there may begin or end with a space.
    const canSend = (form.get('canSend') as string)
      .split(/\r?\n/)
      .map((type) => (client?.canSend.includes(type) ? type : type.trim()))
      .filter(Boolean);
    await api.putClient(name, { canSend, rateLimit: rateLimitIn(form) });
    return `${client ? 'Saved' : 'Created'} ${named(name)}`;
  };
  return (
    <FormDialog
      title={client ? 'Edit client' : 'New client'}
      subject={client && named(client.name)}
      action={client ? 'Save' : 'Create'}
      onSubmit={save}
    >
      {!client && <TextField label="Name" name="name" placeholder="storefront" required />}
      <Field
        label="May send"
        hint="One message type a line, or * for all. A client that only receives needs none."
      >
        {(control) => (
          <textarea
            {...control}
            name="canSend"
            rows={3}
            spellcheck={false}
            defaultValue={client?.canSend.join('\n')}
          />
        )}
      </Field>
      <RateLimitFields legend="Rate limit" setting={client?.rateLimit} of="Messages" />
    </FormDialog>
  );
}

function SenderLimitDialog({ client }: { client: ClientView }) {
  const { api } = useSession();
  const save = async (form: FormData): Promise<string> => {
    await api.patchClient(client.name, { rateLimit: rateLimitIn(form) });
    return `Saved the limit of ${named(client.name)}`;
  };
  return (
    <FormDialog title="Limit the sender" subject={named(client.name)} action="Save" onSubmit={save}>
      <p>
        The limit covers every type that it sends, on all instances. Past it, it is told when to come back.
      </p>
      <RateLimitFields setting={client.rateLimit} of="Messages" />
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

export function LimitSenderButton({
  sender,
  ...button
}: {
  sender: string;
  class?: string;
  children: string;
}) {
  const { api, open, failed } = useSession();
  const start = (): void =>
    void ifFound(api.getClient(sender)).then(
      (client) => open(client ? <SenderLimitDialog client={client} /> : <NotAClientDialog sender={sender} />),
      failed,
    );
  return <button {...button} onClick={start} />;
}
