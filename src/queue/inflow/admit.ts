import { type Database, queueBusy } from '../../database/database.js';
import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import { LIMITS } from '../../protocol/limits.js';
import { currentState } from '../queue-state.js';
import { targetOf } from './publish.js';
import { ADMIT_STEP_MS, currentOutbox } from './reserve.js';

const LOCK_WAIT_MS = 2000;
const PAGE_ROWS = 2000;
/** A page's copies come to about `LIMITS.batchBytes` at most, with this much added to each body. */
const COPY_OVERHEAD_BYTES = 512;

/** FROM items, `o` and `t`, for the first rows of the transaction `listed.xid` in the outbox, and their tickets. */
const firstRows = (count: number): string => `
  lateral (
    select ctid as row_id, ticket, number,
      greatest(cardinality(subscriptions), 1)::bigint * (octet_length(body) + ${COPY_OVERHEAD_BYTES}) as bytes
    from weir.outbox where xid = listed.xid and message_type = p_type order by ticket, number limit ${count}) o
  left join lateral (select ctid as ticket_row, place from weir.ticket where id = o.ticket limit 1) t on true`;

export interface OutboxStanding {
  /** Messages of the type are still in the outbox. */
  open: boolean;
  /** None of those belongs to a transaction that had ended when the call began. */
  finished: boolean;
  /** Grows whenever committed messages enter their queues, whoever admitted them. */
  admissions: number;
}

/** Resolves once the messages of every transaction that has committed are in their queues. */
export async function admitCommitted(database: Database, messageType: string): Promise<void> {
  const deadline = performance.now() + LOCK_WAIT_MS;
  do {
    const standing = await database.call<OutboxStanding | null>('admit', messageType, LOCK_WAIT_MS);
    if (standing?.finished) return;
  } while (performance.now() < deadline);
  throw queueBusy();
}

/**
 * To "admit" is to empty the outbox of the transactions that have ended: their room is freed, and the messages whose
 * ticket committed enter their queues in commit order. Lock: intake, which only weir.admit takes itself.
 */
export const admitRoutines = `
-- One snapshot decides for all, so no transaction is seen to end before one that it waited for.
create or replace function weir.ended_transactions(state weir.outbox_state) returns xid8[] language plpgsql as $$
declare
  snapshot constant pg_snapshot := pg_current_snapshot();
  ended xid8[];
begin
  for i in 1..coalesce(cardinality(state.xids), 0) loop
    if weir.has_ended(state.xids[i], state.top_xids[i], snapshot) then ended := ended || state.xids[i]; end if;
  end loop;
  return ended;
end $$;

create or replace function weir.awaits_admission(p_type text) returns boolean language plpgsql as $$
declare
  state weir.outbox_state;
begin
  ${currentOutbox('p_type')} into state;
  return weir.ended_transactions(state) is not null;
end $$;

-- Removes rows of the outbox and frees their room. If they are committed, it stores them in the order given.
create or replace function weir.close_page(p_rows tid[], p_committed boolean) returns void language plpgsql as $$
declare
  now constant bigint := weir.now_ms();
  page record;
  queue record;
  target weir.target;
  intake weir.intake_state;
  parsed jsonb[];
begin
  select array_agg(id) as ids, array_agg(lane) as lanes, array_agg(envelope) as envelopes, array_agg(body) as bodies,
    case when max(delay_ms) > 0 then array_agg(delay_ms) end as delays, array_agg(key) filter (where key is not null) as keys
  into page from unnest(p_rows) row_id, lateral (select * from weir.outbox where ctid = row_id offset 0) o;

  for queue in
    select ${targetOf('c.chosen')} as target, i::weir.intake_state as intake, d.takes_turns from (
        select subscription, array_agg(n::integer order by n) as chosen
        from unnest(p_rows) with ordinality r(row_id, n),
          lateral (select unnest(subscriptions) as subscription from weir.outbox where ctid = row_id) o
        group by subscription) c,
      lateral (select * from weir.subscription where id = c.subscription limit 1) s,
      lateral (${currentState('intake', 's.id')}) i,
      lateral (${currentState('delivery', 's.id')}) d
  loop
    target := queue.target;
    intake := queue.intake;
    intake.reserved := intake.reserved - cardinality(target.chosen);
    if queue.takes_turns and parsed is null then parsed := array(select weir.parse_envelope(unnest(page.envelopes))); end if;
    intake.version := case when not p_committed then weir.write_intake(intake) else weir.enqueue(
      target, intake, now, page.ids, page.lanes, page.envelopes, page.bodies, page.delays, parsed, null, null) end;
    if target.groups is not null then
      perform weir.reserve_in_groups(intake.subscription, target.groups, parsed, target.chosen, -1);
    end if;
  end loop;

  if page.keys is not null and p_committed then
    update weir.idempotency set held_by = null, accepted_at = now where key = any(page.keys);
  elsif page.keys is not null then
    delete from weir.idempotency where key = any(page.keys) and held_by is not null;
  end if;
  delete from weir.outbox where ctid = any(p_rows);
end $$;

-- Frees the room and the keys of publishes that failed, though their transactions may still be open.
create or replace function weir.drop_abandoned(state weir.outbox_state, p_tickets uuid[]) returns void
language plpgsql as $$
declare
  row_ids tid[];
begin
  for row_ids in
    select array_agg(o.ctid) from unnest(state.xids) listed(xid), unnest(p_tickets) given(ticket), lateral (
      select ctid from weir.outbox
      where xid = listed.xid and message_type = state.message_type and ticket = given.ticket offset 0) o
    group by given.ticket
  loop
    perform weir.close_page(row_ids, false);
  end loop;
end $$;

-- Those of p_xids that the next page may have rows of. One that starts behind a full page of other rows has none.
create or replace function weir.earliest_transactions(p_type text, p_xids xid8[]) returns xid8[]
language plpgsql as $$
begin
  if cardinality(p_xids) = 1 then return p_xids; end if;
  return array(
    with starts as (
      select xid, coalesce(place, 0) as start from unnest(p_xids) listed(xid), ${firstRows(1)} order by start)
    select xid from starts where start <= (
      select coalesce(max(place), 0) from (
        select place from starts listed, ${firstRows(PAGE_ROWS + 1)} limit ${PAGE_ROWS + 1}) full_page));
end $$;

-- Closes the first rows of some ended transactions: those that did not commit, then the others in commit order.
-- Tickets' ids grow, so each transaction's rows are in that order in the index, and only its first few are read.
create or replace function weir.close_first_rows(
  p_type text, p_xids xid8[], out any_committed boolean, out finished boolean
) language plpgsql as $$
declare
  page record;
begin
  select array_agg(row_id) filter (where fits and ticket_row is null) as undone,
    array_agg(row_id order by n) filter (where fits and ticket_row is not null) as committed,
    array_agg(ticket_row) filter (where fits) as tickets,
    (array_agg(ticket_row order by n) filter (where not fits))[1] as unfinished_ticket,
    bool_and(fits) is not false as is_all
  into page from (
    select row_id, ticket_row, row_number() over in_order as n,
      row_number() over in_order <= ${PAGE_ROWS} and sum(bytes) over in_order - bytes < ${LIMITS.batchBytes} as fits
    from unnest(weir.earliest_transactions(p_type, p_xids)) listed(xid), ${firstRows(PAGE_ROWS + 1)}
    window in_order as (order by place nulls first, ticket, number rows unbounded preceding)) numbered;

  if page.undone is not null then perform weir.close_page(page.undone, false); end if;
  any_committed := page.committed is not null;
  finished := page.is_all;
  if not any_committed then return; end if;
  perform weir.close_page(page.committed, true);
  -- Without its ticket, the rest of a batch that goes on in the next page would count as rolled back.
  delete from weir.ticket where ctid = any(array_remove(page.tickets, page.unfinished_ticket));
end $$;

-- Admits for about p_for_ms at most, and returns the type's outbox state afterwards.
create or replace function weir.admit_ended(
  p_type text, p_for_ms integer, out state weir.outbox_state, out finished boolean
) language plpgsql as $$
declare
  deadline constant bigint := weir.now_ms() + p_for_ms;
  ended xid8[];
  page record;
begin
  ${currentOutbox('p_type')} into state;
  ended := weir.ended_transactions(state);
  finished := ended is null;
  if finished then return; end if;
  loop
    page := weir.close_first_rows(p_type, ended);
    state.admissions := state.admissions + page.any_committed::integer;
    finished := page.finished;
    exit when finished or weir.now_ms() >= deadline;
  end loop;
  if finished then
    select coalesce(array_agg(xid), '{}'), coalesce(array_agg(top), '{}') into state.xids, state.top_xids
    from unnest(state.xids, state.top_xids) listed(xid, top) where xid <> all(ended);
  end if;
  perform weir.write_outbox(state);
  state.version := state.version + 1;
end $$;

-- Returns an OutboxStanding, or null if the lock was needed and not to be had. If a crash undoes this commit, the
-- outbox and the tickets are back, and the messages are admitted again.
create or replace function weir.admit(p_type text, p_wait_ms integer, p_abandoned uuid[] default null) returns json
language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  state weir.outbox_state;
  admission record;
  finished boolean := true;
begin
  ${currentOutbox('p_type')} into state;
  if p_abandoned is not null or weir.ended_transactions(state) is not null then
    if not weir.lock_intake(p_type, p_wait_ms) then return null; end if;
    admission := weir.admit_ended(p_type, ${ADMIT_STEP_MS});
    state := admission.state;
    finished := admission.finished;
    if p_abandoned is not null then perform weir.drop_abandoned(state, p_abandoned); end if;
    perform weir.commit_lazily();
  end if;
  return json_build_object(
    'open', (cardinality(state.xids) > 0) is true, 'finished', finished, 'admissions', coalesce(state.admissions, 0));
end $$;

-- Each step seeks to the next type's live row, past the dead ones that an open transaction keeps.
create or replace function weir.types_in_outbox() returns text[] language plpgsql stable ${INDEX_PLANS_ONLY} as $$
declare
  state weir.outbox_state;
  types text[] := '{}';
begin
  select * into state from weir.outbox_state order by message_type desc, version desc limit 1;
  while found loop
    if cardinality(state.xids) > 0 then types := types || state.message_type; end if;
    select * into state from weir.outbox_state where message_type < state.message_type
    order by message_type desc, version desc limit 1;
  end loop;
  return types;
end $$;`;
