import type { ComponentChild } from 'preact';
import { useMemo } from 'preact/hooks';
import type { MessageState } from '../../protocol/messages.js';
import type { SubscriptionView } from '../../protocol/settings.js';
import type { ShownMessage } from '../api.js';
import { bytesOf, readableBody } from '../bodies.js';
import { PurgeDialog, RedriveDialog, ReplayMessageDialog } from '../dialogs/backlog.js';
import { groupName, moment, named } from '../format.js';
import { Opens } from '../ui/controls.js';

type Props = { queue: SubscriptionView; message: ShownMessage };

const STATE_NAMES: Record<MessageState, string> = {
  waiting: 'Waiting',
  delayed: 'Delayed',
  'in-flight': 'In flight',
  retrying: 'Retrying',
  dead: 'Dead',
  done: 'Done',
};

/** As plain bytes, whatever the message says it is: a browser must never open it as a page. */
function download(message: ShownMessage): void {
  const href = URL.createObjectURL(new Blob([bytesOf(message)], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: `${message.id}.bin` }).click();
  URL.revokeObjectURL(href);
}

function Facts({ message }: { message: ShownMessage }) {
  const { group, diedAt, tags } = message;
  const facts = Object.entries({
    Id: message.id,
    'Content type': message.contentType,
    Priority: message.priority,
    Attempts: message.attempts,
    Group: group === undefined ? undefined : groupName(group),
    'Order key': message.orderKey,
    Died: diedAt && moment(diedAt),
    Trace: message.traceparent,
    ...Object.fromEntries(Object.entries(tags).map(([name, value]) => [`Tag ${name}`, value])),
  }).filter(([, value]) => value !== undefined);
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function MessageButtons(choice: Props) {
  const { state } = choice.message;
  const button = (text: string, dialog: ComponentChild) => (
    <Opens class="small" dialog={dialog}>
      {text}
    </Opens>
  );
  if (state === 'in-flight') return null;
  if (state === 'done')
    return choice.queue.keepLatest ? null : button('Replay', <ReplayMessageDialog {...choice} />);
  return (
    <>
      {state === 'dead' && button('Redrive', <RedriveDialog {...choice} />)}
      {button('Purge', <PurgeDialog {...choice} shelf={state === 'dead' ? 'dead-letters' : 'messages'} />)}
    </>
  );
}

export function Message({ queue, message, open }: Props & { open: boolean }) {
  const { state, orderKey, lastError } = message;
  const body = useMemo(() => readableBody(message), [message]);
  return (
    <details class="message" open={open}>
      <summary>
        <span class={`badge state is-${state}`}>{STATE_NAMES[state]}</span>
        <time class="muted" dateTime={message.publishedAt}>
          {moment(message.publishedAt)}
        </time>
        <span>{message.sender}</span>
        <code>{body?.preview ?? message.id}</code>
        {state === 'dead' && orderKey !== undefined && (
          <span class="chip">Holds back the key {named(orderKey)}</span>
        )}
        {lastError && <span class="bad">{lastError}</span>}
      </summary>
      <Facts message={message} />
      {body && (
        <pre tabIndex={0} aria-label="Body">
          {body.text}
        </pre>
      )}
      {lastError && (
        <pre class="bad" tabIndex={0} aria-label="Last error">
          {lastError}
        </pre>
      )}
      <div class="actions">
        <MessageButtons queue={queue} message={message} />
        {body && (
          <button class="small" onClick={() => download(message)}>
            Download
          </button>
        )}
        <span class="muted">{body ? body.note : 'The viewer key sees no bodies, tags or errors.'}</span>
      </div>
    </details>
  );
}
