import type { ProblemCode } from '../../protocol/problems.js';
import { type SenderFigures, UNNAMED } from '../../protocol/statistics.js';
import { LimitSenderButton } from '../dialogs/client-settings.js';
import { count, rateLimit } from '../format.js';
import { FigureCell, Meter } from '../ui/figures.js';
import { Empty, Table, TypeName } from '../ui/layout.js';

const REASONS: Partial<Record<ProblemCode, string>> = {
  queue_overflow: 'queue full',
  rate_limit_exceeded: 'rate limit',
  no_subscribers: 'no subscribers',
  never_fits: 'batch never fits',
  unauthorized: 'bad key',
  forbidden: 'may not send it',
  invalid_request: 'invalid',
  too_large: 'too large',
  unsupported_media_type: 'wrong media type',
  idempotency_conflict: 'idempotency conflict',
  unavailable: 'bus unavailable',
  internal_error: 'internal error',
};

export const senderName = (sender: string) =>
  sender === UNNAMED ? <i>Unknown senders</i> : <bdi>{sender}</bdi>;

export function Refusals({ refusedBy }: Pick<SenderFigures, 'refusedBy'>) {
  return Object.entries(refusedBy)
    .sort(([, a], [, b]) => b - a)
    .map(([code, messages]) => (
      <span key={code} class="chip" title={code}>
        {REASONS[code as ProblemCode] ?? code} <b>{count(messages)}</b>
      </span>
    ));
}

export function SenderTable({ senders, withTypes }: { senders: SenderFigures[]; withTypes?: boolean }) {
  if (senders.length === 0) return <Empty title="Nothing was sent in this time" />;
  const most = Math.max(...senders.map(({ accepted, refused }) => accepted + refused));
  return (
    <Table
      kind="senders"
      columns={['Sender', 'Volume', '#Accepted', '#Refused', 'Why refused', 'Its limit', '']}
    >
      {senders.map(({ sender, messageType, accepted, refused, refusedBy, rateLimit: limit }) => (
        <tr key={`${sender}/${messageType}`}>
          <th scope="row">
            <b>{senderName(sender)}</b>
            {withTypes && (
              <span class="muted">
                {messageType === UNNAMED ? <i>Other types</i> : <TypeName name={messageType} />}
              </span>
            )}
          </th>
          <td class="whole">
            <Meter parts={{ 'tone-in': accepted / most, 'tone-refused': refused / most }} />
          </td>
          <FigureCell label="Accepted" value={accepted} show={count} />
          <FigureCell label="Refused" value={refused} show={count} bad />
          <td class="whole">
            <Refusals refusedBy={refusedBy} />
          </td>
          <td class={limit ? 'limit' : 'limit faint'} data-label="Its limit">
            {limit ? rateLimit(limit) : 'None'}
          </td>
          <td class="row-actions">
            {sender !== UNNAMED && <LimitSenderButton sender={sender}>Limit</LimitSenderButton>}
          </td>
        </tr>
      ))}
    </Table>
  );
}
