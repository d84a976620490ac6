import { POSITIONS, rowsAt } from '../lanes.js';
import { change } from '../outflow/change.js';

const REPLACE_AT_ONCE = 10_000;

/** What a new row of weir.due cannot do without. */
export const DUE_COLUMNS =
  'subscription, position, group_key, lane, due_at, attempts, body_bytes, envelope_bytes';

export const currentSequence = (key: string): string => `
  select ctid as row_id, from_serial, idle_at from weir.order_state where subscription = sub.id and key = ${key}
  order by from_serial desc limit 1`;

/**
 * A sequence is the messages that share an order key. Only the first, its leader, is ever due, in flight or dead, so
 * no claim meets the others. The caller holds the delivery lock.
 */
export const sequenceRoutines = `
-- Each change that names an order key is a leader that is gone. Makes the next message of each sequence due, and
-- returns that as further changes. A sequence with none left is idle, until a scan meets its next message.
create or replace function weir.advance_sequences(sub weir.subscription, inout state weir.delivery_state, inout changes weir.change[])
language plpgsql as $$
declare
  now constant bigint := state.clock_at;
  any_idle boolean;
begin
  with successor as (
    select c.order_key, c.serial as finished, m.* from unnest(changes) c left join lateral (
      select position, group_key, ready_at, octet_length(body) as body_bytes, octet_length(envelope) as envelope_bytes
      from weir.message where subscription = sub.id and order_key = c.order_key and serial > c.serial
      order by serial limit 1) m on true
    where c.order_key is not null
  ), noted as (
    -- A busy sequence's row is left alone, unless weir.replace_older will search from it.
    update weir.order_state o set from_serial = s.finished + 1, idle_at = case when s.position is null then now end
    from successor s, lateral (${currentSequence('s.order_key')}) known
    where (s.position is null or sub."keepLatest") and o.ctid = known.row_id
  ), made_due as (
    insert into weir.due (${DUE_COLUMNS})
    select sub.id, position, coalesce(group_key, ''), weir.priority_lane(position), greatest(now, ready_at), 0,
      body_bytes, envelope_bytes
    from successor where position is not null
    returning group_key, lane, due_at
  )
  select exists (select from successor where position is null), changes || array(
    select ${change({ group_key: 'group_key', lane: 'lane', due_at: 'min(due_at)' })}
    from made_due group by group_key, lane)
  into any_idle, changes;
  if any_idle then state.next_idle_key := least(state.next_idle_key, now); end if;
end $$;

create or replace function weir.order_keys_at(sub weir.subscription, p_positions int8multirange) returns bytea[]
language plpgsql stable as $$
begin
  return array(select order_key from ${rowsAt('message', 'p_positions')} where order_key is not null);
end $$;

-- For keepLatest: removes all but the newest message of each of these sequences, sparing one that is in flight.
-- If they are too many for one call, the keys go to state.replacing, and weir.catch_up goes on with them.
create or replace function weir.replace_older(sub weir.subscription, state weir.delivery_state, p_keys bytea[])
returns weir.delivery_state language plpgsql as $$
declare
  removed_before constant bigint := state.removed;
  -- Leased messages are found too, but stay. They must not fill every page.
  page constant bigint := ${REPLACE_AT_ONCE} + state.in_flight;
  older record;
begin
  if state.replacing is not null then
    state.replacing := array(select distinct unnest(state.replacing || p_keys));
    return state;
  end if;
  with sequence as (
    select k.key, o.from_serial, newest.serial as newest
    from (select distinct unnest(p_keys) as key) k, lateral (${currentSequence('k.key')}) o, lateral (
      select serial from weir.message where subscription = sub.id and order_key = k.key and serial >= o.from_serial
      order by serial desc limit 1) newest
  )
  select ${['message', 'dead_letter']
    .map(
      (table) => `(
    select ${POSITIONS} from (select position from sequence s, lateral (
      select position from weir.${table}
      where subscription = sub.id and order_key = s.key and serial >= s.from_serial and serial < s.newest
      order by serial) m limit page) m) as ${table}s`,
    )
    .join(',')}
  into older;
  if greatest(weir.count_positions(older.messages), weir.count_positions(older.dead_letters)) = page then
    state.replacing := array(select distinct unnest(p_keys));
  end if;
  -- Messages go first, so that the one that follows a dead letter is the newest.
  if older.messages is not null then
    state := weir.remove_messages(sub, state, older.messages - weir.leased_positions(state), false);
  end if;
  if older.dead_letters is not null then state := weir.remove_dead_letters(sub, state, older.dead_letters); end if;
  state.replaced := state.replaced + state.removed - removed_before;
  return state;
end $$;`;
