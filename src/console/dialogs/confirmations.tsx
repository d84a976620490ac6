import type { SubscriptionView } from '../../protocol/settings.js';
import type { Shelf } from '../api.js';
import { named, plural, queueName } from '../format.js';
import { useSession } from '../session.js';
import { FormDialog } from '../ui/dialog.js';

export const SHELF_NOUNS: Record<Shelf, string> = { messages: 'message', 'dead-letters': 'dead letter' };

interface Choice {
  queue: SubscriptionView;
  /** Default: all of them. */
  ids?: string[];
}

export function RedriveDialog({ queue, ids }: Choice) {
  const { api } = useSession();
  const redrive = async (): Promise<string> => {
    const { moved } = await api.redrive(queue, ids ? { ids } : { all: true });
    return `Redrove ${plural(moved, 'dead letter')}`;
  };
  return (
    <FormDialog
      title={ids ? 'Redrive this dead letter?' : 'Redrive all dead letters?'}
      subject={queueName(queue)}
      action="Redrive"
      onSubmit={redrive}
    >
      <p>
        {plural(ids?.length ?? queue.deadLetters, 'message')} will be delivered again, from the first attempt.
      </p>
    </FormDialog>
  );
}

export function PurgeDialog({ queue, shelf, ids }: Choice & { shelf: Shelf }) {
  const { api } = useSession();
  const noun = SHELF_NOUNS[shelf];
  const all =
    shelf === 'messages' ? queue.queueLength - queue.deadLetters - queue.inFlight : queue.deadLetters;
  const purge = async (): Promise<string> =>
    `Purged ${plural((await api.purge(queue, { what: shelf, ids })).purged, noun)}`;
  return (
    <FormDialog
      title={ids ? `Purge this ${noun}?` : `Purge all ${noun}s?`}
      subject={queueName(queue)}
      action="Purge"
      onSubmit={purge}
      destructive
    >
      <p>
        This deletes {ids ? 'it' : `${plural(all, noun)}, and any that come before you confirm,`} for good.
        {shelf === 'messages' && ' A message in flight is spared.'}
      </p>
    </FormDialog>
  );
}

/** Unticked, the bus refuses if there are messages, even ones that came after the dialog opened. */
function ForceField() {
  return (
    <label class="tick">
      <input type="checkbox" name="force" /> Delete stored messages too
    </label>
  );
}

export function DeleteSubscriptionDialog({ queue }: Choice) {
  const { api } = useSession();
  const remove = async (form: FormData): Promise<string> => {
    await api.deleteSubscription(queue, { force: form.has('force') });
    location.hash = '#/subscriptions';
    return `Deleted ${queueName(queue)}`;
  };
  return (
    <FormDialog
      title="Delete this subscription?"
      subject={queueName(queue)}
      action="Delete"
      onSubmit={remove}
      destructive
    >
      <p>
        The client will get no more messages of this type. The queue holds{' '}
        {plural(queue.queueLength, 'message')}.
      </p>
      <ForceField />
    </FormDialog>
  );
}

export function DeleteClientDialog({ name }: { name: string }) {
  const { api } = useSession();
  const remove = async (form: FormData): Promise<string> => {
    await api.deleteClient(name, { force: form.has('force') });
    return `Deleted ${named(name)}`;
  };
  return (
    <FormDialog
      title="Delete this client?"
      subject={named(name)}
      action="Delete"
      onSubmit={remove}
      destructive
    >
      <p>Its keys stop working, and its subscriptions are deleted.</p>
      <ForceField />
    </FormDialog>
  );
}
