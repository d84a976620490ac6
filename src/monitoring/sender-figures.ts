import type { Database } from '../database/database.js';
import type { SubscriptionView } from '../protocol/settings.js';
import { HISTORY_MS, type SenderFigures } from '../protocol/statistics.js';
import { unescaped } from '../queue/selectors.js';
import { MINUTE_MS } from './sql/steps.js';

const MESSAGES_SAMPLED = 100;

/** The figures over `$1` milliseconds for the types `$2`, or for all types, each with its sender's limit. */
export const SENDER_FIGURES = `
  select figures.*, client."rateLimit" from weir.senders($1, $2) figures left join weir.client on name = sender`;

/**
 * Finds who fills each queue: the sender with the most messages accepted. Refusals do not count, since a sender that is
 * only refused fills nothing. A queue that has taken nothing for a minute may still be full, so the hour decides there.
 */
export async function topSenders(
  database: Database,
  given: SubscriptionView[],
): Promise<(SenderFigures | null)[]> {
  const queues: SubscriptionView[] = [];
  for (const queue of given) queues.push(await withSenderFilter(database, queue));
  const lastMinute = await busiestFirst(database, MINUTE_MS, queues);
  const quiet = queues.filter((queue) => queue.queueLength > 0 && !fillerOf(queue, lastMinute));
  const lastHour = await busiestFirst(database, HISTORY_MS, quiet);
  return queues.map((queue) => {
    const filler =
      fillerOf(queue, lastMinute) ?? (queue.queueLength > 0 ? fillerOf(queue, lastHour) : undefined);
    if (!filler) return null;
    const lately = lastMinute.get(queue.messageType)?.find(({ sender }) => sender === filler.sender);
    return lately ?? { ...filler, accepted: 0, refused: 0, refusedBy: {} };
  });
}

/** Senders are not counted by tag. So where tags decide what a queue gets, its stored messages say whom it gets most from. */
async function withSenderFilter(database: Database, queue: SubscriptionView): Promise<SubscriptionView> {
  const filtersByTag = Object.keys(queue.filter ?? {}).some((selector) => selector !== 'sender');
  if (!filtersByTag || queue.queueLength === 0) return queue;
  const [row] = await database.query<{ sender: string | null }>(
    `select mode() within group (order by weir.parse_envelope(envelope)->>'sender') as sender
     from weir.subscription s, lateral (
       select envelope from weir.message where subscription = s.id order by position desc limit ${MESSAGES_SAMPLED}) m
     where client = $1 and "messageType" = $2`,
    [queue.client, queue.messageType],
  );
  return row?.sender ? { ...queue, filter: { sender: [unescaped(row.sender)] } } : queue;
}

type SendersByType = Map<string, SenderFigures[]>;

async function busiestFirst(
  database: Database,
  windowMs: number,
  queues: SubscriptionView[],
): Promise<SendersByType> {
  const byType: SendersByType = new Map(queues.map(({ messageType }) => [messageType, []]));
  if (byType.size === 0) return byType;
  const rows = await database.query<SenderFigures>(`${SENDER_FIGURES} order by accepted desc, sender`, [
    windowMs,
    [...byType.keys()],
  ]);
  for (const row of rows) byType.get(row.messageType)?.push(row);
  return byType;
}

function fillerOf(
  { messageType, filter }: SubscriptionView,
  senders: SendersByType,
): SenderFigures | undefined {
  return senders
    .get(messageType)
    ?.find(({ sender, accepted }) => accepted > 0 && (filter?.sender?.includes(sender) ?? true));
}
