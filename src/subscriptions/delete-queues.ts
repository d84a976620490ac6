import type { EntityManager } from 'typeorm';
import { WeirException } from '../common/weir.exception.js';
import type { Database } from '../database/database.js';
import { quote } from '../input/fields.js';
import type { SubscriptionRef } from '../protocol/settings.js';
import { pathOf } from './subscription-ref.js';

/** A transaction holds two locks for each queue that it deletes, and PostgreSQL has room for only some thousands. */
const QUEUES_A_TRANSACTION = 200;

export function pagesOf(types: string[]): string[][] {
  return Array.from({ length: Math.ceil(types.length / QUEUES_A_TRANSACTION) }, (_, page) =>
    types.slice(page * QUEUES_A_TRANSACTION, (page + 1) * QUEUES_A_TRANSACTION),
  );
}

function stillHolds(ref: SubscriptionRef, messages: string): WeirException {
  return new WeirException(
    'conflict',
    `The subscription ${quote(pathOf(ref))} still holds messages (${messages}). Drain it, or delete it with force`,
  );
}

/** The error that ended the deletion of a client, with what had been deleted by then. */
export function stoppedPartWay(error: unknown, deleted: number): unknown {
  if (!(error instanceof WeirException)) return error;
  const { title: _title, status: _status, code, detail, ...extras } = error.problem;
  const progress = `${deleted} of the client's subscriptions are already deleted. Repeat the request to delete the rest`;
  return new WeirException(code, `${detail}. ${progress}`, { ...extras, deleted }, error);
}

/** The most recently used first. A message that stops a deletion is likeliest there, before anything has gone. */
export async function typesOf(database: Pick<Database, 'query'>, client: string): Promise<string[]> {
  const rows = await database.query<{ messageType: string }>(
    `select "messageType" from weir.subscription where client = $1 order by (weir.read_intake(id)).last_entered_at desc, id`,
    [client],
  );
  return rows.map(({ messageType }) => messageType);
}

/** Throws if one of the queues holds messages. It takes no lock, so a message may still come a moment later. */
export async function refuseIfAnyHolds(database: Database, client: string, types: string[]): Promise<void> {
  await database.query('select weir.admit(type, 0) from unnest($1::text[]) type', [types]);
  const [holding] = await database.query<{ messageType: string; held: string }>(
    `select * from (
       select "messageType", i.entered + i.reserved - (weir.read_delivery(id)).removed as held
       from weir.subscription, weir.read_intake(id) i where client = $1 and "messageType" = any($2)) queues
     where held > 0 limit 1`,
    [client, types],
  );
  if (holding) throw stillHolds({ client, messageType: holding.messageType }, holding.held);
}

/** Deletes all of the client's queues of these types, or throws. Resolves to how many there were. */
export async function deleteQueues(
  manager: EntityManager,
  client: string,
  types: string[],
  force: boolean,
): Promise<number> {
  // Two deletions that take their locks in one order cannot deadlock.
  const rows = await manager.query<{ messageType: string; held: string }[]>(
    `select "messageType", weir.delete_queue(id, $3) as held
     from unnest($2::text[]) "messageType", weir.open_settings($1, "messageType") id where id is not null`,
    [client, types.toSorted(), force],
  );
  const holding = rows.find(({ held }) => Number(held) > 0);
  if (holding) throw stillHolds({ client, messageType: holding.messageType }, holding.held);
  return rows.length;
}
