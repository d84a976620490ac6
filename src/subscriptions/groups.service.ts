import { Injectable } from '@nestjs/common';
import { WeirException } from '../common/weir.exception.js';
import { Database } from '../database/database.js';
import { WakeUps } from '../database/wake-ups.js';
import { check } from '../input/declaration.js';
import { quote } from '../input/fields.js';
import { refuseIfChanged } from '../input/preconditions.js';
import { Paging } from '../input/paging.js';
import { GroupChange } from '../protocol/declarations/groups.js';
import { checkValue } from '../protocol/declarations/selectors.js';
import type { Page, PageOptions } from '../protocol/messages.js';
import type { GroupLimits, GroupView, SubscriptionRef } from '../protocol/settings.js';
import { escaped, unescaped } from '../queue/selectors.js';
import { lockSettings } from './queue-settings.js';
import { checkRef, noSuchSubscription, pathOf } from './subscription-ref.js';

type Queryable = Pick<Database, 'query'>;
type GroupRow = GroupView & { key: string };

/** The groups of a subscription, and each one's own limits. */
@Injectable()
export class GroupsService {
  constructor(
    private readonly database: Database,
    private readonly wakeUps: WakeUps,
  ) {}

  /** The groups that hold messages or have limits of their own, longest first. */
  async list(ref: SubscriptionRef, options: PageOptions = {}): Promise<Page<'groups', GroupView>> {
    const paging = new Paging(options, /^\d{1,15} ([\da-f]{2})*$/);
    const [length, key] = paging.after?.split(' ') ?? [];
    const rows = await readGroups(this.database, checkRef(ref), [null, length, key, paging.limit + 1]);
    const { items, next } = paging.cut(rows, (row) => `${row.queueLength} ${row.key}`);
    return { groups: items.map(viewOf), next };
  }

  /** Replaces the group's own limits. The group need not hold a message yet. */
  async put(given: SubscriptionRef, name: string, change: GroupChange): Promise<GroupView> {
    const ref = checkRef(given);
    const storedName = checkGroupName(name);
    const { ifUnchanged, ...limits } = check(GroupChange, change);
    const read = async (from: Queryable): Promise<GroupView> => {
      const [row] = await readGroups(from, ref, [storedName, null, null, 1]);
      return row ? viewOf(row) : { name, queueLength: 0, inFlight: 0, blockedBy: null, limits: null };
    };
    // Without a condition it is one statement, so the queue's locks are held for no round trip.
    if (!ifUnchanged) await writeLimits(this.database, ref, storedName, limits);
    else
      await this.database.transaction(async (manager) => {
        await lockSettings(manager, ref);
        refuseIfChanged(ifUnchanged, await read(manager));
        await writeLimits(manager, ref, storedName, limits);
      });
    this.wakeUps.send(pathOf(ref));
    return read(this.database);
  }

  /** The group goes back to the subscription's limits. Its messages stay. */
  async delete(given: SubscriptionRef, name: string): Promise<void> {
    const ref = checkRef(given);
    await writeLimits(this.database, ref, checkGroupName(name), null);
    this.wakeUps.send(pathOf(ref));
  }
}

/** Returns the name as it is stored. A sender can put NUL in a tag, and that group must not be beyond an operator's reach. */
function checkGroupName(name: string): string {
  checkValue('name', typeof name === 'string' ? name.replaceAll('\0', ' ') : name);
  return escaped(name);
}

async function writeLimits(
  to: Queryable,
  ref: SubscriptionRef,
  storedName: string,
  limits: GroupLimits | null,
): Promise<void> {
  const [{ done }] = (await to.query('select weir.limit_group($1, $2, $3, $4) as done', [
    ref.client,
    ref.messageType,
    storedName,
    limits,
  ])) as [{ done: boolean | null }];
  if (done === null) throw noSuchSubscription(ref);
  if (!done) throw new WeirException('conflict', `The subscription ${quote(pathOf(ref))} has no groups`);
}

async function readGroups(from: Queryable, ref: SubscriptionRef, values: unknown[]): Promise<GroupRow[]> {
  const [row] = await from.query<{ groups: GroupRow[] }>(
    `select array_to_json(array(
       select g from weir.list_groups(sub, $3, $4, decode($5, 'hex'), $6) g)) as groups
     from weir.subscription sub where client = $1 and "messageType" = $2`,
    [ref.client, ref.messageType, ...values],
  );
  if (!row) throw noSuchSubscription(ref);
  return row.groups;
}

function viewOf({ key: _key, name, ...figures }: GroupRow): GroupView {
  return { name: unescaped(name), ...figures };
}
