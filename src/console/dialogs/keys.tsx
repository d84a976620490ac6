import { moment, named } from '../format.js';
import { useSession } from '../session.js';
import { Opens, Pager, useCursor } from '../ui/controls.js';
import { CloseButton, Dialog, FormDialog } from '../ui/dialog.js';
import { Loaded } from '../ui/layout.js';
import { useSubmit } from '../ui/use-submit.js';
import { useReading } from '../use-reading.js';
import { SecretDialog } from './secret.js';

function RevokeDialog({ client, id }: { client: string; id: string }) {
  const { api } = useSession();
  const revoke = (): Promise<string> => api.deleteKey(client, id).then(() => 'Revoked the key');
  return (
    <FormDialog
      title="Revoke this key?"
      subject={`${named(client)}, ${id}`}
      action="Revoke"
      onSubmit={revoke}
      destructive
    >
      <p>Whatever uses it can no longer send or receive.</p>
    </FormDialog>
  );
}

export function KeysDialog({ client }: { client: string }) {
  const session = useSession();
  const { after, pagerTo } = useCursor();
  const reading = useReading((api, signal) => api.listKeys(client, { after }, signal), [after], {
    live: false,
  });
  const { submit, busy, error } = useSubmit(async () => {
    const { key } = await session.api.createKey(client);
    session.changed(`Made a key for ${named(client)}`);
    session.open(<SecretDialog title="New key" subject={named(client)} secret={key} />);
  });
  return (
    <Dialog title="Keys" subject={named(client)}>
      <div class="dialog-body">
        <Loaded reading={reading}>
          {({ keys, next }) => (
            <>
              {keys.length === 0 && <p>It has no keys yet, so it cannot send or pull.</p>}
              {keys.map(({ id, createdAt }) => (
                <div key={id} class="key">
                  <div>
                    Id <code>{id}</code>
                    <p class="muted">Made {moment(createdAt)}</p>
                  </div>
                  <Opens class="small" dialog={<RevokeDialog client={client} id={id} />}>
                    Revoke
                  </Opens>
                </div>
              ))}
              <Pager {...pagerTo(next)} />
            </>
          )}
        </Loaded>
      </div>
      <form onSubmit={submit}>
        <footer>
          {error && (
            <p class="error" role="alert">
              {error}
            </p>
          )}
          <CloseButton>Close</CloseButton>
          <button class="primary" aria-disabled={busy}>
            Make a key
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
