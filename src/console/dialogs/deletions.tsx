import type { SubscriptionView } from '../../protocol/settings.js';
import type { WeirError } from '../../sdk/errors.js';
import { hasCode } from '../api.js';
import { named, plural, queueName } from '../format.js';
import { type Entries, FieldError } from '../forms/entries.js';
import { TickField } from '../forms/fields.js';
import { useSession } from '../session.js';
import { FormDialog } from '../ui/dialog.js';
import { Loaded } from '../ui/layout.js';
import { type Reading, useReading } from '../use-reading.js';
import type { QueueProps } from './subscription-settings.js';

const QUEUES_LISTED = 5;

/** What a deletion would lose, kept up to date. Unless the box is ticked, the bus refuses to lose any message. */
function Losses({ reading }: { reading: Reading<SubscriptionView[]> }) {
  return (
    <Loaded reading={reading}>
      {(queues) => {
        const holding = queues
          .filter(({ queueLength }) => queueLength > 0)
          .sort((a, b) => b.queueLength - a.queueLength);
        const total = holding.reduce((sum, { queueLength }) => sum + queueLength, 0);
        return (
          <>
            <p>
              It holds <b>{plural(total, 'message')}</b>
              {holding.length > 1 && ` in ${plural(holding.length, 'queue')}`}.
              {queues.some(({ retainMs }) => retainMs > 0) &&
                ' Done messages that are kept for replay are deleted too.'}
            </p>
            {holding.length > 1 && (
              <ul>
                {holding.slice(0, QUEUES_LISTED).map(({ messageType, queueLength }) => (
                  <li key={messageType}>
                    {named(messageType)}: {plural(queueLength, 'message')}
                  </li>
                ))}
              </ul>
            )}
            <TickField label="Delete stored messages too" name="force" />
          </>
        );
      }}
    </Loaded>
  );
}

/** The bus's own refusal speaks of an option, and counts only the first queue that holds messages. */
function explainRefusal(error: unknown): never {
  if (!hasCode(error, 'conflict')) throw error;
  const deleted = (error as WeirError).problem?.deleted;
  const progress = deleted ? `. ${plural(deleted, 'empty subscription')} had gone by then` : '';
  throw new FieldError('force', `must be ticked, since it still holds messages${progress}`);
}

export function DeleteSubscriptionDialog({ queue }: QueueProps) {
  const { api } = useSession();
  const reading = useReading(async (_api, signal) => [await api.getSubscription(queue, signal)], []);
  const remove = async (form: Entries): Promise<string> => {
    await api.deleteSubscription(queue, { force: form.ticked('force') }).catch(explainRefusal);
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
      <p>The client will get no more messages of this type.</p>
      <Losses reading={reading} />
    </FormDialog>
  );
}

export function DeleteClientDialog({ name }: { name: string }) {
  const { api } = useSession();
  const reading = useReading((_api, signal) => api.subscriptionsOf(name, signal), []);
  const remove = async (form: Entries): Promise<string> => {
    await api.deleteClient(name, { force: form.ticked('force') }).catch(explainRefusal);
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
      <Losses reading={reading} />
    </FormDialog>
  );
}
