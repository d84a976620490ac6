import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { SubscriptionView } from '../../protocol/settings.js';
import type { Shelf, ShownMessage } from '../api.js';
import { PurgeDialog, RedriveDialog, SHELF_NOUNS } from '../dialogs/confirmations.js';
import { count, moment } from '../format.js';
import { Opens, Pager, Switch, useCursor } from '../ui/controls.js';
import { Empty, Loaded, Panel } from '../ui/layout.js';
import { useReading } from '../use-reading.js';

const PAGE_SIZE = 10;
const PREVIEW_CHARACTERS = 200;
/** Laying out a whole megabyte would freeze the page. */
const SHOWN_CHARACTERS = 20_000;

interface ShelfProps {
  queue: SubscriptionView;
  shelf: Shelf;
}

/** As plain bytes, whatever the message says it is: a browser must never open it as a page. */
function download({ id, body, bodyBase64 = '' }: ShownMessage): void {
  const bytes = body ?? Uint8Array.from(atob(bodyBase64), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: `${id}.bin` }).click();
  URL.revokeObjectURL(href);
}

function Message({ message, children }: { message: ShownMessage; children: ComponentChildren }) {
  const { id, body, bodyBase64, reason, diedAt } = message;
  const text = body ?? bodyBase64 ?? '';
  const facts = [
    ['Id', id],
    ['Content type', message.contentType],
    ['Priority', message.priority],
    ...(diedAt
      ? [
          ['Attempts', message.attempts],
          ['Died', moment(diedAt)],
          ['Reason', reason],
        ]
      : []),
    ...Object.entries(message.tags).map(([name, value]) => [`Tag ${name}`, value]),
  ];
  return (
    <details class="message">
      <summary>
        <time class="muted" dateTime={message.publishedAt}>
          {moment(message.publishedAt)}
        </time>
        <span>{message.sender}</span>
        <code>{body === undefined ? <i>Binary</i> : body.slice(0, PREVIEW_CHARACTERS) || <i>Empty</i>}</code>
        {reason && <span class="bad">{reason}</span>}
      </summary>
      <dl class="facts">
        {facts.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <pre tabIndex={0}>{text.slice(0, SHOWN_CHARACTERS)}</pre>
      <div class="actions">
        {children}
        <button class="small" onClick={() => download(message)}>
          Download
        </button>
        <span class="muted">
          {body === undefined && 'Not UTF-8, so shown in base64. '}
          {text.length > SHOWN_CHARACTERS &&
            `The first ${count(SHOWN_CHARACTERS)} characters of ${count(text.length)}.`}
        </span>
      </div>
    </details>
  );
}

function ShelfButtons({ queue, shelf, ids }: ShelfProps & { ids?: string[] }) {
  const [size, scope] = ids ? ['small', ''] : [undefined, ' all'];
  return (
    <>
      {shelf === 'dead-letters' && (
        <Opens class={size} dialog={<RedriveDialog queue={queue} ids={ids} />}>
          Redrive{scope}
        </Opens>
      )}
      <Opens class={size} dialog={<PurgeDialog queue={queue} shelf={shelf} ids={ids} />}>
        Purge{scope}
      </Opens>
    </>
  );
}

/** Not polled: a list that moves cannot be read. */
function MessageList({ queue, shelf, inputs }: ShelfProps & { inputs: unknown[] }) {
  const { after, pagerTo } = useCursor();
  const reading = useReading(
    (api, signal) => api.browse(queue, shelf, { after, limit: PAGE_SIZE }, signal),
    [after, ...inputs],
    { live: false },
  );
  return (
    <Loaded reading={reading}>
      {({ messages, next }) => (
        <>
          {messages.length === 0 && <Empty title={`No ${after ? 'more ' : ''}${SHELF_NOUNS[shelf]}s`} />}
          {messages.map((message) => (
            <Message key={message.id} message={message}>
              <ShelfButtons queue={queue} shelf={shelf} ids={[message.id]} />
            </Message>
          ))}
          <Pager {...pagerTo(next)} />
        </>
      )}
    </Loaded>
  );
}

export function StoredMessages({ queue }: { queue: SubscriptionView }) {
  const [shelf, setShelf] = useState<Shelf>(queue.deadLetters > 0 ? 'dead-letters' : 'messages');
  const [refreshes, setRefreshes] = useState(0);
  const sizes = { messages: queue.queueLength - queue.deadLetters, 'dead-letters': queue.deadLetters };
  const tools = (
    <>
      <Switch
        label="Show"
        value={shelf}
        onChange={setShelf}
        options={[
          ['messages', `Messages ${count(sizes.messages)}`],
          ['dead-letters', `Dead letters ${count(sizes['dead-letters'])}`],
        ]}
      />
      <button onClick={() => setRefreshes(refreshes + 1)}>Refresh</button>
      {sizes[shelf] > 0 && <ShelfButtons queue={queue} shelf={shelf} />}
    </>
  );
  return (
    <Panel title="Stored" tools={tools}>
      <MessageList key={shelf} queue={queue} shelf={shelf} inputs={[refreshes, sizes[shelf] > 0]} />
    </Panel>
  );
}
