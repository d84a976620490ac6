import { deleteAt, LANE_SPAN, POSITIONS, rowsAt } from '../lanes.js';
import { currentState } from '../queue-state.js';
import { busyGroupWith } from '../turns/group-state.js';
import { DUE_COLUMNS } from '../turns/sequences.js';
import { change } from './change.js';

/** A lane's front may lag its cursor by this much, which spares most acks a lookup. */
const FRONT_LAG = 128;

const MESSAGE_COLUMNS =
  'subscription, position, serial, first_serial, published_at, id, envelope, body, group_key, order_key';

/**
 * Every way in which a stored message changes its state. Each describes what it did as `weir.change` rows, and
 * weir.apply_changes carries those into the counters, the sequences and the groups. The caller holds the delivery lock.
 */
export const changeRoutines = `
create or replace function weir.apply_changes(sub weir.subscription, state weir.delivery_state, changes weir.change[])
returns weir.delivery_state language plpgsql as $$
declare
  c weir.change;
  result record;
  total record;
  g weir.group_state;
  groups weir.group_state[] := '{}';
begin
  if not state.takes_turns then
    foreach c in array changes loop
      state.in_flight := state.in_flight + c.in_flight;
      state.dead := state.dead + c.dead;
      state.removed := state.removed + c.removed;
      if c.lane > 0 then state.next_due[c.lane] := least(state.next_due[c.lane], c.due_at); end if;
    end loop;
    return state;
  end if;

  if sub."orderBy" is not null then
    result := weir.advance_sequences(sub, state, changes);
    state := result.state;
    changes := result.changes;
  end if;
  for total in
    select *, ${busyGroupWith('totals.key')} as known from (
      select coalesce(group_key, '') as key, sum(in_flight)::bigint as in_flight, sum(dead)::bigint as dead,
        sum(removed)::bigint as removed, max(held_until) as held_until,
        coalesce(array_agg(u) filter (where lane > 0), '{}') as made_due
      from unnest(changes) u group by 1) totals
  loop
    state.in_flight := state.in_flight + total.in_flight;
    state.dead := state.dead + total.dead;
    state.removed := state.removed + total.removed;
    g := total.known;
    g.in_flight := g.in_flight + total.in_flight;
    g.dead := g.dead + total.dead;
    g.removed := g.removed + total.removed;
    g.held_until := greatest(g.held_until, total.held_until);
    foreach c in array total.made_due loop g.next_due[c.lane] := least(g.next_due[c.lane], c.due_at); end loop;
    groups := groups || g;
  end loop;
  return weir.save_groups(sub, state, groups, false);
end $$;

create or replace function weir.leased_positions(state weir.delivery_state) returns int8multirange
language plpgsql stable as $$
begin
  return coalesce((
    select range_agg(span) from weir.lease, unnest(positions) span
    where subscription = state.subscription and expires_at >= state.next_expiry), '{}');
end $$;

-- Moves each lane's front past messages that are gone, so that a reader who starts there walks over no dead rows.
create or replace function weir.advance_fronts(state weir.delivery_state, p_gone int8multirange)
returns weir.delivery_state language plpgsql stable as $$
declare
  base bigint;
  front bigint;
begin
  if isempty(p_gone) then return state; end if;
  for l in lower(p_gone) / ${LANE_SPAN}..(upper(p_gone) - 1) / ${LANE_SPAN} loop
    base := l * ${LANE_SPAN};
    continue when not p_gone && int8range(base + greatest(state.fronts[l] + ${FRONT_LAG}, 0), base + ${LANE_SPAN})
      and not (p_gone @> (base + state.fronts[l] + 1) and (state.takes_turns or state.cursors[l] > state.fronts[l] + ${FRONT_LAG}));
    front := lower(multirange(int8range(base + state.fronts[l] + 1, null)) - p_gone);
    state.fronts[l] := coalesce(
      (select position - base - 1 from weir.message
       where subscription = state.subscription and position between front and base + ${LANE_SPAN} order by position limit 1),
      (select heads[l] from (${currentState('intake', 'state.subscription')}) intake));
  end loop;
  return state;
end $$;

-- Deletes messages for good. p_leased says whether they were in flight, and their lease is then removed already.
create or replace function weir.remove_messages(
  sub weir.subscription, state weir.delivery_state, p_positions int8multirange, p_leased boolean
) returns weir.delivery_state language plpgsql as $$
declare
  leaders int8multirange := p_positions;
  changes weir.change[];
  run int8range;
  count bigint := 0;
begin
  if not p_leased then
    with undue as (${deleteAt('due', 'p_positions')} returning position) select ${POSITIONS} into leaders from undue;
  end if;
  if state.takes_turns then
    with gone as (${deleteAt('message', 'p_positions')} returning position, serial, group_key, order_key)
    select array(
      select ${change({ group_key: 'group_key', order_key: 'case when leaders @> position then order_key end', serial: 'serial', in_flight: '-p_leased::integer', removed: '1' })} from gone)
    into changes;
  else
    for run in select unnest(p_positions) loop
      delete from weir.message where subscription = sub.id and position >= lower(run) and position < upper(run);
      count := count + upper(run) - lower(run);
    end loop;
    changes := array[${change({ in_flight: '-count * p_leased::integer', removed: 'count' })}];
  end if;
  return weir.advance_fronts(weir.apply_changes(sub, state, changes), p_positions);
end $$;

-- Makes messages due as "next" says, spread at random over the p_spread_ms after its time. "effect" is the change that
-- each of them makes to the counters.
create or replace function weir.make_due(
  sub weir.subscription, state weir.delivery_state, p_positions int8multirange, next weir.due, p_spread_ms bigint,
  effect weir.change
) returns weir.delivery_state language plpgsql as $$
declare
  changes weir.change[];
begin
  with scheduled as (
    select position, coalesce(group_key, '') as group_key, coalesce(next.lane, weir.priority_lane(position)) as lane,
      next.due_at + floor(random() * p_spread_ms)::bigint as due_at,
      octet_length(body) as body_bytes, octet_length(envelope) as envelope_bytes
    from ${rowsAt('message', 'p_positions')}
  ), inserted as (
    insert into weir.due (${DUE_COLUMNS}, suspicion, deferred, last_error)
    select sub.id, position, case when lane > 0 then group_key else '' end, lane, due_at, next.attempts, body_bytes,
      envelope_bytes, coalesce(next.suspicion, 0), next.deferred is true, next.last_error
    from scheduled
  )
  select array(
    select ${change({ group_key: 'group_key', lane: 'lane', due_at: 'min(due_at)', held_until: 'effect.held_until', in_flight: 'count(*) * effect.in_flight', dead: 'count(*) * effect.dead' })}
    from scheduled group by group_key, lane)
  into changes;
  if next.lane is not null then state.next_trial := least(state.next_trial, next.due_at); end if;
  return weir.apply_changes(sub, state, changes);
end $$;

-- A dead letter stays the leader of its sequence, and so holds back the messages behind it.
create or replace function weir.bury(sub weir.subscription, state weir.delivery_state, lease weir.lease, p_reason text)
returns weir.delivery_state language plpgsql as $$
declare
  changes weir.change[];
  leaders bigint;
begin
  with died as (${deleteAt('message', 'lease.positions')} returning *), buried as (
    insert into weir.dead_letter (${MESSAGE_COLUMNS}, died_at, attempts, reason)
    select ${MESSAGE_COLUMNS}, state.clock_at - state.clock_offset, lease.attempt, p_reason from died
    returning group_key, order_key
  )
  select array_agg(${change({ group_key: 'group_key', in_flight: '-1', dead: '1' })}), count(order_key)
  into changes, leaders from buried;
  state.held_keys := state.held_keys + leaders;
  return weir.advance_fronts(weir.apply_changes(sub, state, changes), lease.positions);
end $$;

create or replace function weir.remove_dead_letters(sub weir.subscription, state weir.delivery_state, p_positions int8multirange)
returns weir.delivery_state language plpgsql as $$
declare
  changes weir.change[];
  leaders bigint;
begin
  with gone as (${deleteAt('dead_letter', 'p_positions')} returning serial, group_key, order_key)
  select coalesce(array_agg(${change({ group_key: 'group_key', order_key: 'order_key', serial: 'serial', dead: '-1', removed: '1' })}), '{}'), count(order_key)
  into changes, leaders from gone;
  state.held_keys := state.held_keys - leaders;
  return weir.apply_changes(sub, state, changes);
end $$;

-- Dead letters become messages again, at their old positions, with no attempts and a new age.
create or replace function weir.redrive(sub weir.subscription, state weir.delivery_state, p_positions int8multirange)
returns weir.delivery_state language plpgsql as $$
declare
  lane record;
  next weir.due;
begin
  for lane in
    with dead as (${deleteAt('dead_letter', 'p_positions')} returning *), revived as (
      insert into weir.message (${MESSAGE_COLUMNS}, ready_at) select ${MESSAGE_COLUMNS}, state.clock_at from dead
      returning position, order_key
    )
    select position / ${LANE_SPAN} as number, min(position) % ${LANE_SPAN} as first, count(order_key) as leaders
    from revived group by 1
  loop
    state.fronts[lane.number] := least(state.fronts[lane.number], lane.first - 1);
    state.held_keys := state.held_keys - lane.leaders;
  end loop;
  next.due_at := state.clock_at;
  next.attempts := 0;
  state := weir.make_due(sub, state, p_positions, next, 0, ${change({ dead: '-1' })});
  if sub."keepLatest" then state := weir.replace_older(sub, state, weir.order_keys_at(sub, p_positions)); end if;
  return state;
end $$;`;
