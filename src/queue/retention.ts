import { INDEX_PLANS_ONLY } from '../database/sql/planner.js';
import { LIMITS } from '../protocol/limits.js';
import { targetOf } from './inflow/publish.js';
import { rowsAt } from './lanes.js';
import { withId } from './outflow/clear.js';
import { currentState } from './queue-state.js';

const FORGET_ROWS = 5000;
const FORGET_BYTES = 64 * 1024 * 1024;

/** A place among retained messages, which are in the order of these two. */
export interface ReplayCursor {
  publishedAt: number;
  serial: number;
}

export interface ReplayOutcome {
  count: number;
  /** The first message that was not replayed; null if there is none. */
  next: ReplayCursor | null;
  /** It stopped because the queue, or that message's group, is full. */
  full: boolean;
}

/** For retainMs. Acknowledged messages wait in weir.done, outside the bound. */
export const retentionRoutines = `
-- The caller holds the delivery lock, and removes the messages afterwards.
create or replace function weir.retain(sub weir.subscription, state weir.delivery_state, lease weir.lease)
returns weir.delivery_state language plpgsql as $$
begin
  insert into weir.done (subscription, done_at, position, published_at, serial, id, attempts, last_error, envelope, body)
  select sub.id, state.clock_at, position, published_at, coalesce(first_serial, serial, position), id, lease.attempt,
    lease.last_error, envelope, body
  from ${rowsAt('message', 'lease.positions')};
  state.next_done := least(state.next_done, state.clock_at);
  return state;
end $$;

-- The caller holds the delivery lock.
create or replace function weir.forget_done(sub weir.subscription, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
begin
  delete from weir.done where ctid = any(array(
    select ctid from (
      select ctid, sum(octet_length(body)) over (rows unbounded preceding) as running from (
        select ctid, body from weir.done
        where subscription = sub.id and done_at between state.next_done and state.clock_at - sub."retainMs"
        order by done_at limit ${FORGET_ROWS}) old) old
    where running <= ${FORGET_BYTES}));
  state.next_done := (
    select done_at from weir.done where subscription = sub.id and done_at >= state.next_done order by done_at limit 1);
  return state;
end $$;

-- Moves one page of retained messages to the queue's tail, as far as the bounds allow. Locks: both.
-- Returns null if there is no such subscription, and "keepLatest" if that setting forbids it.
create or replace function weir.replay_page(
  p_client text, p_type text, p_ids uuid[], p_from bigint, p_from_serial bigint, p_to bigint
) returns json language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  sub constant weir.subscription := weir.open_both_sides(p_client, p_type);
  target weir.target;
  m record;
  next json;
  is_full boolean := false;
  bytes bigint := 0;
  first_refused integer;
  n integer := 0;
  row_ids tid[];
  ids uuid[];
  lanes integer[];
  envelopes text[];
  bodies bytea[];
  parsed jsonb[];
  published_ats bigint[];
  serials bigint[];
begin
  if sub.id is null then return null; end if;
  if sub."keepLatest" then return '"keepLatest"'; end if;
  target := (
    select ${targetOf("'{}'")}
    from (select (sub).*) s, (${currentState('intake', 'sub.id')}) i, (${currentState('delivery', 'sub.id')}) d);

  for m in
    (select ctid as row_id, * from weir.done
     where p_ids is null and subscription = sub.id and (published_at, serial) >= (p_from, p_from_serial)
       and published_at between p_from and p_to
     order by published_at, serial limit ${LIMITS.batchMessages + 1})
    union all
    (select found.* from (select distinct unnest(p_ids) as id) given, lateral (${withId('done', 'given.id')}) found
     where (published_at, serial) >= (p_from, p_from_serial) order by published_at, serial)
  loop
    is_full := (target.length + n >= target.bound) is true;
    bytes := bytes + octet_length(m.body);
    if is_full or n = ${LIMITS.batchMessages} or bytes > ${LIMITS.batchBytes} then
      next := json_build_object('publishedAt', m.published_at, 'serial', m.serial);
      exit;
    end if;
    n := n + 1;
    target.chosen := target.chosen || n;
    row_ids[n] := m.row_id;
    ids[n] := m.id;
    lanes[n] := weir.priority_lane(m.position);
    envelopes[n] := m.envelope;
    parsed[n] := weir.parse_envelope(m.envelope);
    bodies[n] := m.body;
    published_ats[n] := m.published_at;
    serials[n] := m.serial;
  end loop;

  if n > 0 and sub.groups is not null then
    -- Of each group's messages, the one after those that it has room for.
    select min(numbers[greatest(room, 0) + 1]) into first_refused from (
      select array_agg(number order by number) filter (where number is not null) as numbers, min(room) as room from (
        select weir.group_of(envelope, sub.groups) as name, number, null::bigint as room
        from unnest(parsed) with ordinality p(envelope, number)
        union all
        select name, null, bound - length from weir.bounded_groups(sub.id, sub.groups, parsed, target.chosen)) r
      group by name) g
    where room < cardinality(numbers);
  end if;
  if first_refused is not null then
    is_full := true;
    next := json_build_object('publishedAt', published_ats[first_refused], 'serial', serials[first_refused]);
    n := first_refused - 1;
    target.chosen := target.chosen[:n];
  end if;

  if n > 0 then
    perform weir.enqueue(
      target, weir.read_intake(sub.id), weir.now_ms(), ids, lanes, envelopes, bodies, null, parsed, published_ats, serials);
    delete from weir.done where ctid = any(row_ids[:n]);
  end if;
  return json_build_object('count', n, 'next', next, 'full', is_full);
end $$;`;
