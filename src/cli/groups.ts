import type { GroupView, SubscriptionRef } from '../protocol/settings.js';
import { readThenWrite } from '../sdk/read-then-write.js';
import type { WeirClient } from '../sdk/weir-client.js';
import { allPages, type CommonFlags, connect } from './connection.js';
import { changedLimits, type LimitFlags } from './limit-flags.js';
import { figure, note, print, table } from './output.js';

export const GROUPS_BY_DEFAULT = 100;
const HEADINGS = ['LENGTH', 'IN FLIGHT', 'STATE', 'OWN LIMITS', 'GROUP'];

export async function listGroups(
  client: string,
  messageType: string,
  flags: CommonFlags & { all?: boolean },
): Promise<void> {
  const bus = connect(flags);
  const ref = { client, messageType };
  const { groups, next } = flags.all
    ? { groups: await allGroups(bus, ref), next: null }
    : await bus.listGroups(ref, { limit: GROUPS_BY_DEFAULT });
  const text =
    groups.length > 0 ? table([HEADINGS, ...groups.map(row)]) : 'No group has messages or limits of its own';
  print(flags, { groups }, text);
  if (next !== null) note('There are more: add --all');
}

/** The bus replaces a group's limits whole, so the flags are applied to the limits that it has now. */
export async function setGroup(
  client: string,
  messageType: string,
  name: string,
  flags: CommonFlags & LimitFlags & { pause?: boolean; resume?: boolean },
): Promise<void> {
  const bus = connect(flags);
  const ref = { client, messageType };
  const group = await readThenWrite(
    async () => (await allGroups(bus, ref)).find((each) => each.name === name)?.limits ?? null,
    (limits) =>
      bus.putGroup(ref, name, {
        ...limits,
        ...changedLimits(flags, limits?.rateLimit),
        paused: flags.resume ? false : (flags.pause ?? limits?.paused),
        ifUnchanged: { limits },
      }),
  );
  print(flags, group, table([HEADINGS, row(group)]));
}

export async function resetGroup(
  client: string,
  messageType: string,
  name: string,
  flags: CommonFlags,
): Promise<void> {
  await connect(flags).deleteGroup({ client, messageType }, name);
  print(flags, { reset: name }, `The group ${JSON.stringify(name)} has no limits of its own now`);
}

function allGroups(bus: WeirClient, ref: SubscriptionRef): Promise<GroupView[]> {
  return allPages<'groups', GroupView>('groups', (page) => bus.listGroups(ref, page));
}

/** A sender chooses the name: quoted, its line breaks cannot pass for rows, and the empty one shows. */
function row({ name, queueLength, inFlight, blockedBy, limits }: GroupView): string[] {
  return [
    figure(queueLength),
    figure(inFlight),
    blockedBy ?? 'ok',
    limits ? JSON.stringify(limits) : '-',
    JSON.stringify(name),
  ];
}
