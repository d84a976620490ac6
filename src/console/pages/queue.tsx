import { useState } from 'preact/hooks';
import type { SubscriptionRef, SubscriptionView } from '../../protocol/settings.js';
import { HISTORY_MS, type QueueSummary } from '../../protocol/statistics.js';
import { ifFound } from '../api.js';
import { DeleteSubscriptionDialog } from '../dialogs/confirmations.js';
import { SettingsDialog } from '../dialogs/subscription-settings.js';
import { count, duration, plural, queueName, rateLimit } from '../format.js';
import { Opens, Switch } from '../ui/controls.js';
import { Badge } from '../ui/figures.js';
import { Empty, Loaded, PageHeading, Panel } from '../ui/layout.js';
import { useReading } from '../use-reading.js';
import { Diagnosis, PauseButton } from './diagnosis.js';
import { QueueCharts } from './queue-charts.js';
import { SenderTable } from './sender-table.js';
import { StoredMessages } from './stored-messages.js';

const SHORT_WINDOW_MS = 300_000;
const SENDERS = 10;

function settingsLine(queue: SubscriptionView): string {
  return [
    queue.webhook ? `Webhook to ${new URL(queue.webhook.url).host}` : 'Receivers pull',
    queue.restrictQueueLength &&
      `${queue.onOverflow === 'drop' ? 'drops' : 'refuses'} past ${count(queue.maxQueueLength)}`,
    queue.rateLimit && `at most ${rateLimit(queue.rateLimit)}`,
    queue.maxConcurrency && `${count(queue.maxConcurrency)} at once`,
    `lease ${duration(queue.leaseMs)}`,
    queue.maxAttempts ? plural(queue.maxAttempts, 'attempt') : 'retries without end',
  ]
    .filter(Boolean)
    .join(' · ');
}

function QueueHeading({ queue }: { queue: QueueSummary }) {
  const heading = (
    <>
      <bdi>{queue.messageType}</bdi>{' '}
      <span class="muted">
        → <bdi>{queue.client}</bdi>
      </span>{' '}
      <Badge condition={queue.condition} />
    </>
  );
  return (
    <PageHeading title={queueName(queue)} heading={heading} note={settingsLine(queue)}>
      <PauseButton queue={queue} />
      <Opens dialog={<SettingsDialog queue={queue} />}>Settings</Opens>
      <Opens dialog={<DeleteSubscriptionDialog queue={queue} />}>Delete</Opens>
    </PageHeading>
  );
}

export function QueuePage({ queueRef }: { queueRef: SubscriptionRef }) {
  const [windowMs, setWindowMs] = useState(SHORT_WINDOW_MS);
  const reading = useReading(
    (api, signal) =>
      Promise.all([
        ifFound(api.getQueueStatistics(queueRef, { windowMs }, signal)),
        api.getSenderStatistics({ messageType: queueRef.messageType, windowMs, limit: SENDERS }, signal),
      ]),
    [windowMs],
  );
  const period = (
    <Switch
      label="Period"
      value={windowMs}
      onChange={setWindowMs}
      options={[
        [SHORT_WINDOW_MS, '5 min'],
        [HISTORY_MS, '1 hour'],
      ]}
    />
  );

  return (
    <Loaded reading={reading}>
      {([statistics, { senders }]) => {
        if (!statistics)
          return (
            <Empty title={`There is no subscription ${queueName(queueRef)}`}>
              <a href="#/subscriptions">See all subscriptions</a>
            </Empty>
          );
        const queue = statistics.subscription;
        return (
          <>
            <QueueHeading queue={queue} />
            <section class={`panel is-${queue.condition}`} aria-label="Diagnosis">
              <Diagnosis queue={queue} />
            </section>
            <Panel title="History" tools={period}>
              <QueueCharts {...statistics} />
            </Panel>
            <Panel title={`Senders in the last ${windowMs === HISTORY_MS ? 'hour' : '5 minutes'}`}>
              <SenderTable senders={senders} />
            </Panel>
            <StoredMessages queue={queue} />
          </>
        );
      }}
    </Loaded>
  );
}
