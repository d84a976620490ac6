/** What `weir.take_ticket()` returns, as JSON text. */
export interface Ticket {
  id: string;
  /** The row's ctid. */
  row: string;
  xid: string;
  topXid: string;
  database: string;
  /** Earlier tickets of this transaction whose publish failed, though their messages may have reached the outbox. */
  abandoned: string[];
}

/** Why a ticket is of no use: its connection is to another database, or its transaction is not open. */
export type TicketFault = 'elsewhere' | 'ended';

const ABANDONED = `current_setting('weir.abandoned_tickets', true)`;
const FIRST_DEFERRED = `'weir.first_deferred_ticket'`;
const XID_SPAN = 2 ** 32;
/** A ticket's `place` while `weir.place_ticket` finds out whether the transaction is committing. */
const PROBE = -1;

/**
 * A ticket is all that a publish writes on its caller's connection. Those functions take no lock and read no row but
 * their own, by its ctid, so they neither wait for another transaction nor cause a serialization failure.
 */
export const ticketRoutines = `
-- Differs even between a database and a copy of it.
create or replace function weir.database_stamp() returns text language sql stable as $$
  select current_database() || '/' || extract(epoch from pg_postmaster_start_time())::text
$$;

create or replace function weir.take_ticket() returns text language plpgsql as $$
declare
  top constant bigint := pg_current_xact_id()::text;
  ticket record;
begin
  set constraints weir.ticket_place deferred;
  -- The sequence puts a transaction's tickets in order. The random half keeps ids apart after a failover.
  insert into weir.ticket
  values (encode(int8send(nextval('weir.commit_order')) || substr(uuid_send(gen_random_uuid()), 9), 'hex')::uuid)
  returning id, ctid as row_id, xmin::text::bigint as short_xid, weir.make_durable() into ticket;
  return json_build_object(
    'id', ticket.id, 'row', ticket.row_id, 'topXid', top::text, 'database', weir.database_stamp(),
    -- A row has only the low half of its subtransaction's id, which is never below the top-level one.
    'xid', (top + (ticket.short_xid - top % ${XID_SPAN} + ${XID_SPAN}) % ${XID_SPAN})::text,
    'abandoned', string_to_array(coalesce(${ABANDONED}, ''), ','));
end $$;

-- The messages of a withdrawn ticket are never delivered, whatever becomes of the transaction.
create or replace function weir.withdraw_ticket(p_id uuid, p_row tid, p_abandoned boolean) returns boolean
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  -- The id is compared as text, which keeps the planner off its index.
  delete from weir.ticket where ctid = p_row and id::text = p_id::text;
  if not found then delete from weir.ticket where id = p_id; end if;
  if p_abandoned then
    perform set_config('weir.abandoned_tickets', concat_ws(',', nullif(${ABANDONED}, ''), p_id), true);
  end if;
  return true;
end $$;

-- It numbers a ticket as its transaction commits, and so after that of any transaction that this one has waited for.
-- It first writes a probe, which fires it again: at a commit, behind the caller's own deferred constraints, which may wait.
-- If SET CONSTRAINTS has fired it early, it fires again at once, nested, and then it defers itself and starts over.
-- That would mislead the probes of later tickets, so they only queue up again until the first one has its next turn.
create or replace function weir.place_ticket() returns trigger
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  first_deferred text := nullif(current_setting(${FIRST_DEFERRED}, true), '');
  next_place bigint;
begin
  if new.place is null then
    if first_deferred = new.id::text then
      first_deferred := nullif(set_config(${FIRST_DEFERRED}, '', true), '');
    end if;
    if first_deferred is null then next_place := ${PROBE}; end if;
  elsif pg_trigger_depth() > 1 then
    set constraints weir.ticket_place deferred;
    perform set_config(${FIRST_DEFERRED}, coalesce(first_deferred, new.id::text), true);
  else
    next_place := nextval('weir.commit_order');
  end if;
  update weir.ticket set place = next_place where ctid = new.ctid;
  return null;
end $$;

do $$ begin
  if not exists (select from pg_trigger where tgrelid = 'weir.ticket'::regclass and tgname = 'ticket_place') then
    create constraint trigger ticket_place after insert or update on weir.ticket initially deferred
    for each row when (new.place is null or new.place = ${PROBE}) execute function weir.place_ticket();
  end if;
end $$;

-- An id from before a restore or a move may be one that this server has not reached. It counts as rolled back, which
-- does no harm: only the ticket says whether a transaction committed.
create or replace function weir.is_rolled_back(p_xid xid8) returns boolean language plpgsql as $$
begin
  return (pg_xact_status(p_xid) = 'aborted') is true;
exception when invalid_parameter_value then
  return true;
end $$;

-- A snapshot does not list its own transaction as open, and on the embedded database that is the caller's.
create or replace function weir.has_ended(p_xid xid8, p_top xid8, p_snapshot pg_snapshot) returns boolean
language sql as $$
  select case
    when pg_visible_in_snapshot(p_top, p_snapshot) and p_top is distinct from pg_current_xact_id_if_assigned() then true
    when p_xid = p_top and p_top < pg_snapshot_xmax(p_snapshot) then false
    else weir.is_rolled_back(p_xid)
  end
$$;

create or replace function weir.ticket_fault(p_ticket jsonb) returns text language plpgsql as $$
begin
  return case
    when p_ticket->>'database' <> weir.database_stamp() then 'elsewhere'
    when weir.has_ended((p_ticket->>'xid')::xid8, (p_ticket->>'topXid')::xid8, pg_current_snapshot()) then 'ended'
  end;
end $$;`;
