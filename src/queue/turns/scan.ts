import { LANE_SPAN, LANES, PRIORITY_LANES } from '../lanes.js';
import { groupWith } from './group-state.js';
import { currentSequence, DUE_COLUMNS } from './sequences.js';

const ARRIVALS_AT_ONCE = 256;
/** Rows that one claim or sweep may scan. A row that becomes due counts as several, since it costs as much. */
export const SCAN_BUDGET = 10_000;
const DUE_ROW_COST = 5;
const SHORTEST_STRETCH = 16;

const SCANNED = `position, serial, order_key, coalesce(ready_at, least(published_at + p_clock_offset, now)) as due_at,
  octet_length(body) as body_bytes, octet_length(envelope) as envelope_bytes`;

/**
 * A publish only stores its messages and notes an arrival for each of their groups. Delivery absorbs the arrivals, and
 * scans a group's new messages when the group's turn comes, so nobody waits while another group's flood is sorted.
 * The caller holds the delivery lock.
 */
export const scanRoutines = `
create or replace function weir.absorb_arrivals(sub weir.subscription, intake weir.intake_state, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  arrival record;
  g weir.group_state;
  groups weir.group_state[] := '{}';
begin
  for arrival in
    select version, entered, heads, ${groupWith('i.key')} as known from weir.group_intake i
    where subscription = sub.id and version > 0 and version + 0 > state.absorbed
    order by version + 0 limit ${ARRIVALS_AT_ONCE}
  loop
    g := arrival.known;
    g.entered := arrival.entered;
    g.heads := arrival.heads;
    groups := groups || g;
    state.absorbed := arrival.version;
  end loop;
  if cardinality(groups) < ${ARRIVALS_AT_ONCE} then state.absorbed := greatest(state.absorbed, intake.entered); end if;
  return weir.save_groups(sub, state, groups, false);
end $$;

-- Reads up to p_count messages of each stretch, which is a part of one group's lane. Those without an order become due,
-- and so does the leader of each idle sequence among them. The others need no record: each becomes due when the one
-- before it is gone. For each stretch that has messages it returns a row with what was read, and a row for each lane in
-- which something became due.
create or replace function weir.scan_stretches(
  sub weir.subscription, p_groups bytea[], p_by_position boolean[], p_afters bigint[], p_throughs bigint[], p_count bigint,
  now bigint, p_clock_offset bigint
) returns table (number bigint, count bigint, last bigint, order_keys bytea[], lane integer, due_at bigint, ready bigint)
language plpgsql as $$
#variable_conflict use_column
begin
  return query
    with scanned as (
      select s.number, s.group_key, m.*
      from unnest(p_groups, p_by_position, p_afters, p_throughs) with ordinality s(group_key, by_position, after, through, number),
      lateral (
        (select ${SCANNED} from weir.message
         where s.by_position and subscription = sub.id and position > s.after and position <= s.through
         order by position limit p_count)
        union all
        (select ${SCANNED} from weir.message
         where not s.by_position and subscription = sub.id and group_key = s.group_key
           and position + 0 > s.after and position + 0 <= s.through
         order by position + 0 limit p_count)) m
    ), met as (
      select order_key as key, group_key, min(number) as number from scanned where order_key is not null group by 1, 2
    ), leader as (
      select met.number, met.group_key, m.*, o.row_id from met left join lateral (${currentSequence('met.key')}) o on true, lateral (
        select ${SCANNED} from weir.message
        where (o.row_id is null or o.idle_at is not null)
          and subscription = sub.id and order_key = met.key and serial >= coalesce(o.from_serial, 0)
        order by serial limit 1) m
    ), resumed as (
      update weir.order_state o set from_serial = leader.serial, idle_at = null from leader where o.ctid = leader.row_id
    ), begun as (
      insert into weir.order_state select sub.id, order_key, serial from leader where row_id is null
    ), freed as (
      select *, weir.priority_lane(position) as lane from (
        table leader union all select *, null::tid from scanned where order_key is null) m
    ), made_due as (
      insert into weir.due (${DUE_COLUMNS})
      select sub.id, position, group_key, lane, due_at, 0, body_bytes, envelope_bytes from freed
    )
    select number, count(*), max(position), array_agg(order_key) filter (where sub."keepLatest" and order_key is not null),
      null, null, null
    from scanned group by number
    union all
    select number, count(*), null, null, lane, min(due_at), count(*) filter (where due_at <= now)
    from freed group by number, lane;
end $$;

-- Scans each lane of these groups until it has found p_wanted messages that are ready. Every lane gets one stretch
-- whatever the budget, so that a flooded group cannot keep the others from being scanned.
-- With p_look_ahead it goes on to the head of each lane whose messages may be blocked or delayed.
-- cut_short says that the budget stopped some group's search.
create or replace function weir.scan_groups(
  sub weir.subscription, inout state weir.delivery_state, groups weir.group_state[], p_wanted bigint,
  p_look_ahead boolean, inout budget bigint, out cut_short boolean
) language plpgsql as $$
declare
  -- Many groups with one message each would be scanned again by every claim, so each of them is scanned ahead.
  length bigint := greatest(p_wanted, least(cardinality(groups), ${SHORTEST_STRETCH}));
  g weir.group_state;
  -- For each group and lane, how many ready messages have been found.
  ready bigint[] := array_fill(0, array[cardinality(groups), ${LANES}]);
  -- For each stretch of a pass: its group's index, its lane, and the arguments of weir.scan_stretches.
  owners integer[];
  lanes integer[];
  keys bytea[];
  by_positions boolean[];
  afters bigint[];
  throughs bigint[];
  n integer;
  owner integer;
  got record;
  met bytea[];
  is_first boolean := true;
begin
  loop
    n := 0;
    for i in 1..cardinality(groups) loop
      g := groups[i];
      continue when g.cursors = g.heads;
      for l in 1..${LANES} loop
        continue when g.cursors[l] >= g.heads[l]
          or ready[i][l] >= p_wanted and not (p_look_ahead and (sub."orderBy" is not null or l > ${PRIORITY_LANES}));
        n := n + 1;
        owners[n] := i;
        lanes[n] := l;
        keys[n] := g.key;
        -- Messages that were stored while the subscription had no groups are not in the index of groups.
        by_positions[n] := g.key = '' and g.cursors[l] < coalesce(state.ungrouped[l], g.heads[l]);
        afters[n] := l * ${LANE_SPAN} + g.cursors[l];
        throughs[n] := l * ${LANE_SPAN} + least(g.heads[l], case when by_positions[n] then state.ungrouped[l] end);
      end loop;
    end loop;
    cut_short := n > 0;
    exit when n = 0 or budget <= 0 and not is_first;
    if not is_first then length := greatest(least(4 * length, budget / n), ${SHORTEST_STRETCH}); end if;
    is_first := false;

    for got in
      select * from weir.scan_stretches(
        sub, keys[:n], by_positions[:n], afters[:n], throughs[:n], length, state.clock_at, state.clock_offset)
    loop
      if got.lane is null then
        if got.count = length then throughs[got.number] := got.last; end if;
        if got.order_keys is not null then met := met || got.order_keys; end if;
        budget := budget - got.count;
      else
        owner := owners[got.number];
        groups[owner].next_due[got.lane] := least(groups[owner].next_due[got.lane], got.due_at);
        ready[owner][lanes[got.number]] := ready[owner][lanes[got.number]] + got.ready;
        budget := budget - ${DUE_ROW_COST} * got.count;
      end if;
    end loop;
    for s in 1..n loop
      groups[owners[s]].cursors[lanes[s]] := throughs[s] - lanes[s] * ${LANE_SPAN};
    end loop;
  end loop;
  state := weir.save_groups(sub, state, groups, false);
  if met is not null then state := weir.replace_older(sub, state, met); end if;
end $$;

-- The sweeper's share of scanning, which goes on with no receiver and while a group is held back. It removes replaced
-- messages, and steps over a flood of blocked or delayed ones so that the next claim need not.
create or replace function weir.scan_arrivals(sub weir.subscription, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  page record;
  result record;
begin
  select coalesce(array_agg(g) filter (where (g).cursors <> (g).heads), '{}') as groups, count(*), max(version) as last
  into page from (
    select ${groupWith('i.key')} as g, version from weir.group_intake i
    where subscription = sub.id and version > 0 and version + 0 > state.scanned and version + 0 <= state.absorbed
    order by version + 0 limit ${ARRIVALS_AT_ONCE}) arrival;
  result := weir.scan_groups(sub, state, page.groups, ${SHORTEST_STRETCH}, true, ${SCAN_BUDGET});
  state := result.state;
  if not result.cut_short then
    state.scanned := case when page.count < ${ARRIVALS_AT_ONCE} then state.absorbed else page.last end;
  end if;
  return state;
end $$;`;
