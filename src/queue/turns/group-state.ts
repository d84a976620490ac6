import { earliestOf, LANES, PRIORITY_LANES } from '../lanes.js';

/** Every column of weir.group_state but those that name the group. */
const COLUMNS = `version, entered, removed, in_flight, dead, heads, cursors, next_due, limits, held_until,
  rate_setting, rate_usage, next_permit_at, rate_rests_at, blocked_by, turn_at, ticket, idle_at`;

/** A claim that comes later than this after a permit fell due was not waiting for it. */
const LATE_TIMER_MS = 50;

const LIMITS = "coalesce(sub.groups || g.limits, sub.groups, '{}')";

const RECENT_SAVES = 1000;

const newestRow = (key: string, since: string): string => `(
  select s from weir.group_state s where s.subscription = sub.id and s.key = ${key} and s.version >= ${since}
  order by s.version desc limit 1)`;

/** An expression for a group's row. `key` must not be an unqualified column. */
export const groupWith = (key: string): string =>
  `coalesce(${newestRow(key, '0')}, weir.new_group(sub.id, ${key}))`;

/** The same, but it tries recent versions first: without a lower bound, the index reads a whole page of dead ones. */
export const busyGroupWith = (key: string): string =>
  `coalesce(${newestRow(key, `state.group_saves - ${RECENT_SAVES}`)}, ${groupWith(key)})`;

/**
 * A queue with order or groups "takes turns": each group is a small queue of its own, and the groups that may deliver
 * stand in line by turn_at and ticket. With order alone there is one group, "". The caller holds the delivery lock.
 */
export const groupStateRoutines = `
-- A group that delivery has not met yet. It has no version.
create or replace function weir.new_group(p_subscription integer, p_key bytea) returns weir.group_state
language plpgsql immutable as $$
declare
  g weir.group_state;
begin
  g.subscription := p_subscription;
  g.key := p_key;
  g.entered := 0;
  g.removed := 0;
  g.in_flight := 0;
  g.dead := 0;
  g.heads := array_fill(0::bigint, array[${LANES}]);
  g.cursors := g.heads;
  g.next_due := array_fill(null::bigint, array[${PRIORITY_LANES}]);
  return g;
end $$;

create or replace function weir.read_group(sub weir.subscription, p_key bytea) returns weir.group_state
language plpgsql stable as $$
begin
  return ${groupWith('p_key')};
end $$;

-- Works out when each group may next deliver, and saves them in one statement, since a statement costs more than a row.
-- A group that is in line keeps its place, unless it has just had its turn. One that waits for a slot, a sequence or
-- an operator leaves the line, so no claim reads it.
create or replace function weir.save_groups(
  sub weir.subscription, state weir.delivery_state, p_groups weir.group_state[], p_had_turn boolean
) returns weir.delivery_state language plpgsql as $$
declare
  now constant bigint := state.clock_at;
  g weir.group_state;
  limits jsonb;
  turn_at bigint;
  old_version bigint;
  new_groups weir.group_state[];
  known_groups weir.group_state[];
  old_versions bigint[];
begin
  foreach g in array p_groups loop
    if g.blocked_by is not null then state.held_groups := state.held_groups - 1; end if;
    g.blocked_by := null;
    turn_at := case when g.entered - g.removed - g.in_flight - g.dead <= 0 then null
      when g.cursors <> g.heads then now else ${earliestOf('g.next_due')} end;
    if turn_at is not null then
      turn_at := greatest(turn_at, now);
      limits := ${LIMITS};
      if limits->'paused' = 'true' then
        g.blocked_by := 'paused';
        turn_at := null;
      elsif g.in_flight >= (limits->>'maxConcurrency')::integer then
        g.blocked_by := 'concurrency';
        turn_at := null;
      elsif g.held_until > turn_at then
        g.blocked_by := 'backoff';
        turn_at := g.held_until;
      elsif g.next_permit_at > turn_at and g.rate_setting = limits->'rateLimit' then
        g.blocked_by := 'rate';
        turn_at := g.next_permit_at;
      end if;
      if g.blocked_by is not null then state.held_groups := state.held_groups + 1; end if;
    end if;

    old_version := g.version;
    state.group_saves := state.group_saves + 1;
    g.version := state.group_saves;
    if p_had_turn or turn_at is distinct from greatest(g.turn_at, now) or g.turn_at is null then
      g.turn_at := turn_at;
      g.ticket := g.version;
    end if;
    g.idle_at := case when g.entered = g.removed and g.key <> '' and g.limits is null
      then greatest(now, g.held_until, g.rate_rests_at) end;
    state.next_turn := least(state.next_turn, g.turn_at);
    state.next_idle_group := least(state.next_idle_group, g.idle_at);
    if old_version is null then
      new_groups := new_groups || g;
    else
      known_groups := known_groups || g;
      old_versions := old_versions || old_version;
    end if;
  end loop;

  if new_groups is not null then insert into weir.group_state select * from unnest(new_groups); end if;
  if known_groups is not null then
    update weir.group_state s set (${COLUMNS}) = (${COLUMNS.replaceAll(/\w+/g, '(saved.g).$&')})
    from (select unnest(known_groups) as g, unnest(old_versions) as old_version) saved, lateral (
      select ctid as row_id from weir.group_state
      where subscription = sub.id and key = (saved.g).key and version = saved.old_version limit 1) stored
    where s.ctid = stored.row_id;
  end if;
  return state;
end $$;

create or replace function weir.spend_group_permits(g weir.group_state, p_setting jsonb, p_now bigint, p_cost bigint,
  out usage bigint[], out permits bigint, out next_at bigint, out rests_at bigint) language sql immutable as $$
  select weir.spend_permits(p_setting, weir.carry_usage(g.rate_setting, g.rate_usage, p_setting, p_now), p_now,
    case when p_now - g.next_permit_at between 0 and ${LATE_TIMER_MS} and g.turn_at = g.next_permit_at
      then p_now - g.next_permit_at else 0 end, p_cost)
$$;

-- How many messages the group's own limits let it deliver now; null if they set no number.
create or replace function weir.group_allowance(sub weir.subscription, g weir.group_state, p_now bigint) returns bigint
language plpgsql immutable as $$
declare
  limits constant jsonb := ${LIMITS};
begin
  if limits->'paused' = 'true' or g.held_until > p_now then return 0; end if;
  return least(
    (limits->>'maxConcurrency')::integer - least(g.in_flight, coalesce((limits->>'maxConcurrency')::integer, 0)),
    case when limits->'rateLimit' <> 'null' then (weir.spend_group_permits(g, limits->'rateLimit', p_now, 0)).permits end);
end $$;

create or replace function weir.note_group_took(sub weir.subscription, g weir.group_state, p_now bigint, p_count bigint)
returns weir.group_state language plpgsql immutable as $$
declare
  setting constant jsonb := ${LIMITS}->'rateLimit';
  spent record;
begin
  g.in_flight := g.in_flight + p_count;
  if setting <> 'null' and (p_count > 0 or g.rate_setting <> setting) then
    spent := weir.spend_group_permits(g, setting, p_now, p_count);
    g.rate_setting := setting;
    g.rate_usage := spent.usage;
    g.next_permit_at := spent.next_at;
    g.rate_rests_at := spent.rests_at;
  end if;
  return g;
end $$;`;
