import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import { currentGroup } from '../inflow/enqueue.js';
import { LANE_SPAN, LANES, PRIORITY_LANES } from '../lanes.js';
import { JUST_RAN_OUT_MS } from '../outflow/rate.js';
import { queueNow } from '../queue-state.js';
import { DUE_COLUMNS } from './sequences.js';

/** The most rows of the sweeper's work that a change of settings takes over. */
const ROWS_IN_A_CHANGE = 5000;

/** Where a query for the subscription's current group rows starts, so that only the primary key serves it. */
const ALL_GROUPS = "subscription = sub.id and key >= ''";

/** The delayed messages of the lane `l` that the group `g` has not scanned. */
const UNSCANNED_DELAYS = `weir.message
  where subscription = sub.id and position > l * ${LANE_SPAN} + g.cursors[l] and position < (l + 1) * ${LANE_SPAN}`;

/** weir.list_groups takes no lock. The callers of the others hold both. */
export const groupSettingsRoutines = `
create or replace function weir.length_of_unnamed_group(sub weir.subscription) returns bigint
language plpgsql stable as $$
begin
  return (select entered from (${currentGroup('intake', 'sub.id', "''")}) i) - (weir.read_group(sub, '')).removed;
end $$;

create or replace function weir.has_many_idle_groups(state weir.delivery_state) returns boolean
language plpgsql stable as $$
begin
  return (
    select true from weir.group_state
    where subscription = state.subscription and idle_at between state.next_idle_group and state.clock_at
    order by idle_at offset ${ROWS_IN_A_CHANGE} limit 1) is true;
end $$;

create or replace function weir.has_many_unscanned_delays(sub weir.subscription) returns boolean
language plpgsql stable as $$
declare
  g constant weir.group_state := weir.read_group(sub, '');
begin
  return (
    select true from generate_series(${PRIORITY_LANES + 1}, ${LANES}) l, lateral (select from ${UNSCANNED_DELAYS} order by position) m
    offset ${ROWS_IN_A_CHANGE} limit 1) is true;
end $$;

-- All that is stored joins the group "", which takes over the queue's cursors.
create or replace function weir.start_turns(sub weir.subscription, intake weir.intake_state, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  g weir.group_state := weir.read_group(sub, '');
begin
  state := weir.notice_delays(intake, state);
  g.entered := intake.entered - state.removed;
  g.in_flight := state.in_flight;
  g.dead := state.dead;
  g.heads := intake.heads;
  g.cursors := state.cursors;
  g.next_due := state.next_due;
  insert into weir.group_intake values (sub.id, '', intake.entered, g.entered, g.heads, '');
  state.takes_turns := true;
  state.absorbed := intake.entered;
  state.scanned := intake.entered;
  return weir.save_groups(sub, state, array[g], false);
end $$;

-- No stored message has a value by now, so all are in the group "", which hands its cursors back.
create or replace function weir.stop_turns(sub weir.subscription, intake weir.intake_state, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  g constant weir.group_state := weir.read_group(sub, '');
begin
  state.cursors := g.cursors;
  for l in ${PRIORITY_LANES + 1}..${LANES} loop
    insert into weir.due (${DUE_COLUMNS})
    select sub.id, position, '', l - ${PRIORITY_LANES}, ready_at, 0, octet_length(body), octet_length(envelope)
    from ${UNSCANNED_DELAYS};
    state.cursors[l] := intake.heads[l];
  end loop;
  delete from weir.group_intake where subscription = sub.id and key = '';
  delete from weir.group_state where subscription = sub.id and key = '';
  state.takes_turns := false;
  state.next_turn := null;
  state.held_groups := 0;
  return weir.with_true_times(sub, state);
end $$;

-- The selector of groups has changed, so the old names and their own limits mean nothing. Those groups are all empty.
create or replace function weir.regroup(sub weir.subscription, intake weir.intake_state, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  g weir.group_state := weir.read_group(sub, '');
begin
  delete from weir.group_intake where subscription = sub.id and key > '';
  delete from weir.group_state where subscription = sub.id and key > '';
  update weir.group_intake set limits = null where subscription = sub.id and key = '';
  g.limits := null;
  g.held_until := null;
  state.held_groups := (g.blocked_by is not null)::integer;
  state.ungrouped := case when sub.groups is not null then intake.heads end;
  return weir.save_groups(sub, state, array[g], false);
end $$;

-- Null limits remove the group's own. Returns null if there is no such subscription, and false if it has no groups.
create or replace function weir.limit_group(p_client text, p_type text, p_name text, p_limits jsonb) returns boolean
language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  sub constant weir.subscription := weir.open_both_sides(p_client, p_type);
  state constant weir.delivery_state := weir.set_clock(weir.read_delivery(sub.id));
  g weir.group_state := weir.read_group(sub, weir.key_of(p_name));
  -- Limits that limit nothing are not kept, or a group that was once paused would be listed for ever.
  own constant jsonb := case when p_limits not in ('{}', '{"paused": false}') then p_limits end;
  arrivals record;
begin
  if sub.groups is null then return case when sub.id is not null then false end; end if;
  update weir.group_intake set limits = own
  where ctid = (select row_id from (${currentGroup('intake', 'sub.id', 'g.key')}) i) returning entered, heads into arrivals;
  if found then
    g.entered := arrivals.entered;
    g.heads := arrivals.heads;
  else
    insert into weir.group_intake (subscription, key, name, limits) values (sub.id, g.key, p_name, own);
  end if;
  g.limits := own;
  if p_limits->'paused' = 'false' then g.held_until := null; end if;
  perform weir.write_delivery(weir.save_groups(sub, state, array[g], false));
  return true;
end $$;

-- The groups that hold messages or have limits of their own, longest first. p_name chooses one.
create or replace function weir.list_groups(
  sub weir.subscription, p_name text, p_after_length bigint, p_after_key bytea, p_limit integer
) returns table (key text, name text, "queueLength" float8, "inFlight" float8, "blockedBy" text, limits jsonb)
language plpgsql stable ${INDEX_PLANS_ONLY} as $$
#variable_conflict use_column
declare
  state constant weir.delivery_state := weir.read_delivery(sub.id);
  now constant bigint := ${queueNow('state')};
begin
  return query
    select encode(key, 'hex'), name, length::float8, coalesce(in_flight, 0)::float8, case
        when limits->'paused' = 'true' then 'paused'
        when length = in_flight + dead then null
        when turn_at is null then coalesce(blocked_by, case when absorbed and sub."orderBy" is not null then 'order' end)
        when blocked_by = 'rate' and turn_at > now - ${JUST_RAN_OUT_MS} then blocked_by
        when turn_at > now then coalesce(blocked_by, case when weir.next_is_retry(sub.id, key, next_due) then 'backoff' end)
      end, limits
    from (
      select * from (
        select i.key, i.name, i.limits, i.entered - coalesce(s.removed, 0) as length, i.entered = s.entered as absorbed,
          s.in_flight, s.dead, s.turn_at, s.blocked_by, s.next_due
        from (
          (select key, name, limits, entered from weir.group_intake where p_name is null and ${ALL_GROUPS})
          union all select key, name, limits, entered from (${currentGroup('intake', 'sub.id', 'weir.key_of(p_name)')}) one
        ) i left join lateral (${currentGroup('state', 'sub.id', 'i.key')}) s on true) g
      where sub.groups is not null and (length > 0 or limits is not null)
        and (p_after_length is null or length < p_after_length or length = p_after_length and key > p_after_key)
      order by length desc, key limit p_limit) page;
end $$;`;
