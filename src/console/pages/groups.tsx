import type { BlockedBy, GroupView, SubscriptionView } from '../../protocol/settings.js';
import { GroupButtons } from '../dialogs/group-limits.js';
import { count, groupName, limitsText } from '../format.js';
import { useSession } from '../session.js';
import { Pager } from '../ui/controls.js';
import { FigureCell, Meter } from '../ui/figures.js';
import { Empty, Loaded, Panel, Table } from '../ui/layout.js';
import { usePages } from '../use-pages.js';

const PAGE_SIZE = 10;

const BLOCKERS: Record<BlockedBy, string> = {
  paused: 'Paused',
  rate: 'Its rate limit',
  concurrency: 'Its concurrency',
  backoff: 'A retry or a hold',
  order: 'Earlier messages',
  groups: 'Its limits',
};

function GroupRow({ queue, group }: { queue: SubscriptionView; group: GroupView }) {
  const { name, queueLength, inFlight, blockedBy } = group;
  const limits = { ...queue.groups, ...group.limits };
  const isFull = queueLength >= (limits.maxQueueLength ?? Infinity);
  return (
    <tr>
      <th scope="row">
        <b>{groupName(name)}</b> {isFull && <span class="badge is-full">Full</span>}
      </th>
      <td class="whole">
        <Meter parts={{ 'tone-in': queueLength / queue.queueLength }} />
      </td>
      <FigureCell label="Stored" value={queueLength} show={count} />
      <FigureCell label="In flight" value={inFlight} show={count} />
      <td class={blockedBy ? undefined : 'faint'} data-label="Held by">
        {blockedBy ? BLOCKERS[blockedBy] : 'Nothing'}
      </td>
      <td class={group.limits ? undefined : 'faint'} data-label="Limits">
        {limitsText(limits) || 'None'}
      </td>
      <td class="row-actions whole">
        <GroupButtons queue={queue} group={group} />
      </td>
    </tr>
  );
}

export function Groups({ queue }: { queue: SubscriptionView }) {
  const { api } = useSession();
  const { reading, pager } = usePages('groups', (after, signal) =>
    api.listGroups(queue, { after, limit: PAGE_SIZE }, signal),
  );
  return (
    <Panel title="Groups, longest first">
      <Loaded reading={reading}>
        {({ groups }) => (
          <>
            {groups.length === 0 ? (
              <Empty title="No group holds a message" />
            ) : (
              <Table
                kind="groups"
                columns={['Group', 'Share', '#Stored', '#In flight', 'Held by', 'Limits', '']}
              >
                {groups.map((group) => (
                  <GroupRow key={group.name} queue={queue} group={group} />
                ))}
              </Table>
            )}
            <Pager {...pager} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
